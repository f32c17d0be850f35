"""Differences pooled into cells and normalised in blocks of space and time (Park 2014, section 3.3.2)."""

from collections.abc import Sequence

import cv2
import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import ModelError
from pgmtrack.features.motion.pooling_kernels import cell_means
from pgmtrack.graph.grid import Pyramid

QUIET = 0.05 * 255  # is added to a block's norm, so that noise stays faint


@feature
def motion_pyramid(changes: np.ndarray, like: Pyramid, normalise: bool = True) -> Pyramid:
    """`ft.differences`, averaged over the cells of another pyramid, so that the two stack. Its padding holds 0."""
    integral, maps = _integral(changes), []
    for other, origin, step in zip(like.maps, like.origins, like.steps, strict=True):
        cells = np.empty((1, *other.shape[1:3], *changes.shape[2:]), np.float32)
        corner = origin - step / 2
        cell_means(integral, np.append(corner, corner + step * other.shape[2:0:-1]), _flat(cells)[0])
        maps.append(_flat(_normalised(cells) if normalise else cells))
    return Pyramid(tuple(maps), like.origins, like.steps)


@feature
def motion_windows(changes: np.ndarray, boxes: np.ndarray, size: Sequence[int], normalise: bool = True) -> np.ndarray:
    """The same over `size` (rows, columns) cells in each of the boxes (1, states, 4): (1, states, *size, channels)."""
    integral, cells = _integral(changes), np.empty((boxes.shape[1], *size, *changes.shape[2:]), np.float32)
    for box, out in zip(boxes[0].astype(float), _flat(cells), strict=True):
        cell_means(integral, box, out)
    return _flat(_normalised(cells) if normalise else cells)[None]


@feature
def stacked(*pyramids: Pyramid) -> Pyramid:
    """Pyramids with the same cells, as one that has the channels of all."""
    first = pyramids[0]
    if any(not np.array_equal(p.steps, first.steps) or not np.array_equal(p.origins, first.origins) for p in pyramids):
        raise ModelError("Only pyramids with the same cells stack. Make one like the other, as ft.motion_pyramid does.")
    maps = (np.concatenate(level, axis=-1) for level in zip(*(pyramid.maps for pyramid in pyramids), strict=True))
    return Pyramid(tuple(maps), first.origins, first.steps)


def _integral(changes: np.ndarray) -> np.ndarray:
    height, width = changes.shape[:2]
    planes = changes.reshape(height, width, -1)
    return np.dstack([cv2.integral(planes[..., c], sdepth=cv2.CV_64F) for c in range(planes.shape[2])])


def _flat(cells: np.ndarray) -> np.ndarray:
    return cells.reshape(*cells.shape[:3], cells.shape[3] * cells.shape[4])


def _normalised(cells: np.ndarray) -> np.ndarray:
    """Cells (n, rows, columns, differences, values), each over the L1 norm of each of the 8 blocks that hold it.

    A block is 2 x 2 cells of 2 successive differences. At an edge, of space or of time, the last cell is repeated.
    The result is half the sum of the 8, which puts it on the scale of HOG.
    """
    norms = np.pad(np.abs(cells).sum(axis=-1), ((0, 0), (1, 1), (1, 1), (1, 1)), mode="edge")
    return cells * (_block_sums(1 / (_block_sums(norms) + np.float32(QUIET))) / 2)[..., None]


def _block_sums(values: np.ndarray) -> np.ndarray:
    values = values[:, :, :, 1:] + values[:, :, :, :-1]
    values = values[:, 1:] + values[:, :-1]
    return values[:, :, 1:] + values[:, :, :-1]
