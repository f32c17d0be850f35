"""What `triangulate` returns: the points, their error bars, and what was made of each view."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.cameras import Camera
from pgmtrack.data.keypoints import Keypoints, blank
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError, unknown
from pgmtrack.tasks.triangulation.stages import Placed, Sightings, Views


class Agreement(NamedTuple):
    """How one camera's predictions fit the result."""

    pixels: float  # the median distance between its points and the result's
    used: float  # the share of its poses that went to an individual
    swapped: float  # the share of those poses' points that were their mirror joint's
    doubted: float  # and the share that was not believed


@dataclass(frozen=True, eq=False)
class Triangulation:
    """3-D keypoints from several views.

    Attributes
    ----------
    keypoints
        In the calibration's unit. A likelihood falls from 1 as the error bar grows beside the body's size.
    std : (frames, individuals, joints, 3)
        The standard deviation of each coordinate.
    agreement
        For each camera by name: the median error in `pixels`, and the shares `used`, `swapped` and `doubted`.
    cameras, predictions
        The calibration's cameras, and the keypoints of those that had any, by name.
    """

    keypoints: Keypoints
    std: np.ndarray = field(repr=False)
    agreement: Mapping[str, Agreement]
    cameras: Mapping[str, Camera] = field(repr=False)
    predictions: Mapping[str, Keypoints] = field(repr=False)

    @classmethod
    def of(
        cls,
        views: Views,
        rig: Mapping[str, Camera],
        seen: Mapping[str, Keypoints],
        skeleton: Skeleton,
        sightings: Sightings,
        placed: Placed,
    ) -> "Triangulation":
        count, at = int(sightings.individuals.max()) + 1, (sightings.rows, sightings.individuals)
        table = blank(len(views.frames), count, len(views.joints), 7)
        table[at] = np.concatenate([placed.points, placed.likelihood[..., None], placed.std], axis=-1)
        first = next(iter(seen.values()))
        lone = count == len(first.individuals) == 1 and not (first.origin and first.origin.format == "coco")
        names = first.individuals if lone else tuple(f"individual{number + 1}" for number in range(count))
        more = {"skeleton": skeleton, "z": table[..., 2], "labelled": np.zeros(table.shape[:3], bool)}
        keypoints = Keypoints(views.joints, names, views.frames, table[..., :2], table[..., 3], **more)  # type: ignore[arg-type]
        mirror = keypoints.indices([skeleton.mirror(joint) for joint in views.joints])
        agreement = {
            camera.name: _agreement(views, view, sightings.rows, placed, mirror)
            for view, camera in enumerate(views.cameras)
        }
        return cls(keypoints, table[..., 4:], agreement, rig, seen)

    @property
    def errors(self) -> Keypoints:
        """`std` in the place of the coordinates, to be written as a table."""
        return self.keypoints.with_points(self.std)

    def in_view(self, camera: str) -> Keypoints:
        """The result in one camera's pixels, as `write_overlay` takes it."""
        if camera not in self.cameras:
            raise InputError(unknown("camera", camera, self.cameras))
        return replace(self.keypoints, xy=self.cameras[camera].project(self.keypoints.points), z=None)

    def plot(self, path: PathLike, frames: list[int] | None = None) -> None:
        """Draw some frames, by default three: in each view over its predictions, and in 3-D."""
        from pgmtrack.evaluation.rig_plot import plot_rig

        plot_rig(
            path, self.keypoints, {name: self.cameras[name] for name in self.predictions}, self.predictions, frames
        )


def _agreement(views: Views, view: int, rows: np.ndarray, placed: Placed, mirror: np.ndarray) -> Agreement:
    camera, used = views.cameras[view], np.flatnonzero(placed.slots[:, view] >= 0)
    sample = used[:: len(used) // 2000 + 1]
    rays, swapped = views.rays[rows[sample], view, placed.slots[sample, view]], placed.swapped[sample, view]
    rays = np.where(swapped[..., None], rays[:, mirror], rays)
    misses = np.linalg.norm(camera.project(camera.centre + rays) - camera.project(placed.points[sample]), axis=-1)
    if not (there := np.isfinite(misses)).any():
        return Agreement(np.nan, 0.0, 0.0, 0.0)
    share, doubted = len(used) / views.confidence[:, view].any(axis=-1).sum(), ~placed.believed[sample, view]
    return Agreement(*map(float, (np.median(misses[there]), share, swapped[there].mean(), doubted[there].mean())))
