"""What a solver returns: an assignment, and how good it is."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.variables import ByVariable


@dataclass(frozen=True, eq=False)
class Solution:
    """An assignment, and how good it is. `solution[variable]` gives a model variable's chosen columns.

    Attributes
    ----------
    graph
        The graph that was solved; of a `one_of`, the one that won.
    states
        Each variable's state index, in the graph's order. `assignment` has the same by name.
    score
        The assignment's score, summed afresh in float64.
    bound
        A score that no assignment beats.
    optimal
        Whether the two provably meet, to within `1e-9 + 1e-12 * abs(score)`.
    alternative
        The index of the model of a `one_of` that won.
    """

    graph: FactorGraph = field(repr=False)
    states: np.ndarray  # (variables,), int64
    score: float
    bound: float
    optimal: bool
    alternative: int = 0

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
