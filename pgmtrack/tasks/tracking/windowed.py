"""Tracking by a model that does not read `previous`: in overlapping windows if it spans time, else frame by frame.

A first pass can supply `predictions`. It has seen every label, so no window has to wait for another's answer.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.pose import Pose
from pgmtrack.solvers.sums.inference import marginals
from pgmtrack.tasks.estimates import PointEstimates, averageable, mode_estimate
from pgmtrack.tasks.footage import stream
from pgmtrack.tasks.runner import Inputs, Stages, Window
from pgmtrack.tasks.tracking.job import Job, Track
from pgmtrack.tasks.windows import cross_fade, windows

WINDOW, OVERLAP = 50, 8  # frames
SWEEPS = 20  # of belief propagation, at most


def track_in_windows(job: Job, first_pass: Track | None) -> Stages[Track]:
    length, overlap = (WINDOW, OVERLAP) if job.model.temporal else (1, 0)
    spans, frames = windows(job.frames, length, overlap), stream(job.video, job.frames)
    supply = _from_first_pass(job, first_pass.keypoints(job)) if first_pass else lambda span, video: {}
    pieces = []
    for window in job.runner.in_windows(job.model, spans, frames, supply, job.pins):
        yield window
        found = window_modes(window) if job.mode else window.estimate(job.mean)
        fullest = found.xy[np.isfinite(found.xy).sum(axis=(1, 2)).argmax()]
        size = Pose(window.inputs["video"][0], found.joints, fullest).size
        piece = np.dstack([found.xy, found.variance / size**2, found.presence])
        pieces.append(np.broadcast_to(piece, (len(window.frames), *piece.shape[1:])))
    joined = cross_fade(pieces, overlap)
    variance = joined[..., 2]
    for at, joint in enumerate(found.joints):
        if first_pass and joint in first_pass.joints:  # a window's marginals know nothing of the drift before it
            variance[:, at] += first_pass.variance[:, first_pass.joints.index(joint)]
    return Track(found.joints, joined[..., :2], variance, joined[..., 3])


def window_modes(window: Window) -> PointEstimates:
    """Under the exact marginals if those are quick, and else under belief propagation's."""
    found = marginals(averageable(window.graph), "approximate", sweeps=SWEEPS)
    if window.runner.solver == "auto":
        window.runner.proofs.append(found.exact)
    else:
        window.solve()  # whoever names a solver expects it to run
    return mode_estimate(found)


def _from_first_pass(job: Job, predictions: Keypoints) -> Callable[[range, Sequence[Frame]], Inputs]:
    """The function that gives a window its `predictions`, and as `labels` the nearest of the fullest labelled poses."""
    labels: Pose | None = None  # kept from window to window, with all that was computed from its frame

    def supply(span: range, video: Sequence[Frame]) -> Inputs:
        nonlocal labels
        index = min(job.pins, key=lambda index: (-len(job.pins[index]), abs(2 * index - span.start - span[-1])))
        if job.model.temporal and "predictions" not in job.model.inputs and index not in span:
            index = span.start  # such a model can only start from a frame that it sees
        if labels is None or labels.frame.index != index:
            frame = video[index - span.start] if index in span else job.video[index]
            labels = Pose(frame, predictions.joints, predictions.xy[index - job.frames.start, 0])
        return {"labels": labels, "predictions": predictions.select(span)}

    return supply
