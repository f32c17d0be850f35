"""A large table as a factor, without a copy. A message reads it once, on several threads if it is large enough."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.kernels.max_plus import max_message
from pgmtrack.graph.kernels.sum_product import log_sum_message
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.jit.threads import in_chunks

_BLOCK_CELLS = 2**17  # a table that is copied or read twice is taken in blocks of this size, which stay in the cache
_KERNELS = {MAX: max_message, SUM: log_sum_message}


class Dense(Factor):
    """`values`, float32 or float64, has one axis for each variable of `scope`."""

    semirings = (MAX, SUM)

    def __init__(self, scope: Sequence[int], values: np.ndarray) -> None:
        self._scope, self.values = tuple(scope), values

    @property
    def scope(self) -> tuple[int, ...]:
        return self._scope

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def kind(self) -> str:
        return "dense"

    @property
    def cost(self) -> float:
        return self.values.size

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return self.values[tuple(states)]

    def table(self) -> np.ndarray:
        return self.values

    def bound(self) -> float:
        return float(self.values.max(initial=-np.inf))

    def times(self, power: float) -> "Dense":
        return Dense(self.scope, np.multiply(self.values, power, dtype=np.float64))

    def message(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring = MAX) -> np.ndarray:
        if self.values.flags.f_contiguous and not self.values.flags.c_contiguous:
            return Dense(self.scope[::-1], self.values.T).message(len(self.scope) - 1 - axis, incoming[::-1], semiring)
        dtype, states = semiring.precision(self.dtype), self.shape[axis]
        before, after = _joint(incoming[:axis], dtype), _joint(incoming[axis + 1 :], dtype)

        def of_rows(start: int, stop: int) -> np.ndarray:
            rows = np.ascontiguousarray(self.values[start:stop], dtype).ravel()
            each = len(before) // len(self.values)
            scores, count = (before, stop - start) if axis == 0 else (before[start * each : stop * each], states)
            out = np.empty(count, dtype)
            _KERNELS[semiring](rows, scores, after, np.empty(len(scores) * count * (len(after) > 1), dtype), out)
            return out

        def of_blocks(start: int, stop: int) -> list[np.ndarray]:
            if self.values.flags.c_contiguous and semiring is MAX:
                return [of_rows(start, stop)]
            rows = max(1, _BLOCK_CELLS // self.values[0].size)
            return [of_rows(first, min(first + rows, stop)) for first in range(start, stop, rows)]

        parts = list(chain.from_iterable(in_chunks(of_blocks, len(self.values), self.values.size)))
        return np.concatenate(parts) if axis == 0 else reduce(semiring.add, parts)


def _joint(vectors: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    joint = reduce(np.add.outer, vectors) if len(vectors) else np.zeros(1)
    return np.ascontiguousarray(joint, dtype).ravel()


def block(factor: Factor, states: Sequence[np.ndarray]) -> np.ndarray:
    """A new array of the factor's entries at every combination of these states."""
    if not isinstance(factor, Dense):
        return factor.entries(np.ix_(*states))
    values = factor.values
    for axis, chosen in enumerate(states):  # several times quicker than indexing all axes at once
        values = values.take(chosen, axis)
    return values
