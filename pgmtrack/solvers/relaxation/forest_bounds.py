"""Upper bounds on every state and pair, from a spanning forest. The cost is two messages per factor.

A factor that would close a cycle is replaced by its maximum for each state of its first variable. The max-marginals
of what is left bound those of the graph.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pgmtrack.graph.dense import Dense, block
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.summed import add_up
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import TreeMessages, message_steps, span


class Relaxation:
    """`bound` is a score that nothing beats, and `ceilings` has one for the assignments through each state."""

    def __init__(self, graph: FactorGraph, budget: Budget) -> None:
        forest, variables = span(graph), graph.variables
        self._projections = {}
        for clique in forest.left_out(graph).tolist():
            factor = add_up([graph.factor(member) for member in forest.members(clique)])
            zeros = [np.zeros(size, graph.dtype) for size in factor.shape]
            self._projections[clique] = Dense(factor.scope[:1], factor.message(0, zeros))
        self._relaxed = replace(graph, factors=(*graph.factors, *self._projections.values()))
        self._messages = TreeMessages(self._relaxed, forest, two_way=True)
        self.bound = np.float64(self._messages.total())
        feasible = self.bound > -np.inf
        self.ceilings = self.bound + self._messages.marginals() if feasible else np.full(variables.starts[-1], -np.inf)
        budget.spend(2 * message_steps(graph))

    def entry_ceilings(self, clique: int, states: Sequence[np.ndarray]) -> np.ndarray:
        """Bounds for a block of a clique that has nothing nested. The block must hold each variable's best states."""
        factor, mesh = self._relaxed.factor(clique), np.ix_(*states)
        entries = block(factor, states)
        if clique in self._projections:
            own = [self.ceilings[self._relaxed.variables.span(v)][at] for v, at in zip(factor.scope, mesh, strict=True)]
            return reduce(np.minimum, own) - self._projections[clique].values[mesh[0]] + entries
        entries += sum(self._messages.incoming(clique, factor.scope, mesh))
        return entries + (self.bound - entries.max())
