"""Anyone's heat maps as a feature: a score for each joint in each cell, and one stated transform to pixels.

Cell (row, column) is centred at the pixel `transform @ (column, row, 1)`, where pixel centres are whole numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, kernel, term
from pgmtrack.dsl.functions import per_frame
from pgmtrack.dsl.variables import Variable
from pgmtrack.errors import InputError, ModelError, unknown
from pgmtrack.features.maps.patch_kernels import Point, pixel_between
from pgmtrack.features.networks.heat_kernels import find_peaks, read_plane
from pgmtrack.graph.states import States

Name = str | tuple[str, str]  # a joint, or a limb as its two joints


@dataclass(frozen=True, eq=False)
class HeatMaps:
    """What `ft.heat_maps` gives."""

    values: Sequence[np.ndarray] | np.ndarray  # for each frame, (joints, rows, columns)
    joints: tuple[Name, ...]
    transforms: np.ndarray  # (frames, 2, 3)

    def to_pixels(self, cells: np.ndarray) -> np.ndarray:
        """Places (frames, n, 2), each as column and row, in the video's pixels."""
        return _apply(self.transforms, cells)

    def to_cells(self, xy: np.ndarray) -> np.ndarray:
        return _apply(self._inverses, xy)

    def frame(self, at: int) -> "HeatMaps":
        return HeatMaps(self.values[at : at + 1], self.joints, self.transforms[at : at + 1])

    def of(self, joint: Name) -> list[np.ndarray]:
        """The joint's map in each frame."""
        if joint not in self.joints:
            raise InputError(unknown("heat map for", joint, self.joints))
        return [np.ascontiguousarray(frame[self.joints.index(joint)], np.float32) for frame in self.values]

    @cached_property
    def _inverses(self) -> np.ndarray:
        return np.array([cv2.invertAffineTransform(transform) for transform in self.transforms])


@feature
def heat_maps(
    values: ArrayLike, joints: Sequence[Name], box: ArrayLike | None = None, transform: ArrayLike | None = None
) -> HeatMaps:
    """A network's output (frames, joints, rows, columns), on any scale on which higher is better.

    Say where the cells lie, once or for each frame. Either they tile a `box` (left, top, width, height), which stands
    for `picture[top : top + height, left : left + width]`; or a `transform` (2, 3) takes (column, row, 1) to the pixel
    at that cell's centre.
    """
    try:
        maps, names = np.asarray(values), tuple(joints)
    except ValueError:
        raise InputError("The heat maps of all frames and joints must be of one size. Resize or pad them.") from None
    if maps.ndim != 4 or maps.shape[1] != len(names) or min(maps.shape[2:]) < 2 or not len(maps):
        raise InputError(
            f"Heat maps for {len(names)} joints are shaped (frames, {len(names)}, rows, columns), with at least 2 x 2 "
            f"cells, and these are {maps.shape}. If the joints come last, use np.moveaxis(maps, -1, 1)."
        )
    if len(set(names)) != len(names):
        raise InputError(f"Each heat map needs a name of its own, and these repeat: {names}.")
    if maps.dtype.kind not in "biuf" or not np.isfinite([maps.min(), maps.max()]).all():
        raise InputError("Heat maps must be finite numbers. Before a logarithm, add a small floor such as 1e-4.")
    if (box is None) == (transform is None):
        raise InputError("Say where the heat maps lie: give either box=(left, top, width, height) or a transform.")
    if box is not None:
        corners, sides = np.split(_each_frame(box, "box", len(maps), (4,)), 2, axis=1)
        if (sides <= 0).any():
            raise InputError("A heat map's box is (left, top, width, height), with a width and a height over 0.")
        steps = sides / maps.shape[:1:-1]
        transform = np.dstack([steps[..., None] * np.eye(2), corners + (steps - 1) / 2])
    transforms = _each_frame(transform, "transform", len(maps), (2, 3))
    if not np.linalg.det(transforms[..., :2]).all():
        raise InputError("The heat maps' transform puts all cells on one line. It maps (column, row, 1) to (x, y).")
    return HeatMaps(maps, names, transforms)


@feature
def heat(maps: HeatMaps, points: States | np.ndarray, joint: Name) -> np.ndarray:
    """(frames, states): the joint's map at each point, interpolated. Off the map it is the map's least value."""
    xy = points["xy"] if isinstance(points, States) else np.asarray(points)
    planes = checked_maps(maps).of(joint)
    if xy.ndim != 3 or xy.shape[2] != 2 or len(xy) not in (1, len(planes)):
        raise InputError(f"These heat maps take points shaped ({len(planes)} frames, states, 2), not {xy.shape}.")
    values = np.empty((len(planes), xy.shape[1]), np.float32)
    for own, plane, cells in zip(values, planes, maps.to_cells(xy), strict=True):
        read_plane(plane, cells, own)
    return values


@term
def heat_between(maps: Expr, a: Variable, b: Variable) -> Expr:
    """The limb's map, named `(a.name, b.name)`, in the cell that lies midway between a and b."""
    return _between(per_frame(_stacked(maps, (a.name, b.name))), _cells(maps, a), _cells(maps, b))


@feature
def heat_peaks(maps: HeatMaps, joint: str, count: int = 10) -> States:
    """A domain with columns `xy` and `score`: the `count` highest local maxima of the joint's map, the best first.

    Each is placed between cells, exactly so for a Gaussian or its logarithm. If a map has too few, its highest other
    cells follow.
    """
    cells, scores = zip(*(find_peaks(plane, count) for plane in _planes(maps, joint, count)), strict=True)
    return States(xy=maps.to_pixels(np.array(cells)), score=np.array(scores))


@feature
def heat_cells(maps: HeatMaps, joint: str, count: int = 64) -> States:
    """A domain with columns `xy` and `score`: the `count` highest cells, in no order. It suits marginals and means."""
    planes = _planes(maps, joint, count)
    best = [np.argpartition(plane.ravel(), -count)[-count:] for plane in planes]
    cells = [np.stack(np.divmod(at, plane.shape[1])[::-1], axis=1) for plane, at in zip(planes, best, strict=True)]
    return States(xy=maps.to_pixels(np.array(cells)), score=np.array(list(map(np.take, planes, best))))


@feature
def with_peaks(candidates: States, maps: HeatMaps, joint: str, count: int = 3) -> States:
    """A domain: the places of some candidates, then the highest peaks of the joint's map."""
    peaks = heat_peaks(maps, joint, count).xy
    own = np.broadcast_to(candidates.xy, (len(peaks), *candidates.xy.shape[1:]))
    return States(xy=np.concatenate([own, peaks], axis=1))


@feature
def _stacked(maps: HeatMaps, name: Name) -> np.ndarray:
    planes = checked_maps(maps).of(name)
    rows, columns = np.max([plane.shape for plane in planes], axis=0)
    padded = (cv2.copyMakeBorder(p, 0, rows - len(p), 0, columns - p.shape[1], cv2.BORDER_REPLICATE) for p in planes)
    return np.stack(list(padded))


@feature
def _cells(maps: HeatMaps, points: States) -> np.ndarray:
    return checked_maps(maps).to_cells(points["xy"])


@kernel
def _between(plane: np.ndarray, a: Point, b: Point) -> float:
    row, column = pixel_between(plane, a, b, 0.5)
    return plane[row, column]


def _planes(maps: HeatMaps, joint: str, count: int) -> list[np.ndarray]:
    planes = checked_maps(maps).of(joint)
    if not (isinstance(count, int | np.integer) and 1 <= count <= min(plane.size for plane in planes)):
        raise ModelError(f"The number of candidates is a whole number from 1 to a heat map's cells, not {count!r}.")
    return planes


def _apply(transforms: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points @ transforms[..., :2].swapaxes(1, 2) + transforms[:, None, :, 2]).astype(np.float32, order="C")


def _each_frame(given: ArrayLike | None, name: str, frames: int, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(given, float)
    if array.shape not in (shape, (frames, *shape)) or not np.isfinite(array).all():
        raise InputError(
            f"The heat maps' {name} is finite numbers shaped {shape}, or {(frames, *shape)} with one for each frame. "
            f"This one is shaped {array.shape}."
        )
    return np.broadcast_to(array, (frames, *shape)).copy()


def checked_maps(maps: HeatMaps) -> HeatMaps:
    if not isinstance(maps, HeatMaps):
        raise InputError("An array alone does not say where its cells lie. Wrap it: ft.heat_maps(array, joints, box).")
    return maps
