"""A penalty on the difference between two variables' states that levels off: Potts, truncated linear and the like.

A message takes time in proportion to the states times the differences that the penalty tells apart, or to the states
alone if it grows in a straight line. No table is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.kernels.differences import GENERAL, max_message, width_of
from pgmtrack.graph.messages import message_from_entries
from pgmtrack.graph.semiring import MAX, SUM, Semiring

_CELLS_PER_SHIFT, _CELLS_PER_LINE = 2, 30  # the time for each state, in cells of a dense product
_DEEPEST = 600  # exp(-x) is still a normal float64, with room for its sums


@dataclass(frozen=True, eq=False)
class Truncated(Factor):
    """`row[abs(a - b)]`, for a finite row that never rises."""

    variables: tuple[int, int]
    row: np.ndarray  # (states,), in the graph's precision
    width: int  # as `width_of` gives it

    semirings: ClassVar[tuple[Semiring, ...]] = (MAX, SUM)

    @classmethod
    def of(cls, variables: tuple[int, int], row: np.ndarray) -> "Truncated | None":
        """The factor with this first row, if that makes its messages quicker than a table's."""
        width = width_of(row.astype(np.float64))
        return None if width == GENERAL or 2 * _CELLS_PER_SHIFT * width > len(row) else cls(variables, row, width)

    @property
    def scope(self) -> tuple[int, ...]:
        return self.variables

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.row), len(self.row)

    @property
    def dtype(self) -> np.dtype:
        return self.row.dtype

    @property
    def kind(self) -> str:
        return "Potts" if self.width == 1 else "truncated"

    @property
    def cost(self) -> float:
        return len(self.row) * (_CELLS_PER_SHIFT * self.width if self.width > 0 else _CELLS_PER_LINE)

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return self.row[np.abs(np.subtract(*states, dtype=np.int64))]

    def bound(self) -> float:
        return float(self.row[0])

    def times(self, power: float) -> "Truncated":
        return replace(self, row=self.row * self.dtype.type(power))

    def message(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring = MAX) -> np.ndarray:
        scores, row = np.asarray(incoming[1 - axis], np.float64), self.row.astype(np.float64)
        if (top := scores.max()) == -np.inf:
            return np.full(len(row), top, semiring.precision(self.dtype))
        if semiring is MAX:
            return (max_message(row, self.width, scores, top) + (top + row[0])).astype(self.dtype, copy=False)
        if row[0] - row[-1] > _DEEPEST:
            return message_from_entries(self, axis, incoming, SUM)
        weights, floor = np.exp(scores - top), np.exp(row[-1] - row[0])
        above = np.exp(row[: abs(self.width)] - row[0]) - floor
        near = np.convolve(weights, np.append(above[:0:-1], above))[len(above) - 1 :][: len(row)]
        return np.log(near + floor * weights.sum()) + (top + row[0])
