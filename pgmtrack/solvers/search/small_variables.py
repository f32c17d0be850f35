"""Variables whose elimination makes only small tables, taken out before a search (Larrosa and Dechter 2003).

Chains and narrow fringes become single tables. The bounds are exact on those, and no search branches inside them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import restrict
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import Elimination, Order, find_order
from pgmtrack.solvers.elimination.junction_tree import eliminate_exactly
from pgmtrack.solvers.rewrites.components import subgraph

_SMALL_CELLS, _WIDE_FACTOR = 32, 4  # of a clique. Larger tables help propagation, and split mini-buckets badly.
_WORTHWHILE = 0.25  # the share of the variables that must go


@dataclass(frozen=True, eq=False)
class SmallVariables:
    """A `Rewrite` of a packed graph without the variables that an order eliminates in small cliques alone."""

    order: Order
    elimination: Elimination
    small: np.ndarray  # (variables,), bool

    @classmethod
    def accept(cls, graph: FactorGraph, order: Order | None = None, wide: bool = False) -> Self | None:
        """A `wide` graph that is pairwise stays so, for the dual on cycles: only variables with two neighbours go."""
        sizes, cells = graph.variables.sizes, _SMALL_CELLS * (_WIDE_FACTOR if wide else 1)
        if wide and graph.tables.arities.max(initial=0) == 2:
            cells = min(cells, int(sizes.min(initial=cells, where=sizes > 1)) ** 3)
        order = order or find_order(graph)
        small = order.cliques <= cells
        if small.mean() < _WORTHWHILE:
            return None
        elimination = Elimination(graph, order, cells)
        eliminated, firsts, inputs, _ = elimination.buckets
        is_message, flags = inputs >= len(graph.tables), small.tolist()
        takers = eliminated.repeat(np.diff(firsts))[is_message].tolist()
        for giver, taker in zip(eliminated[inputs[is_message] - len(graph.tables)].tolist(), takers, strict=True):
            flags[taker] &= flags[giver]
        small = np.array(flags)
        return cls(order, elimination, small) if _WORTHWHILE <= small.mean() < 1 else None

    @property
    def rest(self) -> Order:
        """The order of the variables that are left."""
        numbers, left = (~self.small).cumsum() - 1, self.order.variables[~self.small[self.order.variables]]
        return replace(self.order, variables=numbers[left], cliques=self.order.cliques[~self.small])

    def preview(self) -> tuple[str, FactorGraph]:
        return f"Elimination: {self.small.sum():,} variables with few neighbours go first.", self.elimination.graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        graph, variables, left = best.graph, best.graph.variables, (~self.small).nonzero()[0]
        self.elimination.ascend(Budget())
        budget.spend(self.elimination.steps)
        pool, (eliminated, firsts, inputs, _) = self.elimination.pool, self.elimination.buckets
        wanted = np.concatenate([np.ones(len(graph.tables), bool), self.small[eliminated]])
        wanted[inputs[self.small[eliminated].repeat(np.diff(firsts))]] = False
        tables = Tables(pool.starts, pool.variables, pool.offsets, pool.values).take(wanted.nonzero()[0])
        core = Incumbent(subgraph(variables.sizes, left, tables), best.score, best.bound)
        if best.states is not None:
            core.states = best.states[left]
            core.offer(core.states)
        yield core
        if core.states is not None:
            keep = self.small.repeat(variables.sizes)
            keep[variables.starts[left] + core.states] = True
            with best.within(restrict(graph, keep), rest=np.inf) as fringe:
                eliminate_exactly(fringe, fringe.graph, self.order, Budget())
        best.tighten(-np.inf if core.closed else core.bound)
