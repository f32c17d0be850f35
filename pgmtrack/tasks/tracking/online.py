"""Tracking by a model that reads `previous`: a pass forward from the first label, and one backward from the last.

Between two labels of a joint there are then two tracks. Each counts by the inverse of its variance, which builds up
from frame to frame, and counts less if it went on to miss the label at which it arrived. All individuals
advance together, so that a model can keep each off the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.pose import Pose
from pgmtrack.errors import ModelError
from pgmtrack.tasks.estimates import PointEstimates
from pgmtrack.tasks.footage import stream
from pgmtrack.tasks.runner import Stages, Window
from pgmtrack.tasks.tracking.job import Job, Track, sureness

EARLIER = 8  # poses in `previous.earlier`

# Fitted on the J-HMDB training clips.
PERSISTENCE = 0.97  # the share of the variance that lasts from one frame to the next
SHARPNESS = 1.3  # a track counts by its variance to the power of minus this
SMALL_MISS = 0.05  # body sizes

SHARP_SIZE = 40  # pixels. A smaller body is blurred when enlarged, which spreads the marginals more than the track.
_LEAST_VARIANCE = 1e-12
_NO_POINTS = np.empty((0, 3))


def online_length(job: Job) -> int:
    """The number of frames that `track_online` solves."""
    return job.frames[-1] - min(job.pins) + max(job.pins) - job.frames[0]


def track_online(jobs: Sequence[Job]) -> Stages[list[Track]]:
    """The tracks of some individuals in one video."""
    forward = []
    for job in jobs:
        first = min(job.pins)
        start = _pose(job, job.video[first], job.pins[first])
        forward.append(_Pass(job, start, start, range(first + 1, job.frames.stop)))
    yield from _in_step(forward)
    backward = [
        _Pass(own.job, *own.at_last_label, range(max(own.job.pins) - 1, own.job.frames.start - 1, -1), own)
        for own in forward
    ]
    yield from _in_step(backward)
    return list(map(_blended, forward, backward))


def _in_step(passes: Sequence["_Pass"]) -> Stages[None]:
    """Run passes of one direction over the same decoded frames, each knowing where the others were last put."""
    job, direction = passes[0].job, passes[0].frames.step

    def step(frame: Frame, upcoming: tuple[Frame, ...]) -> Stages[None]:
        points = [own.points(frame.index - direction) for own in passes]
        for at, own in enumerate(passes):
            if frame.index in own.frames:
                yield from own.step(frame, upcoming, np.concatenate([_NO_POINTS, *points[:at], *points[at + 1 :]]))
                points[at] = own.points(frame.index)  # or two on one body would both leave it at once

    if ends := [index for own in passes for index in (*own.frames[:1], *own.frames[-1:])]:
        yield from job.runner.online(stream(job.video, range(min(ends), max(ends) + 1)[::direction]), step)


def _blended(forward: "_Pass", backward: "_Pass") -> Track:
    share = forward.weight / (forward.weight + backward.weight)
    xy = backward.xy + share[..., None] * (forward.xy - backward.xy)
    presence = backward.presence + share * (forward.presence - backward.presence)
    return Track(forward.job.joints, xy, 1 / (1 / forward.variance + 1 / backward.variance), presence)


class _Pass:
    """One direction, from a pose in a labelled frame through `frames`. Its arrays have a row for each of the job's."""

    def __init__(self, job: Job, labels: Pose, previous: Pose, frames: range, before: "_Pass | None" = None) -> None:
        self.job, self.frames, self.before = job, frames, before
        self.labels = labels  # the last pose that was labelled in full, or in which a joint was first labelled
        self.previous, self.earlier = previous, tuple[Pose, ...]()
        self.at_last_label = labels, previous
        shape = len(job.frames), len(job.joints)
        self.xy, self.variance, self.presence = np.zeros((*shape, 2)), np.full(shape, np.inf), np.ones(shape)
        self.misses = np.zeros(shape)  # body sizes: by how much the track missed the joint's next label
        self._labelled_rows = np.zeros(len(job.joints), int)  # of each joint's last label
        self._columns = {joint: at for at, joint in enumerate(job.joints)}
        self._record(None)

    @property
    def weight(self) -> np.ndarray:
        """What each point counts for, against the other direction's."""
        return self.variance**-SHARPNESS / (SMALL_MISS + self.misses)

    def points(self, index: int) -> np.ndarray:
        """(points, 3): x, y and sureness in a frame that this pass, or else the one before it, has reached."""
        if index not in self.job.frames:
            return _NO_POINTS
        row = index - self.job.frames.start
        if not (known := np.isfinite(self.variance[row])).any() and self.before:
            return self.before.points(index)
        return np.column_stack([self.xy[row], sureness(self.variance[row])])[known]

    def step(self, frame: Frame, upcoming: tuple[Frame, ...], others: np.ndarray) -> Stages[None]:
        """Solve the next frame. A joint joins the model in the frame after its first label."""
        job, joints = self.job, self.previous.joints
        previous = replace(self.previous, earlier=self.earlier, upcoming=upcoming, others=others)
        inputs = {"video": [frame], "labels": self.labels, "previous": previous}
        # When every joint is labelled, none has to follow, and the free estimate shows how far off the track was.
        pins = {} if job.pins.get(frame.index, {}).keys() >= set(joints) else job.pins
        window = Window(
            job.runner, job.declare(job.skeleton(joints)), range(frame.index, frame.index + 1), inputs, pins
        )
        yield window
        self._accept(frame, window.estimate(job.mean))

    def _accept(self, frame: Frame, found: PointEstimates) -> None:
        joints, pins = self.previous.joints, self.job.pins.get(frame.index, {})
        if missing := [joint for joint in joints if joint not in found.joints]:
            raise ModelError(
                f"The model gives no point for {', '.join(missing)}. Declare a variable for each of skeleton.joints, "
                "or leave these out of the labels."
            )
        found = found.select(joints)
        pose = _pose(self.job, frame, {**dict(zip(joints, found.xy[0], strict=True)), **pins})
        pose = replace(pose, columns=found.columns)
        if len(pins) == len(pose.joints) or pose.joints != joints:
            self.labels, self.earlier = pose, ()
        else:
            self.earlier = (*self.earlier, self.previous)[-EARLIER:]
        self.previous = pose
        if pins:
            self.at_last_label = self.labels, pose
        self._record(found)

    def _record(self, found: PointEstimates | None) -> None:
        """Enter the latest pose, and the model's estimate from before any label replaced it."""
        pose, size = self.previous, self.labels.size
        row = pose.frame.index - self.job.frames.start
        self.xy[row, [self._columns[joint] for joint in pose.joints]] = pose.xy
        if found:
            own = [self._columns[joint] for joint in found.joints]
            carried = PERSISTENCE * self.variance[row - self.frames.step, own]
            self.variance[row, own] = carried + found.variance[0] / max(size, SHARP_SIZE) ** 2 + _LEAST_VARIANCE
            self.presence[row, own] = found.presence[0]
        for joint, point in self.job.pins.get(pose.frame.index, {}).items():
            at = self._columns[joint]
            if found and joint in found.joints:
                miss = np.linalg.norm(found.xy[0, found.joints.index(joint)] - point) / size
                self.misses[self._labelled_rows[at] : row : self.frames.step, at] = miss
            self.variance[row, at], self._labelled_rows[at] = _LEAST_VARIANCE, row


def _pose(job: Job, frame: Frame, points: Mapping[str, np.ndarray]) -> Pose:
    joints = tuple(joint for joint in job.joints if joint in points)
    return Pose(frame, joints, np.array([points[joint] for joint in joints]))
