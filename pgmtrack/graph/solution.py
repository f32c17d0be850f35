"""What a solver returns: an assignment, and how good it is."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.variables import ByVariable


@dataclass(frozen=True, eq=False)
class Solution:
    """An assignment with its `score`, and a `bound` that none beats. `optimal` says that they provably meet."""

    graph: FactorGraph = field(repr=False)
    states: np.ndarray  # (variables,), int64
    score: float
    bound: float
    optimal: bool
    alternative: int = 0  # which model of a `one_of` won

    @property
    def assignment(self) -> ByVariable:
        """Each variable's state index."""
        return ByVariable(self.graph.variables, self._states_of)

    def _states_of(self, index: int | np.ndarray) -> int | np.ndarray:
        return int(self.states[index]) if isinstance(index, int) else self.states[index]

    def __getitem__(self, key: Hashable) -> Any:
        """A model variable's chosen columns, as in `solution[wrist].xy`; for bare tables, the state index."""
        source = self.graph.source
        return self.assignment[key] if source is None else source.columns(key, self.states)
