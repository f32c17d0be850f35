"""One individual to be tracked by one model: what both runners work from, and what they give back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.frame import Frame
from pgmtrack.data.keypoints import Keypoints, unnamed
from pgmtrack.data.pose import Pose
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.io.video.streams import Video
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.tasks.estimates import Estimate, Pins, best_estimate, mean_estimate, pinned, solve_bounded

BACKWARD_PIXELS = 100_000_000  # decoded at a time, to be read in reverse

EVEN_DOUBT = 0.0105  # on the J-HMDB training clips, half of the points with this doubt are within 0.2 body sizes
SUREST = 0.999

Clip = Video | Sequence[Frame]


@dataclass(frozen=True, eq=False)
class Job:
    video: Clip
    frames: range
    labels: Keypoints | None  # one individual, only the frames and joints that it is labelled in
    limbs: Skeleton | None  # as the user gave them
    model: Callable[[Skeleton], AnyModel]
    weights: Mapping[Any, Any] | None
    solver: str | SolverFunction
    mean: bool
    advance: Callable[[int], object] = lambda frames: None  # told of each number of frames done
    proofs: list[bool] = field(default_factory=list)  # for each graph solved, whether its answer is proved
    _skeletons: dict[tuple[str, ...], Skeleton] = field(default_factory=dict)

    @property
    def joints(self) -> tuple[str, ...]:
        return self.labels.joints if self.labels else ()

    @property
    def is_sequential(self) -> bool:
        return "previous" in self.declare(self.joints).inputs

    def skeleton(self, joints: tuple[str, ...]) -> Skeleton:
        """A tree over some of the labelled joints."""
        if self.labels is None:
            return self.limbs or Skeleton(())
        if joints not in self._skeletons:
            self._skeletons[joints] = guess_skeleton(replace(self.labels.select(joints=joints), skeleton=self.limbs))
        return self._skeletons[joints]

    def declare(self, joints: tuple[str, ...]) -> AnyModel:
        return self.model(self.skeleton(joints))

    @cached_property
    def marks(self) -> dict[int, dict[str, np.ndarray]]:
        """The labelled points of each labelled frame."""
        if self.labels is None:
            return {}
        rows = zip(self.labels.frames.tolist(), self.labels.xy[:, 0], self.labels.seen[:, 0], strict=True)
        return {index: {self.joints[at]: xy[at] for at in np.flatnonzero(seen)} for index, xy, seen in rows}

    def pose(self, frame: Frame, points: Mapping[str, np.ndarray], **extras: Any) -> Pose:
        joints = tuple(joint for joint in self.joints if joint in points)
        return Pose(frame, joints, np.array([points[joint] for joint in joints]), **extras)

    def estimate(self, joints: tuple[str, ...], inputs: Mapping[str, Any], pins: Pins) -> Estimate:
        """Bind and solve the model for these joints."""
        graph = bind(self.declare(joints), weights=self.weights, **inputs)
        graph = pinned(graph, pins) if pins else graph
        if self.mean and self.solver == "auto":
            found = mean_estimate(graph)
        else:
            solution = solve_bounded(graph, self.solver, len(inputs["video"]))
            found = mean_estimate(graph) if self.mean else best_estimate(solution)
        self.proofs.append(found.proved)
        return found

    def stream(self, frames: range) -> Iterator[Frame]:
        """Consecutive frames, forward or backward."""
        if not isinstance(self.video, Video):
            yield from (self.video[index] for index in frames)
        elif frames.step > 0:
            yield from self.video.frames(frames.start, frames.stop)
        else:
            length = max(BACKWARD_PIXELS // (self.video.width * self.video.height), 8)
            for chunk in (frames[at : at + length] for at in range(0, len(frames), length)):
                decoded = self.video[chunk[-1] : chunk[0] + 1]
                while decoded:  # let go of each frame, and with it of its features
                    yield decoded.pop()


@dataclass(frozen=True, eq=False)
class Track:
    """The joints in all of a job's frames."""

    joints: tuple[str, ...]
    xy: np.ndarray  # (frames, joints, 2), pixels
    doubt: np.ndarray  # (frames, joints): variance under the margins in squared body sizes, built up over frames
    presence: np.ndarray  # (frames, joints): the model's own output "likelihood", or 1

    def keypoints(self, job: Job) -> Keypoints:
        """With doubt as a likelihood, and the labels exactly as they were given. Only they have a likelihood of 1."""
        xy, likelihood = (
            self.xy.astype(float),
            SUREST * self.presence.clip(0, 1) / (1 + (self.doubt / EVEN_DOUBT) ** 2),
        )
        likelihood[outside(xy, job.video)] = 0
        for index, points in job.marks.items():
            for at, joint in enumerate(self.joints):
                if joint in points:
                    xy[index - job.frames.start, at], likelihood[index - job.frames.start, at] = points[joint], 1
        return Keypoints(self.joints, unnamed(1), np.array(job.frames), xy[:, None], likelihood[:, None])


def picture_size(video: Clip) -> tuple[int, int]:
    sized = video if isinstance(video, Video) else video[0]
    return sized.width, sized.height


def outside(xy: np.ndarray, video: Clip, slack: float = 0.5) -> np.ndarray:
    """Whether points (..., 2) lie more than `slack` beyond the centres of the picture's outer pixels."""
    return ((xy < -slack) | (xy > np.array(picture_size(video)) - 1 + slack)).any(axis=-1)
