"""The recipe of `triangulate`: each weight is doubled or halved in turn while the joints' error falls.

The error is a geometric mean: of the joints' distance and the share of wrong parts in Campus's development frames, with
each of two estimators, and of the distance on a synthetic rig of five cameras, whose noise and motion are another kind.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import pgmtrack as pg
from pgmtrack.data.anatomy import human_limbs
from pgmtrack_models.triangulate import beliefs, grouping, linking, model, sides

DEVELOPMENT = range(751, 1234)  # the standard test frames come before
TUNED = ("outlier", "bone", "sway", "swing", "drift", "belief", "jump", "swap", "turn")
SWEEPS = 2
LEAST_GAIN = 0.003  # of the error, under which a change is taken for chance


def recipe(data: Path) -> pg.Weights:
    stages = grouping.GROUPING, linking.LINKING, linking.CLAIMING, sides.SIDES, beliefs.BELIEFS
    placing = model.model(pg.Skeleton.from_edges([("parent", "child")]))
    weights = {key: weight.initial for own in (*stages, placing) for key, weight in own.weights.items()}
    rigs = [(*campus(data, DEVELOPMENT, estimator), 300.0) for estimator in ("movenet_thunder", "movenet_multipose")]
    drawn = pg.synthetic_rig(cameras=5, people=4, noise=4, faults=0.1, seed=100)
    rigs.append((drawn.predictions, drawn.cameras, drawn.truth, 0.3))

    def error(trial: Mapping[str, np.ndarray]) -> float:
        errors = []
        for seen, cameras, truth, far in rigs:
            found = pg.triangulate(seen, cameras, weights=trial).keypoints
            errors.append(np.fmin(joint_errors(found, truth), far).mean())
            if truth is not drawn.truth:
                errors.append(100 - pcp(found, truth))
        return float(np.log(errors).mean())

    least, tuned = error(weights), list(TUNED)
    for _ in range(SWEEPS):
        for key in list(tuned):
            for factor in (2, 0.5):
                if (own := error(trial := weights | {key: weights[key] * factor})) < least - LEAST_GAIN:
                    weights, least = trial, own
                    break
            else:
                tuned.remove(key)
    return pg.Weights(weights, {"data": "Campus, frames 751 to 1233, and a synthetic rig"})


def campus(
    data: Path, frames: Sequence[int], estimator: str = "movenet_thunder"
) -> tuple[dict[str, pg.Keypoints], tuple[pg.Camera, ...], pg.Keypoints]:
    """The predictions, the cameras and the truth of some frames."""
    folder, seen = data / "multiview" / "campus", {}
    for camera in (cameras := pg.read_calibration(folder / "calibration.toml")):
        seen[camera.name] = pg.read_keypoints(folder / estimator / f"{camera.name}.json.gz").select(frames)
    table = pd.read_csv(folder / "truth.csv", index_col=[0, 1, 2])
    people, joints = table.index.unique(1).sort_values(), table.index.unique(2)
    points = table.reindex(pd.MultiIndex.from_product([frames, people, joints])).to_numpy()
    points = points.reshape(len(frames), len(people), len(joints), 3)
    names = tuple(joints), tuple(map(str, people)), np.array(frames)
    return seen, cameras, pg.Keypoints(*names, points[..., :2], np.ones(points.shape[:3]), z=points[..., 2])


def nearest(found: pg.Keypoints, truth: pg.Keypoints) -> np.ndarray:
    """(frames, true individuals): the found individual that lies nearest, by the joints that both have."""
    joints = [joint for joint in truth.joints if joint in found.joints]
    ours, true = found.select(truth.frames, joints=joints).points, truth.select(joints=joints).points
    distances = np.linalg.norm(ours[:, None] - true[:, :, None], axis=-1)
    return np.nan_to_num(distances, nan=np.nanmax(distances)).mean(axis=-1).argmin(axis=-1)


def pcp(found: pg.Keypoints, truth: pg.Keypoints) -> float:
    """By VoxelPose's protocol: ten parts, the head's ends guessed from the ears and shoulders, and a mean of actors."""
    poses = found.select(truth.frames).points[np.arange(len(truth.frames))[:, None], nearest(found, truth)]
    ours, true = (
        dict(zip(own.joints, np.moveaxis(at, 2, 0), strict=True)) for own, at in ((found, poses), (truth, truth.points))
    )
    neck, ears = ((ours[f"left_{part}"] + ours[f"right_{part}"]) / 2 for part in ("shoulder", "ear"))
    head = np.where(np.isnan(ears), ours["nose"], ears) - neck
    ours |= {"head_bottom": neck + head / 2, "head_top": neck + 1.5 * head}
    for own in (ours, true):
        own["hips"] = (own["left_hip"] + own["right_hip"]) / 2
    right = [
        sum(np.linalg.norm(ours[end] - true[end], axis=-1) for end in (a, b))
        <= np.linalg.norm(true[a] - true[b], axis=-1)
        for a, b in [*human_limbs(truth.joints, whole_body=False), ("head_bottom", "head_top"), ("head_bottom", "hips")]
    ]
    there = np.asarray(truth.seen.any(axis=-1))
    return 100 * float(np.mean([np.mean(right, axis=0)[own, at].mean() for at, own in enumerate(there.T) if own.any()]))


def joint_errors(found: pg.Keypoints, truth: pg.Keypoints) -> np.ndarray:
    """The distance of each true point from the nearest individual's, or NaN if that has none."""
    true = truth.select(joints=[joint for joint in truth.joints if joint in found.joints])
    ours = found.select(truth.frames, joints=true.joints).points[
        np.arange(len(true.frames))[:, None], nearest(found, truth)
    ]
    return np.linalg.norm(ours - true.points, axis=-1)[true.seen]
