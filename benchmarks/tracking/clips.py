"""The labelled clips that trackers are measured on, and the plain tracker that they are compared with."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder


@dataclass(frozen=True, eq=False)
class Case:
    video: Path
    truth: pg.Keypoints
    given: pg.Keypoints
    skeleton: pg.Skeleton | None

    def track(self, tracker: pg.Tracker) -> pg.Tracked:
        return tracker(self.video, self.given, self.skeleton, range(self.truth.frames[0], self.truth.frames[-1] + 1))

    def accuracy(self, found: pg.Keypoints) -> pg.Accuracy:
        return pg.evaluate(self.truth, found, self.given)


def cases(folder: str, both_ends: bool = False) -> list[Case]:
    """The videos of a data folder, each given its first labelled frame, or its first and last."""
    root = data_folder() / folder
    limbs = root.with_suffix(".skeleton.json")
    found = []
    for video in sorted([*root.glob("*.avi"), *root.glob("*.mp4")]):
        truth = pg.read_keypoints(video.with_suffix(".csv"))
        given = truth.select(truth.frames[[0, -1] if both_ends else [0]])
        found.append(Case(video, truth, given, pg.read_skeleton(limbs) if limbs.exists() else None))
    return found


def long_flies(backward: bool) -> Case:
    """Two flies over the 500 frames in which they walk and court, given the first of those or the last."""
    root = data_folder() / "animals/flies"
    truth = pg.read_keypoints(root / "clip.slp").select(range(1000, 1500))
    return Case(root / "clip.mp4", truth, truth.select(truth.frames[[-backward]]), truth.skeleton)


def pck(parts: list[pg.Accuracy]) -> str:
    pooled = pg.Accuracy.pooled(parts)
    return f"{pooled.pck(0.1):.1f} / {pooled.pck(0.2):.1f}"


def chained_flow(case: Case) -> pg.Keypoints:
    """Carry the first frame's labels along DIS flow, at its medium preset."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = (cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2GRAY) for frame in pg.open_video(case.video))
    before, poses = next(greys), [case.given.xy[0].astype(np.float32)]
    for grey in greys:
        flow = estimator.calc(before, grey, None)
        moves = cv2.remap(flow, np.nan_to_num(poses[-1]), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        poses.append(poses[-1] + moves)
        before = grey
    return pg.Keypoints.single(case.given.joints, np.concatenate(poses))


def holding_still(case: Case) -> pg.Keypoints:
    return replace(case.truth, xy=np.broadcast_to(case.given.xy[:1], case.truth.xy.shape))
