"""Costly factors, replaced by tables that hold their bound until an entry has been evaluated."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor, is_costly
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.summed import Summed
from pgmtrack.solvers.budget import SLICE_STEPS, Budget
from pgmtrack.solvers.elimination.forest import span
from pgmtrack.solvers.relaxation.forest_bounds import Relaxation
from pgmtrack.solvers.rewrites.packing import require_memory


def has_costly(graph: FactorGraph) -> bool:
    return any(map(is_costly, graph.factors))


class Ceiling:
    """A clique and its nested factors, some of them costly, as one table that is never below their sum."""

    def __init__(self, parts: Sequence[Factor]) -> None:
        self.exact = Summed(parts)
        ceiling = sum(part.bound() for part in parts if is_costly(part))
        ceilings = Dense(self.exact.scope, np.broadcast_to(self.exact.dtype.type(ceiling), self.exact.shape))
        self.table = Dense(ceilings.scope, Summed([ceilings, *(part for part in parts if not is_costly(part))]).table())
        self.known = np.zeros(self.exact.shape, bool)

    def evaluate(self, entries: Sequence[np.ndarray], budget: Budget) -> None:
        """Make these entries exact, as far as the budget goes."""
        each = self.exact.cost / prod(self.exact.shape)
        batch = max(1, int(SLICE_STEPS / each))
        for start in range(0, len(entries[0]), batch):
            if start and budget.over:
                return
            at = tuple(states[start : start + batch] for states in entries)
            self.table.values[at], self.known[at] = self.exact.entries(at), True
            budget.spend(each * len(at[0]))


class Optimistic:
    """A `graph` that scores every assignment at least as high as the original, and grows closer to it on demand."""

    def __init__(self, graph: FactorGraph, budget: Budget) -> None:
        forest, tables = span(graph), len(graph.tables)
        costly = {tables + index for index, factor in enumerate(graph.factors) if is_costly(factor)}
        groups = [list(forest.members(clique)) for clique in forest.cliques(graph).tolist()]
        groups = [group for group in groups if costly.intersection(group)]
        require_memory(sum(float(graph.cells[group[0]]) for group in groups) * graph.dtype.itemsize / 8, budget)
        self.ceilings = [Ceiling([graph.factor(member) for member in group]) for group in groups]
        replaced = {member for group in groups for member in group}
        others = [factor for index, factor in enumerate(graph.factors, tables) if index not in replaced]
        self.graph = replace(
            graph,
            tables=graph.tables.take(np.setdiff1d(np.arange(tables), list(replaced))),
            factors=(*(ceiling.table for ceiling in self.ceilings), *others),
        )

    def settle(self, relaxation: Relaxation, keep: np.ndarray, threshold: float, budget: Budget) -> bool:
        """Evaluate the entries among the kept states whose ceilings reach the threshold. Says if there were any."""
        changed = False
        for clique, ceiling in enumerate(self.ceilings, len(self.graph.tables)):
            states = [keep[self.graph.variables.span(variable)].nonzero()[0] for variable in ceiling.table.scope]
            bounds = relaxation.entry_ceilings(clique, states)
            wanted = ((bounds >= threshold) & (bounds > -np.inf) & ~ceiling.known[np.ix_(*states)]).nonzero()
            ceiling.evaluate([kept[at] for kept, at in zip(states, wanted, strict=True)], budget)
            changed |= len(wanted[0]) > 0
        return changed
