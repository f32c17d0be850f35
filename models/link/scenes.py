"""What `link` is fitted on: detectors' boxes with their true identities, and animals' poses with added faults."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import pgmtrack as pg
from pgmtrack.graph.kernels.boxes import iou
from pgmtrack.tasks.linking.looks import with_looks

SETS = {"dancetrack": 1, "mot17": 2, "mot15": 1}  # and what a link counts for, since the streets are fewer
POSES = 2  # the same for poses
REPORTED = "TUD-Campus", "KITTI-17"  # `pedestrian` is scored on these
RATES_AND_JOINTS = (1, 13), (-1, 2), (1, 5), (-1, 13), (2, 13), (-2, 1), (3, 5), (-4, 13), (6, 3), (-9, 13)


class Scene(NamedTuple):
    instances: pg.Instances
    identities: np.ndarray  # -1 for a false detection
    share: float = 1

    def some(self, rows: np.ndarray) -> "Scene":
        return Scene(self.instances[rows], self.identities[rows], self.share)


def scenes(data: Path, without: Collection[str] = ()) -> Iterator[Scene]:
    rng = np.random.default_rng(0)
    for folder in (data / "identity" / name for name in SETS):
        for name, fps in pd.read_csv(folder / "sequences.csv")[["name", "fps"]].itertuples(index=False):
            if name not in (*without, *REPORTED):
                found = pg.read_mot(folder / f"{name}.det.txt.gz")
                instances = pg.Instances.of_boxes(found, fps)
                if (video := data / f"pedestrians/{name}.mp4").exists():
                    instances = with_looks(instances, pg.open_video(video))
                scene = Scene(instances, matched(found, pg.read_mot(folder / f"{name}.gt.txt.gz")), SETS[folder.name])
                yield from varied(scene)
                yield _with_faults(_as_poses(scene.some(np.flatnonzero(scene.identities >= 0)[:2000]), rng), rng)
    for animals in (_flies(data), _mice(data)):
        for step, joints in RATES_AND_JOINTS:
            turn = np.linalg.qr(rng.normal(size=(2, 2)))[0]
            some = replace(animals.instances, points=animals.instances.points[:, :joints] @ turn)
            yield _with_faults(_resampled(animals._replace(instances=some), step, 0), rng)


def varied(scene: Scene) -> Iterator[Scene]:
    """As it is, backward, and both ways at a lower rate."""
    yield from (scene, _resampled(scene, -1, 0), _resampled(scene, 2, 0), _resampled(scene, -2, 1))


def matched(found: pg.Boxes, truth: pg.Boxes) -> np.ndarray:
    """The identity of the true box that each found one overlaps by half, one to one."""
    identities = np.full(len(found), -1)
    for frame in np.intersect1d(found.frames, truth.frames):
        first, own, boxes = np.searchsorted(found.frames, frame), truth.at(frame), found.at(frame).boxes
        overlaps = np.array([iou(box, boxes) for box in own.boxes])
        true, rows = linear_sum_assignment(overlaps * (overlaps >= 0.5), maximize=True)
        identities[first + rows] = np.where(overlaps[true, rows] >= 0.5, own.ids[true], -1)  # type: ignore[index]
    return identities


def _resampled(scene: Scene, step: int, phase: int) -> Scene:
    scene = scene.some(np.flatnonzero(scene.instances.frames % abs(step) == phase)[:: np.sign(step)])
    frames = (scene.instances.frames - scene.instances.frames[0]) // step
    return scene._replace(
        instances=replace(scene.instances, frames=frames, fps=scene.instances.fps / min(abs(step), 2))
    )


def _flies(data: Path) -> Scene:
    poses = pg.Instances.of_poses(pg.read_keypoints(data / "identity/flies/four_flies.keypoints.json.gz"), 30)
    return Scene(poses, pg.read_mot(data / "identity/flies/four_flies.gt.txt.gz").ids)  # type: ignore[arg-type]


def _mice(data: Path) -> Scene:
    """One mouse three times over, at other times and sizes, so that the three run through each other."""
    mouse = pg.read_keypoints(next(data.glob("animals/openfield/m3v1mp4DLC*.h5")))
    xy = np.hstack([mouse.xy[460 * copy :][:1400] * (1 + 0.05 * copy) for copy in range(3)])
    three = pg.Keypoints(mouse.joints, tuple("abc"), np.arange(len(xy)), xy, np.ones(xy.shape[:-1]))
    poses = pg.Instances.of_poses(three, 30)
    return Scene(poses, poses.names)


def _as_poses(scene: Scene, rng: np.random.Generator) -> Scene:
    """Upright figures that fill the boxes."""
    boxes = scene.instances.boxes[:, None]
    places = np.array([[0.5, 0.05], [0.1, 0.45], [0.9, 0.45], [0.3, 0.95], [0.7, 0.95], [0.5, 0.5]])
    points = boxes[..., :2] + (places + rng.normal(0, 0.015, (len(boxes), 6, 2))) * (boxes[..., 2:] - boxes[..., :2])
    return Scene(replace(scene.instances, points=points), scene.identities)


def _with_faults(scene: Scene, rng: np.random.Generator) -> Scene:
    """Joints jittered, missing or far off; stray copies; individuals hidden, or replaced by others of another build."""
    strays = rng.random(len(scene.identities)) < 0.01
    rows = np.arange(len(strays)).repeat(1 + strays)
    stray, scene = np.diff(rows, prepend=-1) == 0, scene.some(rows)
    frames, true, boxes = scene.instances.frames, scene.instances.points, scene.instances.boxes
    size, shape = (boxes[:, None, 2:] - boxes[:, None, :2]).max(axis=-1, keepdims=True), true.shape
    spread = np.where(rng.random((*shape[:2], 1)) < rng.uniform(0, 0.04), 1, rng.uniform(0, 0.02))
    points = true + size * (spread * rng.normal(size=shape) + stray[:, None, None] * rng.normal(size=(len(rows), 1, 2)))
    points[rng.random(shape[:2]) < np.where(stray, 0.6, rng.beta(0.3, rng.uniform(1.5, 8), len(rows)))[:, None]] = (
        np.nan
    )
    identities = scene.identities.copy()
    for row in np.sort(rng.choice(len(rows), len(rows) // 80)):
        everyone, replaced = rng.random(2) < (0.2, 0.4)
        onward = ((identities == identities[row]) | everyone) & (frames >= frames[row])
        points[onward & (frames < frames[row] + round(120 * rng.random() ** 3))] = np.nan
        if replaced and not everyone:
            build = np.nan_to_num(true[onward] - true[onward, :1])
            points[onward] += size[row] * rng.normal(0, rng.uniform(1, 3), 2) + build * rng.normal(
                0, 0.05, (shape[1], 1)
            )
            identities[onward] = identities.max() + 1
    shown = ~np.isnan(points).all(axis=(1, 2))
    poses = pg.Instances.of_points(scene.instances.fps, frames[shown], points[shown])
    return Scene(poses, np.where(stray, -1, identities)[shown], POSES)
