"""The recipe of the shipped weights: frames of J-HMDB's training clips, in the size and the joints of Image Parse."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg
from pgmtrack.io.video.shots import shots_at
from pgmtrack.tasks.training.detectors import with_options
from pgmtrack.tasks.training.labels import box_examples, cut_out, negative_shots

FRAMES, SPAN = 5, 8  # examples from each clip, and the earlier frames that each keeps
EXTENT, SMALLEST_EXTENT = 140, 80  # pixels along a pose: Image Parse's usual, and the least that bears enlarging
STILL_SHARE = 0.1  # of the examples lose their earlier frames, so that the templates also work alone
NEGATIVE_STEP = 5
ZOOM = 1.2  # in detection


def recipe(data: Path, motion: bool = True) -> pg.Weights:
    skeleton = pg.guess_skeleton(pg.read_keypoints(data / "parse/train.json"))
    examples = [*positives(data, skeleton), *box_examples(negative_shots(data / "negatives")[::NEGATIVE_STEP])]
    return with_options(pg.fit_detector("moving_parts", examples, skeleton, {"motion": motion}), zoom=ZOOM)


def positives(data: Path, skeleton: pg.Skeleton) -> Iterator[pg.Example]:
    rng = np.random.default_rng(0)
    for path in sorted((data / "jhmdb/train").glob("*.avi")):
        labels = pg.read_keypoints(path.with_suffix(".csv"))
        for shot in shots_at(pg.open_video(path), np.linspace(2, len(labels.frames) - 1, FRAMES).round(), SPAN):
            pose = as_in_parse(dict(zip(labels.joints, labels.xy[shot.frame.index, 0], strict=True)), skeleton)
            scale = EXTENT / np.ptp(list(pose.values()), axis=0).max()
            if scale <= EXTENT / SMALLEST_EXTENT:
                earlier = [scaled(frame, scale) for frame in shot.earlier] if rng.random() > STILL_SHARE else []
                larger = replace(shot, frame=scaled(shot.frame, scale), earlier=earlier)
                yield from cut_out(larger, [{joint: (xy + 0.5) * scale - 0.5 for joint, xy in pose.items()}])


def as_in_parse(pose: dict[str, np.ndarray], skeleton: pg.Skeleton) -> dict[str, np.ndarray]:
    """A J-HMDB pose in Image Parse's conventions. The factors make the two training sets' median proportions agree."""
    shoulders, hips = ((pose[f"left_{joint}"] + pose[f"right_{joint}"]) / 2 for joint in ("shoulder", "hip"))
    moved = pose | {"head": pose["head"] + 0.65 * (pose["head"] - pose["neck"])}  # from the face to the crown
    for hip in ("left_hip", "right_hip"):
        moved[hip] = pose[hip] + 0.1 * (pose[hip] - hips) + 0.08 * (shoulders - hips)
    across, down = pose["left_shoulder"] - pose["right_shoulder"], hips - shoulders
    if across[0] * down[1] < across[1] * down[0]:  # seen from behind
        moved = {joint: moved[skeleton.mirror(joint)] for joint in skeleton.joints}
    return {joint: moved[joint] for joint in skeleton.joints}


def scaled(frame: pg.Frame, scale: float) -> pg.Frame:
    return pg.Frame.of(cv2.resize(frame.rgb(), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC), frame.index)
