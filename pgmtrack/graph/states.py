"""A variable's domain: a table of states with named columns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.arrays import as_array

PADDING = "is_padding"  # the column that marks the states with which shorter frames were filled up


def _padded(columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
    lists = {name: own for name, own in columns.items() if isinstance(own, list | tuple) and all(map(np.iterable, own))}
    lengths = {name: tuple(map(len, own)) for name, own in lists.items()}
    if all(len(set(own)) <= 1 for own in lengths.values()):
        return {name: as_array(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ModelError(f"The columns {', '.join(lists)} of States disagree on the number of states in some frame.")
    counts = np.array(next(iter(lengths.values())))[:, None]
    padding = np.arange(counts.max()) >= counts
    rows = (counts.cumsum(axis=0) - counts + np.where(padding, 0, np.arange(counts.max()))).clip(max=counts.sum() - 1)
    try:
        filled = {name: np.concatenate([as_array(f) for f in own if len(f)])[rows] for name, own in lists.items()}
    except ValueError as error:
        raise ModelError(f"The frames of a column of States may differ only in their first axis: {error}.") from None
    return {name: as_array(filled.get(name, column)) for name, column in columns.items()} | {PADDING: padding}


class States(Mapping[str, np.ndarray]):
    """A variable's candidates, such as `States(xy=points, score=confidence)`.

    Parameters
    ----------
    **columns
        Arrays shaped (frames, states, ...). A still is one frame, and so may be a column that never changes.
        If frames differ in their number of candidates, give a list with an array for each frame. Shorter frames are
        filled up with copies of a candidate, which the column `is_padding` marks and no solver chooses.
    """

    def __init__(self, **columns: ArrayLike) -> None:
        self._columns = _padded(columns)
        self._tensors = {name: own for name, own in columns.items() if hasattr(type(own), "detach")}  # for a Layer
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
