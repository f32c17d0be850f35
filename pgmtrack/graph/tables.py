"""Many small tables in flat arrays, so that compiled code can walk them all without returning to Python."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True, eq=False)
class Tables:
    """Table f spans `variables[starts[f]:starts[f + 1]]`, and lies in C order from `values[offsets[f]]`.

    Tables of one shape may share an offset. A scope of one variable is a unary score, and an empty one a constant.
    """

    starts: np.ndarray  # (tables + 1,), int64
    variables: np.ndarray  # (sum of arities,), int64
    offsets: np.ndarray  # (tables,), int64
    values: np.ndarray  # float32 or float64

    def __len__(self) -> int:
        return len(self.offsets)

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
        return starts, np.arange(starts[-1]) + (self.starts[tables] - starts[:-1]).repeat(arities)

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
    def stack(cls, groups: Sequence[tuple[np.ndarray, np.ndarray]], dtype: np.dtype) -> "Tables":
        """From groups of like factors: scopes (factors, arity) with tables (factors, ...), or (1, ...) if shared."""
        none = [np.empty(0, np.int64)]
        counts = [len(scopes) for scopes, _ in groups]
        arities = np.repeat(np.array([scopes.shape[1] for scopes, _ in groups], np.int64), counts)
        sizes = np.array([tables.size for _, tables in groups], np.int64)
        strides = np.array([tables[0].size if len(tables) > 1 else 0 for _, tables in groups], np.int64)
        rank = np.arange(len(arities)) - np.repeat(np.cumsum(counts, dtype=np.int64) - counts, counts).astype(np.int64)
        return cls(
            starts=np.concatenate([[0], np.cumsum(arities)]),
            variables=np.concatenate(none + [scopes.ravel() for scopes, _ in groups]),
            offsets=np.repeat(np.cumsum(sizes) - sizes, counts) + rank * np.repeat(strides, counts),
            values=np.concatenate([np.empty(0, dtype)] + [tables.ravel() for _, tables in groups], dtype=dtype),
        )
