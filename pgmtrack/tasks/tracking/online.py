"""The runner for a model that reads `previous`: frame by frame, forward from the first label and back from the last.

Between two labels of a joint there are then two tracks. Each counts by the inverse of its doubt, which builds up with
every frame's margins, and counts less if it went on to miss the label at which it arrived.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.pose import Pose
from pgmtrack.errors import ModelError
from pgmtrack.tasks.estimates import Estimate
from pgmtrack.tasks.tracking.job import Job, Track

REMEMBERED = 8  # poses in `previous.earlier`
FORESEEN = 5  # frames in `previous.upcoming`

# Fitted on the J-HMDB training clips.
PERSISTENCE = 0.97  # the share of doubt that lasts from one frame to the next
SHARPNESS = 1.3  # a track counts by its doubt to the power of minus this
SMALL_MISS = 0.05  # body sizes

_LEAST_DOUBT = 1e-12


@dataclass(frozen=True, eq=False)
class _State:
    labels: Pose  # the last that was labelled in full, or in which a joint was first labelled
    previous: Pose
    earlier: tuple[Pose, ...] = ()


def sweep_length(job: Job) -> int:
    """The number of frames that `sweep_both_ways` solves."""
    return job.frames[-1] - min(job.marks) + max(job.marks) - job.frames[0]


def sweep_both_ways(job: Job) -> Track:
    first, last = min(job.marks), max(job.marks)
    start = job.pose(job.video[first], job.marks[first])
    forward, forward_trust, turning = _sweep(job, _State(start, start), range(first + 1, job.frames.stop))
    backward, backward_trust, _ = _sweep(job, turning, range(last - 1, job.frames.start - 1, -1))
    share = forward_trust / (forward_trust + backward_trust)
    xy = backward.xy + share[..., None] * (forward.xy - backward.xy)
    presence = backward.presence + share * (forward.presence - backward.presence)
    return Track(job.joints, xy, 1 / (1 / forward.doubt + 1 / backward.doubt), presence)


def _sweep(job: Job, state: _State, indices: range) -> tuple[Track, np.ndarray, _State]:
    """The track from a labelled frame through `indices`, its weight in a blend, and the state at its last label."""
    xy = np.zeros((len(job.frames), len(job.joints), 2))
    doubt, misses = np.full(xy.shape[:2], np.inf), np.zeros(xy.shape[:2])
    presence = np.ones(xy.shape[:2])
    running = np.full(len(job.joints), np.inf)
    since = np.zeros(len(job.joints), int)  # the row of each joint's last label

    def record(pose: Pose, found: Estimate | None) -> None:
        row, places = pose.frame.index - job.frames.start, {joint: at for at, joint in enumerate(job.joints)}
        xy[row, [places[joint] for joint in pose.joints]] = pose.xy
        if found:
            own = [places[joint] for joint in found.joints]
            presence[row, own] = found.presence[0]
            running[own] = PERSISTENCE * running[own] + found.variance[0] / state.labels.size**2 + _LEAST_DOUBT
        for joint, point in job.marks.get(pose.frame.index, {}).items():
            at = places[joint]
            if found and joint in found.joints:
                miss = np.linalg.norm(found.xy[0, found.joints.index(joint)] - point) / state.labels.size
                misses[since[at] : row : indices.step, at] = miss
            running[at], since[at] = _LEAST_DOUBT, row
        doubt[row] = running

    record(state.previous, None)
    turning = state
    stream = job.stream(indices)
    queue = list(islice(stream, FORESEEN))
    while queue:
        frame, *queue = *queue, *islice(stream, 1)
        state, found = _step(job, state, frame, tuple(queue))
        record(state.previous, found)
        if frame.index in job.marks:
            turning = _State(state.labels, state.previous)
        job.advance(1)
    return Track(job.joints, xy, doubt, presence), doubt**-SHARPNESS / (SMALL_MISS + misses), turning


def _step(job: Job, state: _State, frame: Frame, upcoming: tuple[Frame, ...]) -> tuple[_State, Estimate]:
    """The state in the next frame, and the model's estimate of the joints that it had so far."""
    joints, marks = state.previous.joints, job.marks.get(frame.index, {})
    previous = replace(state.previous, earlier=state.earlier, upcoming=upcoming)
    inputs = {"video": [frame], "labels": state.labels, "previous": previous}
    # When every joint is labelled, none has to follow, and the free estimate shows how far off the track was.
    pins = {} if marks.keys() >= set(joints) else {(joint, 0): point for joint, point in marks.items()}
    found = job.estimate(joints, inputs, pins)
    if missing := [joint for joint in joints if joint not in found.joints]:
        raise ModelError(
            f"The model gives no point for {', '.join(missing)}. Declare a variable for each of skeleton.joints, "
            "or leave these out of the labels."
        )
    found = found.select(joints)
    pose = job.pose(frame, dict(zip(joints, found.xy[0], strict=True)) | marks, columns=found.columns)
    if len(marks) == len(pose.joints) or pose.joints != joints:
        return _State(pose, pose), found
    return _State(state.labels, pose, (*state.earlier, state.previous)[-REMEMBERED:]), found
