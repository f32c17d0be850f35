"""`Sightings`: any detector's answers in a window of frames, on one scale, with the scene around them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pgmtrack.data.frame import Frame
from pgmtrack.data.pose import Pose
from pgmtrack.data.skeleton import Pair, Skeleton
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.networks.heatmaps import HeatMaps, heat, heat_peaks
from pgmtrack.features.video.scenes import Scene
from pgmtrack.features.video.subject import Subject
from pgmtrack.graph.states import States

DEPTH = 9.0  # a place whose log-odds are so far under the best one's is as good as impossible
PEAKS = 16  # of each joint in each frame


@dataclass(frozen=True, eq=False)
class Sightings:
    """What a `pg.JointSource` sees in a window."""

    video: Sequence[Frame] = field(repr=False)
    skeleton: Skeleton
    heat: HeatMaps = field(repr=False)  # of each joint, and perhaps each limb: log-odds against its best place
    somebody: np.ndarray = field(repr=False)  # (frames,), bool
    limbs: tuple[HeatMaps, HeatMaps] | None = field(
        default=None, repr=False
    )  # x and y of the way to a limb's other end

    @classmethod
    def of(cls, video: Sequence[Frame], skeleton: Skeleton, heat: HeatMaps, somebody: np.ndarray, **more: Any) -> Self:
        """With the maps cut off at `DEPTH`, and flat where there is nobody."""
        values = [
            planes.clip(-DEPTH, 0 if seen else -DEPTH) for planes, seen in zip(heat.values, somebody, strict=True)
        ]
        return cls(video, skeleton, replace(heat, values=values), somebody, **more)

    @classmethod
    def of_confidences(
        cls, video: Sequence[Frame], skeleton: Skeleton, maps: HeatMaps, somebody: np.ndarray, **more: Any
    ) -> Self:
        """From probabilities, or any confidences from 0 up. Each joint's count against its highest in the window."""
        tops = np.array([planes.max(axis=(1, 2)) for planes in maps.values], np.float32)
        units, floor = tops.max(axis=0).clip(1e-12)[:, None, None], np.exp(np.float32(-DEPTH - 1))
        values = [np.log((planes / units).clip(floor), dtype=np.float32) for planes in maps.values]
        return cls.of(video, skeleton, replace(maps, values=values), somebody, **more)

    @cached_property
    def peaks(self) -> dict[str, States]:
        count = min(PEAKS, *(planes[0].size for planes in self.heat.values))
        return {joint: heat_peaks(self.heat, joint, count) for joint in self.skeleton.joints}

    @cached_property
    def found(self) -> np.ndarray:
        """(frames, joints), bool: whether the map has any peak."""
        return np.column_stack([own.score[:, 0] > -DEPTH for own in self.peaks.values()])

    @cached_property
    def shown(self) -> dict[str, np.ndarray]:
        """For each joint, the frames in which it is reported: those with somebody, if it is ever found."""
        return {joint: self.somebody & own.any() for joint, own in zip(self.peaks, self.found.T, strict=True)}

    @cached_property
    def best(self) -> np.ndarray:
        """(frames, joints, 2): each joint's highest peak. Straight lines bridge the frames that have none."""
        xy, ever = np.stack([own.xy[:, 0] for own in self.peaks.values()], axis=1), np.asarray(self.found.any(axis=0))
        for at in np.flatnonzero(ever):
            known = np.flatnonzero(self.found[:, at])
            xy[:, at] = np.column_stack([np.interp(range(len(xy)), known, axis) for axis in xy[known, at].T])
        return np.where(ever[:, None], xy, xy[:, ever].mean(axis=1, keepdims=True)) if ever.any() else xy

    @cached_property
    def lengths(self) -> dict[Pair, float]:
        """Each limb's usual length, in pixels."""
        at = self.skeleton.joints.index
        ways = {(a, b): self.best[:, at(b)] - self.best[:, at(a)] for a, b in self.skeleton.edges}
        return {limb: float(np.median(np.linalg.norm(way, axis=-1))) for limb, way in ways.items()}

    @cached_property
    def guide(self) -> np.ndarray:
        """The running median of the `best` poses."""
        return np.median(sliding_window_view(np.pad(self.best, ((2, 2), (0, 0), (0, 0)), "edge"), 5, axis=0), axis=-1)

    @cached_property
    def scene(self) -> Scene:
        """For the video features. The most usual of the `best` poses stands in for a label."""
        shapes = self.best - np.median(self.best, axis=1, keepdims=True)
        oddness = (np.abs(shapes - np.median(shapes, axis=0)) + np.abs(self.best - self.guide)).sum(axis=(1, 2))
        usual = np.lexsort((oddness, ~self.somebody))[0]
        subject = Subject.of(Pose(self.video[usual], self.skeleton.joints, self.best[usual]), self.skeleton)
        return Scene(subject, self.video, subject.views(self.guide), self.guide)


@feature
def to_other_end(seen: Sightings, points: States, joint: str, other: str) -> np.ndarray:
    """(frames, states, 2): the way that a network expects from each point to the `other` end of a limb, in pixels."""
    assert seen.limbs is not None
    return np.dstack([heat(axis, points, (joint, other)) for axis in seen.limbs])


@feature
def sighted(seen: Sightings, joint: str) -> States:
    """A domain with `xy` and `score`: the joint's peaks, or without any, a point between those of other frames."""
    peaks, at = seen.peaks[joint], seen.skeleton.joints.index(joint)
    real = peaks.score > -DEPTH
    spare = ~real & (np.arange(peaks.count) > 0)
    return States(xy=np.where(real[..., None], peaks.xy, seen.best[:, at, None]), score=peaks.score, spare=spare)
