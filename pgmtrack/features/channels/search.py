"""The windows of a pyramid that survive a soft cascade of trees, and what a pyramid holds at given boxes."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import ModelError
from pgmtrack.features.channels.framing import WINDOW
from pgmtrack.features.channels.tree_kernels import sum_trees
from pgmtrack.features.channels.trees import Trees, node_tests
from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.graph.states import States
from pgmtrack.jit.threads import in_chunks

CELLS_PER_WINDOW = 500  # the trees that a usual window survives take about as long as this many cells of a product


@feature
def cascade(pyramid: Pyramid, trees: Trees, size: Sequence[int] = WINDOW, stride: int = 2, most: int = 3000) -> States:
    """A domain: the windows of `size` (rows, columns), `stride` cells apart, whose sum never falls under a floor.

    Its columns are `score`, `xy` and `box`, the whole window's. The states are the `most` best, the best first.
    """
    grid = Grid(pyramid, (size[0], size[1]))
    if grid.frames != 1 or stride < 1:
        raise ModelError(f"A cascade searches 1 frame with a stride of 1 or more, not {grid.frames} with {stride}.")
    found = [_survivors(grid, level, trees, stride) for level in np.flatnonzero(grid.shapes.all(axis=1)).tolist()]
    states, scores = map(np.concatenate, zip((np.empty(0, int), np.empty(0, np.float32)), *found, strict=True))
    best = np.argsort(-scores, kind="stable")[None, :most]
    return States(score=scores[best], xy=grid.take("xy", states[best]), box=grid.take("box", states[best]))


def _survivors(grid: Grid, level: int, trees: Trees, stride: int) -> tuple[np.ndarray, np.ndarray]:
    cells = np.ascontiguousarray(grid.pyramid.maps[level][0], np.float32)
    _, width, channels = cells.shape
    rows, columns = (np.arange(0, places, stride) for places in grid.shapes[level])
    starts = ((rows[:, None] * width + columns) * channels).ravel()
    strides = width * channels, channels, 1
    tests = *node_tests(trees, (*grid.size, channels), strides), trees.floors.astype(np.float32)
    parts = in_chunks(
        lambda a, b: sum_trees(cells.ravel(), starts[a:b], *tests), len(starts), CELLS_PER_WINDOW * len(starts)
    )
    scores = np.concatenate(parts)
    (alive,) = np.nonzero(scores > -np.inf)
    row, column = np.divmod(starts[alive] // channels, width)
    return grid.starts[level] + row * grid.shapes[level, 1] + column, scores[alive]


@feature
def nearest_windows(pyramid: Pyramid, boxes: np.ndarray, size: Sequence[int] = WINDOW) -> np.ndarray:
    """For each of the boxes (frames, states, 4), the window of `size` cells that is nearest in height and in centre.

    The result is shaped (frames, states, rows, columns, channels).
    """
    grid = Grid(pyramid, (size[0], size[1]))
    if not boxes.size:
        return np.empty((*boxes.shape[:2], *size, pyramid.maps[0].shape[-1] if pyramid.maps else 0), np.float32)
    if not grid.count:
        raise ModelError(f"No level of the pyramid has room for a window of {tuple(size)} cells. Raise its zoom.")
    (usable,) = np.nonzero(grid.shapes.all(axis=1))
    steps = (boxes[..., 3] - boxes[..., 1])[..., None] / size[0]
    level = usable[np.abs(np.log(steps / pyramid.steps[usable, 1])).argmin(axis=-1)]
    place = ((boxes[..., :2] + boxes[..., 2:]) / 2 - grid.origins[level]) / pyramid.steps[level]
    column, row = np.moveaxis(place.round().clip(0, grid.shapes[level][..., ::-1] - 1).astype(int), -1, 0)
    return grid.patches(grid.starts[level] + row * grid.shapes[level, 1] + column)
