"""A scene: some frames, seen around one labelled subject. Every other video feature reads one.

A scene has a guide, the pose expected in each frame, and works only in the views around it. It takes and gives the
video's own pixel coordinates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.frame import Frame, as_frames
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.pose import Pose
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.maps.patch_kernels import sample
from pgmtrack.features.video.subject import BLURS, Subject, as_points, read
from pgmtrack.features.video.view import View
from pgmtrack.graph.states import States
from pgmtrack.io.video.streams import Video

Points = States | np.ndarray  # a variable, or any expression of one that is a point: (frames, states, 2)

MOST_FRAMES = 1000  # all of a scene's frames are in memory at once

# A joint moves with the subject's pixels around it, weighted by their distance. In zoomed pixels.
_AROUND = as_points((np.arange(-4, 5, 2) + 1j * np.arange(-4, 5, 2)[:, None]).ravel())
_NEARNESS = np.exp(-(_AROUND**2).sum(axis=1) / 16)


@dataclass(frozen=True, eq=False)
class Scene:
    """`size` is the subject's body size in pixels, the natural unit for a model's distances."""

    subject: Subject
    frames: Sequence[Frame]
    views: Sequence[View]
    guide: np.ndarray  # (frames, joints, 2), float32
    previous: Pose | None = None  # in the frame before the first
    labelled: np.ndarray | None = None  # (frames, joints), bool: where the guide is a label

    @property
    def size(self) -> float:
        return self.subject.size

    def place(self, joint: str) -> int:
        return self.subject.labels.place(joint)

    @cached_property
    def shifts(self) -> np.ndarray:
        return np.array([view.shift for view in self.views], np.float32)

    @cached_property
    def turns(self) -> tuple[np.ndarray, np.ndarray]:
        return self.subject.turns(self.guide)

    @cached_property
    def pictures(self) -> list[np.ndarray]:
        """At each scale, (frames, rows, columns, 4)."""
        shown = list(zip(self.frames, self.views, strict=True))
        return [_stack([self.subject.picture(*pair, scale) for pair in shown]) for scale in range(len(BLURS))]

    @cached_property
    def flows(self) -> np.ndarray:
        """(frames, rows, columns, 2): how far each pixel has moved since the frame before; zero if there is none."""
        flows = [view.flow(*pair) for view, *pair in zip(self.views[1:], self.frames, self.frames[1:], strict=False)]
        first = self.views[0]
        if self.previous is None:
            return _stack([np.zeros((first.height, first.width, 2), np.float32), *flows])
        return _stack([first.flow(self.previous.frame, self.frames[0]), *flows])

    def points(self, points: Points) -> np.ndarray:
        """As the kernels take them, with a row for every frame."""
        xy = points["xy"] if isinstance(points, States) else np.asarray(points)
        if xy.ndim != 3 or xy.shape[2] != 2 or len(xy) not in (1, len(self.frames)):
            raise InputError(f"Expected points shaped ({len(self.frames)} frames, states, 2), and got {xy.shape}.")
        return np.ascontiguousarray(xy if len(xy) == len(self.frames) else xy.repeat(len(self.frames), 0), np.float32)

    def by_place(self, points: Points, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`compute(xy)`, but only once for each candidate if the points are many paths through a few candidates."""
        xy = self.points(points)
        if not isinstance(points, States) or "state" not in points or points["state"].max() >= points.count:
            return compute(xy)
        chosen = np.arange(len(xy))[:, None], points["state"]
        places = np.zeros((len(xy), points["state"].max() + 1, 2), np.float32)
        places[chosen] = xy
        return compute(places)[chosen]

    def read(self, maps: np.ndarray, points: Points) -> np.ndarray:
        """The channels (frames, states, channels) of maps that have the views' shape."""
        return sample(maps, self.subject.zoom, self.shifts, self.points(points))


@feature
def scene(
    video: Video | Sequence[Frame],
    labels: Pose | Keypoints,
    skeleton: Skeleton | None = None,
    near: Pose | Keypoints | None = None,
) -> Scene:
    """The frames of `video` around the subject of `labels`, for the other video features to read.

    `near` says where to look: a previous pose, which the optical flow carries on, or predictions, in which a point
    with a likelihood of 1 is a label. Without it the flow carries the labels both ways.
    """
    if not 0 < len(video) <= MOST_FRAMES:
        raise InputError(f"A scene has 1 to {MOST_FRAMES} frames, not {len(video)}. Slice the video, or use pg.track.")
    frames = as_frames(video)
    pose = labels if isinstance(labels, Pose) else _first_pose(labels, frames)
    subject = Subject.of(pose, skeleton or _guessed_skeleton(pose))
    if isinstance(near, Pose):
        start = near.xy if near.joints == pose.joints else near.xy[[near.place(joint) for joint in pose.joints]]
        guide, views = _carry(subject, start, [near.frame, *frames])
        if near.upcoming:
            subject.views(guide[-1:])[0].begin_flow(frames[-1], near.upcoming[0])
        return Scene(subject, frames, views if len(frames) == 1 else subject.views(guide), guide, near)
    indices = np.array([frame.index for frame in frames])
    if near is None:
        guide = _carried_both_ways(subject, frames)
        labelled = np.repeat(indices[:, None] == pose.frame.index, len(pose.joints), axis=1)
    else:
        guide = _predicted(near, frames, pose.joints)
        labelled = near.select(indices, joints=pose.joints).likelihood[:, 0] == 1
    return Scene(subject, frames, subject.views(guide), guide, labelled=labelled)


def _carry(subject: Subject, xy: np.ndarray, frames: Sequence[Frame]) -> tuple[np.ndarray, list[View]]:
    """Where the flow takes points of the first frame in each of the others, and the views that it was measured in."""
    carried, views = np.empty((len(frames) - 1, *xy.shape), np.float32), []
    for step, (before, frame) in enumerate(pairwise(frames)):
        view = subject.views(xy[None])[0]
        flow, around = view.flow(before, frame), xy[:, None] + _AROUND / subject.zoom
        moves = read(flow, view, around)
        for _ in range(2):  # the flow is stored where a pixel arrives
            moves = read(flow, view, around + moves)
        shares = _NEARNESS * (read(subject.picture(before, view, 1), view, around)[..., 3] ** 2 + 0.01)
        xy = carried[step] = xy + (shares[:, None] @ moves)[:, 0] / shares.sum(axis=1, keepdims=True)
        views.append(view)
    return carried, views


def _carried_both_ways(subject: Subject, frames: list[Frame]) -> np.ndarray:
    labels = subject.labels
    at = _position(labels.frame.index, frames)
    later, _ = _carry(subject, labels.xy, frames[at:])
    earlier, _ = _carry(subject, labels.xy, frames[at::-1])
    return np.concatenate([earlier[::-1], labels.xy[None], later], dtype=np.float32)


def _predicted(predictions: Keypoints, frames: list[Frame], joints: Sequence[str]) -> np.ndarray:
    """Each joint in each frame, with gaps bridged by straight lines."""
    xy = predictions.xy[:, 0, predictions.indices(joints)]
    guide = np.empty((len(frames), len(joints), 2), np.float32)
    for place, joint in enumerate(joints):
        seen = np.isfinite(xy[:, place, 0])
        if not seen.any():
            raise InputError(f'The predictions have no point for "{joint}". Leave it out of the labels.')
        for axis in range(2):
            known = predictions.frames[seen], xy[seen, place, axis]
            guide[:, place, axis] = np.interp([frame.index for frame in frames], *known)
    return guide


def _first_pose(labels: Keypoints, frames: list[Frame]) -> Pose:
    first = labels.fullest()
    return Pose(frames[_position(int(first.frames[0]), frames)], first.seen_joints, first.xy[first.seen])


def _position(index: int, frames: list[Frame]) -> int:
    indices = [frame.index for frame in frames]
    if index not in indices:
        raise InputError(
            f"The labels are in frame {index}, and the scene has frames {indices[0]} to {indices[-1]}. "
            'Include that frame, or tell ft.scene where to look with near=pg.Input("predictions").'
        )
    return indices.index(index)


def _guessed_skeleton(pose: Pose) -> Skeleton:
    key = ("skeleton", pose.joints, pose.xy.tobytes())
    return pose.frame.derived(key, lambda: guess_skeleton(Keypoints.single(pose.joints, pose.xy[None])))


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)
