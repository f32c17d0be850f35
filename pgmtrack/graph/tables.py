"""Many small tables in flat arrays, so that compiled code can walk them all without returning to Python."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Tables:
    """Table f spans `variables[starts[f]:starts[f + 1]]`, and lies in C order from `values[offsets[f]]`.

    Tables may share values. A scope of one variable is a unary score, and an empty one a constant.
    """

    starts: np.ndarray  # (tables + 1,), int64
    variables: np.ndarray  # (sum of arities,), int64
    offsets: np.ndarray  # (tables,), int64
    values: np.ndarray  # float32 or float64

    def __len__(self) -> int:
        return len(self.offsets)

    @classmethod
    def stack(cls, groups: Sequence[tuple[np.ndarray, np.ndarray]], dtype: np.dtype) -> "Tables":
        """From groups of like factors: scopes (factors, arity) with tables (factors, ...), or (1, ...) for one shared."""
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
