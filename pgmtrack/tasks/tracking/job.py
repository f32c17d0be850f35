"""One individual to be tracked by one model: what both schedules work from, and what they give back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.keypoints import Keypoints, unnamed
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.tasks.footage import Clip, outside
from pgmtrack.tasks.runner import Pins, Runner

EVEN_VARIANCE = 0.0105  # on the J-HMDB training clips, half of the points with this one are within 0.2 body sizes
SUREST = 0.999  # only a label has a likelihood of 1


def sureness(variance: np.ndarray) -> np.ndarray:
    """The chance that points are within 0.2 body sizes of the truth, going by a `Track`'s variance alone."""
    return SUREST / (1 + (variance / EVEN_VARIANCE) ** 2)


@dataclass(frozen=True, eq=False)
class Job:
    video: Clip
    frames: range
    labels: Keypoints | None  # one individual, only the frames and joints that it is labelled in
    limbs: Skeleton | None  # as the user gave them
    declare: Callable[[Skeleton], AnyModel]
    runner: Runner
    mean: bool  # whether to report means under the marginals, or else the best assignment
    mode: bool = False  # whether to report the marginals' modes instead
    _skeletons: dict[tuple[str, ...], Skeleton] = field(default_factory=dict)

    @property
    def joints(self) -> tuple[str, ...]:
        return self.labels.joints if self.labels else ()

    @cached_property
    def model(self) -> AnyModel:
        """For all the joints."""
        return self.declare(self.skeleton(self.joints))

    @cached_property
    def pins(self) -> Pins:
        """The labelled points of each labelled frame."""
        if self.labels is None:
            return {}
        rows = zip(self.labels.frames.tolist(), self.labels.xy[:, 0], self.labels.seen[:, 0], strict=True)
        return {index: {self.joints[at]: xy[at] for at in np.flatnonzero(seen)} for index, xy, seen in rows}

    def skeleton(self, joints: tuple[str, ...]) -> Skeleton:
        """A tree over some of the labelled joints."""
        if self.labels is None:
            return self.limbs or Skeleton(())
        if joints not in self._skeletons:
            self._skeletons[joints] = guess_skeleton(replace(self.labels.select(joints=joints), skeleton=self.limbs))
        return self._skeletons[joints]


@dataclass(frozen=True, eq=False)
class Track:
    """The joints in all of a job's frames."""

    joints: tuple[str, ...]
    xy: np.ndarray  # (frames, joints, 2), pixels
    variance: np.ndarray  # (frames, joints), squared body sizes, built up since each joint's label
    presence: np.ndarray  # (frames, joints): the model's own output "likelihood", or 1

    def keypoints(self, job: Job) -> Keypoints:
        """With the variance as a likelihood, and the labels exactly as they were given."""
        xy = self.xy.astype(float)
        likelihood = self.presence.clip(0, 1) * sureness(self.variance)
        likelihood[outside(xy, job.video)] = 0
        for index, points in job.pins.items():
            for at, joint in enumerate(self.joints):
                if joint in points:
                    xy[index - job.frames.start, at], likelihood[index - job.frames.start, at] = points[joint], 1
        return Keypoints(self.joints, unnamed(1), np.array(job.frames), xy[:, None], likelihood[:, None])
