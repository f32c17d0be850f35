"""A variable's domain: a table of states with named columns."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import ModelError, unknown


class States(Mapping[str, np.ndarray]):
    """Columns shaped (frames, states, ...), such as `States(xy=points, score=confidence)`.

    A still is one frame. A column that is the same in every frame may have one frame only.
    """

    def __init__(self, **columns: ArrayLike) -> None:
        self._columns = {name: np.asarray(column) for name, column in columns.items()}
        shapes = {name: column.shape for name, column in self._columns.items()}
        if any(len(shape) < 2 for shape in shapes.values()) or len({shape[1] for shape in shapes.values()}) != 1:
            raise ModelError(f"States needs columns shaped (frames, states, ...), with equally many states: {shapes}.")
        self.frames = max(shape[0] for shape in shapes.values())
        self.count = next(iter(shapes.values()))[1]
        if any(shape[0] not in (1, self.frames) for shape in shapes.values()):
            raise ModelError(f"The columns of States have different numbers of frames: {shapes}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name]

    def __getattr__(self, name: str) -> np.ndarray:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self:
            raise AttributeError(unknown("column", name, self))
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"States({self.frames} frames x {self.count} states: {', '.join(self)})"

    def take(self, name: str, states: np.ndarray) -> np.ndarray:
        """One column at the states (frames or 1, n), shaped (frames, n, ...)."""
        column = self[name]
        return column[np.arange(len(column))[:, None], states]
