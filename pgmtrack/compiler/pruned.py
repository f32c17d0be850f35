"""A table plus a costly term on the same pair of variables, which is computed only where it can matter.

Each target state first tries the source that the table favours. Only sources that could beat that one, if the costly
term reached its bound, are tried after it. The result is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.kernels.pruning import favourites, raise_to, survivors


@dataclass(frozen=True, eq=False)
class Pruned(Factor):
    cheap: np.ndarray
    costly: Factor

    @property
    def scope(self) -> tuple[int, ...]:
        return self.costly.scope

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cheap.shape

    @property
    def dtype(self) -> np.dtype:
        return self.cheap.dtype

    @property
    def kind(self) -> str:
        return "pruned"

    @property
    def cost(self) -> float:
        return 10.0 * self.cheap.size

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return self.cheap[tuple(states)] + self.costly.entries(states)

    def table(self) -> np.ndarray:
        return self.cheap + self.costly.table()

    def bound(self) -> float:
        return float(self.cheap.max()) + self.costly.bound()

    def _best(self, axis: int, targets: np.ndarray, incoming: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each target state, the best score and the source state that gives it."""
        table = np.ascontiguousarray(self.cheap.T) if axis else self.cheap
        scores = np.array(incoming[1 - axis], self.dtype)

        def costly(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            return self.costly.entries((other, own) if axis else (own, other))

        sources, best = favourites(table, scores, targets)
        best += costly(targets, sources)
        rows, rivals, partial = survivors(table, scores, targets, sources, best - self.dtype.type(self.costly.bound()))
        raise_to(best, sources, rows, rivals, partial + costly(targets[rows], rivals))
        return best, sources

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        return self._best(axis, np.arange(self.shape[axis]), incoming)[0]

    def argmax(self, axis: int, state: int, incoming: Sequence[np.ndarray]) -> tuple[int, ...]:
        source = int(self._best(axis, np.array([state]), incoming)[1][0])
        return (source, state) if axis else (state, source)
