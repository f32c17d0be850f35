"""The runner for a model that does not read `previous`: in overlapping windows if it spans time, else frame by frame.

A first pass can supply `predictions`. It has seen every label, so no window has to wait for another's answer.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.pose import Pose
from pgmtrack.tasks.tracking.job import Job, Track
from pgmtrack.tasks.windows import cross_fade, slide, windows

WINDOW, OVERLAP = 50, 8  # frames


def select_in_windows(job: Job, first_pass: Track | None) -> Track:
    pieces, joints, done = [], job.joints, job.frames.start
    for span, inputs in window_inputs(job, first_pass):
        pins = {(joint, at): xy for at, index in enumerate(span) for joint, xy in job.marks.get(index, {}).items()}
        found = job.estimate(job.joints, inputs, pins)
        fullest = found.xy[np.isfinite(found.xy).sum(axis=(1, 2)).argmax()]
        doubt = found.variance / Pose(inputs["video"][0], found.joints, fullest).size ** 2
        piece = np.dstack([found.xy, doubt, found.presence])
        pieces.append(np.broadcast_to(piece, (len(span), *piece.shape[1:])))
        job.advance(span.stop - done)
        joints, done = found.joints, span.stop
    joined = cross_fade(pieces, OVERLAP if job.declare(job.joints).temporal else 0)
    doubt = joined[..., 2]
    for at, joint in enumerate(joints):
        if first_pass and joint in first_pass.joints:  # a window's margins know nothing of the drift before it
            doubt[:, at] += first_pass.doubt[:, first_pass.joints.index(joint)]
    return Track(joints, joined[..., :2], doubt, joined[..., 3])


def window_inputs(job: Job, first_pass: Track | None) -> Iterator[tuple[range, dict[str, Any]]]:
    """The frames of each window, and what the model is bound to there."""
    model = job.declare(job.joints)
    spans = windows(job.frames, *((WINDOW, OVERLAP) if model.temporal else (1, 0)))
    guide = first_pass.keypoints(job) if first_pass else None
    labels = None
    for span, frames in zip(spans, slide(job.stream(job.frames), spans), strict=True):
        inputs: dict[str, Any] = {"video": frames}
        if guide:
            index = _reference(job, span)
            if model.temporal and "predictions" not in model.inputs and index not in span:
                index = span.start  # such a model can only start from a frame that it sees
            if labels is None or labels.frame.index != index:
                labels = _pose(guide, frames[index - span.start] if index in span else job.video[index])
            inputs |= {"labels": labels, "predictions": guide.select(span)}
        yield span, inputs


def _reference(job: Job, span: range) -> int:
    """Of the frames with the most labels, the nearest."""
    return min(job.marks, key=lambda index: (-len(job.marks[index]), abs(2 * index - span.start - span[-1])))


def _pose(keypoints: Keypoints, frame: Frame) -> Pose:
    return Pose(frame, keypoints.joints, keypoints.xy[frame.index - keypoints.frames[0], 0])
