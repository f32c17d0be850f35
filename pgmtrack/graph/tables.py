"""Many small tables in flat arrays, so that compiled code can walk them all without returning to Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from pgmtrack.errors import SolverError
from pgmtrack.graph.groups import FactorGroup

_MOST_WRITTEN_BYTES = 4e9


@dataclass(frozen=True, eq=False)
class Tables:
    """Table f spans `variables[starts[f]:starts[f + 1]]`, and lies in C order from `values[offsets[f]]`.

    Tables of one shape may share an offset. A scope of one variable is a unary score, and an empty one a constant.
    Tables that were added as `groups` come last, and the flat arrays are then written only when one is first read.
    """

    starts: np.ndarray  # (tables + 1,), int64
    variables: np.ndarray  # (sum of arities,), int64
    offsets: np.ndarray  # (tables,), int64
    values: np.ndarray  # float32 or float64

    groups: ClassVar[tuple[FactorGroup, ...]] = ()

    def __len__(self) -> int:
        return len(self.ungrouped.offsets) + sum(map(len, self.groups)) if self.groups else len(self.offsets)

    @property
    def ungrouped(self) -> "Tables":
        """The tables that are in none of the `groups`."""
        return vars(self).get("_ungrouped", self)

    @property
    def dtype(self) -> np.dtype:
        return self.ungrouped.values.dtype

    def with_groups(self, groups: Sequence[FactorGroup]) -> "Tables":
        """These tables and then the groups', without a copy."""
        if not (groups := [group for group in groups if len(group)]):
            return self
        tables = object.__new__(Tables)
        vars(tables).update(_ungrouped=self.ungrouped, groups=(*self.groups, *groups))
        return tables

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if self.groups and name in ("starts", "variables", "offsets", "values"):
                vars(self).update(vars(self._written()))
            return object.__getattribute__(self, name)

    @property
    def stored_bytes(self) -> int:
        """The size of `values`, which is known before they are written."""
        return self.ungrouped.values.nbytes + self.dtype.itemsize * sum(group.stored_cells for group in self.groups)

    def _written(self) -> "Tables":
        if self.stored_bytes - self.ungrouped.values.nbytes > _MOST_WRITTEN_BYTES:
            raise SolverError(
                f"This needs a table for each factor of the graph's fields, {self.stored_bytes / 1e9:.3g} GB in all. "
                'Use solver="expansion" or "cut", which need none, or a smaller field.'
            )
        parts = [self.ungrouped]
        for group in (group.unscaled() for group in self.groups):
            starts = np.arange(len(group) + 1) * len(group.shape)
            offsets = np.broadcast_to(group.uses * prod(group.shape), len(group))
            parts.append(Tables(starts, group.scopes.ravel(), offsets, group.tables.ravel()))
        return Tables.join(parts, self.dtype)

    @property
    def arities(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The table that each entry of `variables` belongs to."""
        return np.arange(len(self)).repeat(self.arities)

    def slots(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `starts` that these tables would have alone, and their positions in `variables`."""
        arities = self.starts[tables + 1] - self.starts[tables]
        starts = np.concatenate([[0], arities.cumsum()])
        return starts, ranges(self.starts[tables], arities)

    def strides(self, sizes: np.ndarray) -> np.ndarray:
        """For each entry of `variables`, how far apart its states lie in its table. `sizes` is for all variables."""
        strides, arities = np.ones(len(self.variables), np.int64), self.arities
        for later in range(1, arities.max(initial=0)):
            slots = self.starts[1:][arities > later] - later
            strides[slots - 1] = strides[slots] * sizes[self.variables[slots]]
        return strides

    def take(self, tables: np.ndarray) -> "Tables":
        """Some of the tables, on the same values."""
        starts, slots = self.slots(tables)
        return Tables(starts, self.variables[slots], self.offsets[tables], self.values)

    @classmethod
    def join(cls, parts: Sequence["Tables"], dtype: DTypeLike) -> "Tables":
        """The tables of all parts, in order."""
        shifts = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
        return cls(
            starts=np.concatenate([[0], *(part.arities for part in parts)]).cumsum(),
            variables=np.concatenate([part.variables for part in parts]),
            offsets=np.concatenate([part.offsets + shift for part, shift in zip(parts, shifts, strict=True)]),
            values=np.concatenate([part.values for part in parts], dtype=dtype),
        )

    @classmethod
    def blank(cls, groups: Sequence[tuple[np.ndarray, tuple[int, ...]]], dtype: np.dtype) -> "Tables":
        """Room for groups of like factors, one after the other, for the caller to fill.

        A group is its scopes (factors, arity) and the shape of its tables: (factors, ...), or (1, ...) if shared.
        """
        counts = np.array([len(scopes) for scopes, _ in groups], np.int64)
        arities = np.array([scopes.shape[1] for scopes, _ in groups], np.int64).repeat(counts)
        sizes = np.array([prod(shape) for _, shape in groups], np.int64)
        strides = np.array([prod(shape[1:]) * (shape[0] > 1) for _, shape in groups], np.int64)
        rank = np.arange(len(arities)) - (counts.cumsum() - counts).repeat(counts)
        return cls(
            starts=np.concatenate([[0], arities.cumsum()]),
            variables=np.concatenate([np.empty(0, np.int64), *(scopes.ravel() for scopes, _ in groups)]),
            offsets=(sizes.cumsum() - sizes).repeat(counts) + rank * strides.repeat(counts),
            values=np.empty(sizes.sum(), dtype),
        )


def ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, one after another."""
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
