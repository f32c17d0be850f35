"""Feature pyramids, and the domain of all the places where a window fits on one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pgmtrack.graph.arrays import as_array
from pgmtrack.graph.kernels.correlation import correlate
from pgmtrack.graph.states import States

_COLUMNS = ("xy", "box", "level", "row", "column")


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Feature maps at several scales. Cell (row, column) of a level is centred at `origin + step * (column, row)`."""

    maps: tuple[np.ndarray, ...]  # each (frames, rows, columns, channels)
    origins: np.ndarray  # (levels, 2), pixels as x, y
    steps: np.ndarray  # (levels, 2), pixels per cell

    def __post_init__(self) -> None:
        vars(self)["_tensors"] = [level for level in self.maps if hasattr(type(level), "detach")]  # for a Layer
        vars(self).update(
            maps=tuple(map(as_array, self.maps)), origins=as_array(self.origins), steps=as_array(self.steps)
        )


class Grid(States):
    """A state for each place of a window of `size` (rows, columns), ordered by level, row and column.

    `xy` is the window's centre and `box` its left, top, right and bottom edge, in pixels; `row` and `column` are its
    first cell. Columns are computed on demand, since most models never read them in full.
    """

    def __init__(self, pyramid: Pyramid, size: tuple[int, int]) -> None:
        self.pyramid, self.size, self._columns = pyramid, size, {}
        cells = np.array([level.shape[1:3] for level in pyramid.maps], np.int64).reshape(-1, 2)
        self.shapes = np.maximum(cells - size + 1, 0)  # (levels, 2), rows and columns of places
        self.starts = np.concatenate([[0], np.cumsum(self.shapes.prod(axis=1))])  # each level's first state
        self.origins = pyramid.origins + pyramid.steps * (np.array(size[::-1]) - 1) / 2  # centres of the first places
        self.frames = len(pyramid.maps[0]) if pyramid.maps else 1
        self.count = int(self.starts[-1])

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        if name not in self._columns:
            levels = [self._of_level(name, level) for level in np.flatnonzero(self.shapes.all(axis=1)).tolist()]
            self._columns[name] = np.concatenate([self.take(name, np.empty(0, int)), *levels])[None]
        return self._columns[name]

    def _of_level(self, name: str, level: int) -> np.ndarray:
        """A column on one level, by broadcasting: far faster than locating every state."""
        rows, columns = self.shapes[level]
        values = self._at(name, np.array(level), np.arange(rows)[:, None], np.arange(columns))
        return values.reshape(rows * columns, *values.shape[2:])

    def __len__(self) -> int:
        return len(_COLUMNS)

    def __iter__(self) -> Iterator[str]:
        return iter(_COLUMNS)

    def __contains__(self, name: object) -> bool:
        return name in _COLUMNS

    def locate(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The level, row and column of states."""
        level = np.searchsorted(self.starts, states, side="right") - 1
        row, column = np.divmod(states - self.starts[level], self.shapes[level, 1])
        return level, row, column

    def take(self, name: str, states: np.ndarray) -> np.ndarray:
        return self._at(name, *self.locate(states))

    def _at(self, name: str, level: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        if name not in ("xy", "box"):
            return np.broadcast_arrays(level, row, column)[("level", "row", "column").index(name)]
        step = self.pyramid.steps[level]
        x, y = (self.origins[level, axis] + step[..., axis] * at for axis, at in enumerate((column, row)))
        half_x, half_y = step[..., 0] * self.size[1] / 2, step[..., 1] * self.size[0] / 2
        entries = (x, y) if name == "xy" else (x - half_x, y - half_y, x + half_x, y + half_y)
        return np.stack(np.broadcast_arrays(*entries), axis=-1)

    def all_patches(self) -> np.ndarray:
        """The windows at every place, shaped (frames, places, rows, columns, channels)."""
        levels = [
            level[:, :, :, None, None]
            if self.size == (1, 1)
            else np.moveaxis(sliding_window_view(level, self.size, axis=(1, 2)), 3, -1)
            for level, shape in zip(self.pyramid.maps, self.shapes, strict=True)
            if shape.all()
        ]
        flat = [windows.reshape(self.frames, -1, *windows.shape[3:]) for windows in levels]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=1)

    def patches(self, states: np.ndarray) -> np.ndarray:
        """The windows at the states (frames or 1, n), shaped (frames, n, rows, columns, channels)."""
        states = np.broadcast_to(states, (self.frames, states.shape[1]))
        first = self.pyramid.maps[0]
        patches = np.empty((*states.shape, *self.size, first.shape[-1]), first.dtype)
        level, row, column = self.locate(states)
        for index in np.unique(level):
            at = np.nonzero(level == index)
            rows = row[at][:, None, None] + np.arange(self.size[0])[:, None]
            columns = column[at][:, None, None] + np.arange(self.size[1])
            patches[at] = self.pyramid.maps[index][at[0][:, None, None], rows, columns]
        return patches

    def responses(self, templates: np.ndarray) -> np.ndarray:
        """Templates (n, rows, columns, channels) times the window at every place, shaped (n, frames, places).

        Applying many templates in one call costs far less than one by one. The precision is that of the maps.
        """
        return correlate(self.pyramid.maps, templates)
