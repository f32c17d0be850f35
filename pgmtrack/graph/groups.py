"""Like factors as one object, whose arrays have a batch axis. A term over a field becomes one of these."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from pgmtrack.jit.compiling import inner_jit, jit


@dataclass(frozen=True, eq=False)
class FactorGroup:
    """Factor f spans `scopes[f]`, and its table is `scales[f] * tables[uses[f]]`.

    `uses` and `scales` may have one entry for all factors. Where a table holds -inf, its scale is 1.
    """

    scopes: np.ndarray  # (factors, arity), int64
    tables: np.ndarray  # (distinct tables, *shape), contiguous
    uses: np.ndarray  # (factors or 1,), int64
    scales: np.ndarray = field(default_factory=lambda: np.ones(1))  # (factors or 1,), float64

    @classmethod
    def of(cls, scopes: np.ndarray, tables: np.ndarray) -> "FactorGroup":
        """The group with a table for each factor, or with one for all."""
        return cls(np.ascontiguousarray(scopes), np.ascontiguousarray(tables), np.arange(len(tables)))

    def __len__(self) -> int:
        return len(self.scopes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tables.shape[1:]

    @property
    def is_scaled(self) -> bool:
        return len(self.scales) != 1 or self.scales[0] != 1

    @property
    def stored_cells(self) -> int:
        """The size of `unscaled().tables`."""
        return len(self) * prod(self.shape) if len(self.scales) > 1 else self.tables.size

    def unscaled(self) -> "FactorGroup":
        """The same factors with the scales multiplied in, which may take a table for each."""
        if not self.is_scaled:
            return self
        if len(self.scales) == 1:
            return FactorGroup(self.scopes, self.tables * self.scales[0], self.uses)
        return FactorGroup.of(self.scopes, self.tables[self.uses] * self.scales.reshape(-1, *(1,) * len(self.shape)))

    def each_table(self) -> np.ndarray:
        """Every factor's table, (factors, *shape). Callers don't write to it."""
        plain = self.unscaled()
        is_ordered = len(plain.tables) == len(plain.uses) and (plain.uses[1:] > plain.uses[:-1]).all()
        return np.broadcast_to(plain.tables if is_ordered else plain.tables[plain.uses], (len(self), *self.shape))

    def take(self, factors: np.ndarray) -> "FactorGroup":
        """Some of the factors, by index or by a mask, on the same tables."""
        uses, scales = (each if len(each) == 1 else each[factors] for each in (self.uses, self.scales))
        return FactorGroup(self.scopes[factors], self.tables, uses, scales)

    def score(self, states: np.ndarray) -> float:
        """The sum of the factors under an assignment to all the graph's variables."""
        flat = self.tables.reshape(len(self.tables), prod(self.shape))
        return _score(self.scopes, (*self.shape, 1), flat, self.uses, self.scales, states)

    def add_to(self, scores: np.ndarray, starts: np.ndarray) -> None:
        """Add factors of one variable to the `scores` of all states, in which each variable's begin at `starts`."""
        _add(self.scopes, self.tables, self.uses, self.scales, scores, starts)


@inner_jit
def own(values: np.ndarray, factor: int) -> Any:
    """A factor's entry of `uses` or `scales`."""
    return values[np.uint64(factor) if len(values) > 1 else np.uint64(0)]


@jit
def _add(
    scopes: np.ndarray, tables: np.ndarray, uses: np.ndarray, scales: np.ndarray, scores: np.ndarray, starts: np.ndarray
) -> None:
    for factor in range(np.uint64(len(scopes))):
        at, use = np.uint64(starts[np.uint64(scopes[factor, 0])]), np.uint64(own(uses, factor))
        for state in range(np.uint64(tables.shape[1])):
            scores[at + state] += own(scales, factor) * tables[use, state]


@jit
def _score(
    scopes: np.ndarray,
    shape: tuple[int, ...],
    tables: np.ndarray,
    uses: np.ndarray,
    scales: np.ndarray,
    states: np.ndarray,
) -> float:
    """The `shape` has a 1 at its end, so that it is never empty. As a tuple, it has each arity's loop unrolled."""
    total = 0.0
    for start in range(0, len(scopes), 1024):  # in blocks, so that rounding does not grow with a million terms
        block = 0.0
        for factor in range(np.uint64(start), np.uint64(min(start + 1024, len(scopes)))):
            cell = 0
            for axis in range(len(shape) - 1):
                cell = cell * shape[axis] + states[np.uint64(scopes[factor, axis])]
            block += own(scales, factor) * tables[np.uint64(own(uses, factor)), np.uint64(cell)]
        total += block
    return total
