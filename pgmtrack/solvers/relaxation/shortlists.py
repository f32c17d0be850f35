"""Solving a graph with costly factors on the few states and entries that can still win.

Each round takes the states whose upper bounds reach a threshold, evaluates the costly entries among them that reach it
too, and solves that small graph exactly. Every assignment left out scores less than the threshold, so the rounds end
as soon as the best score reaches it. Until then the threshold falls, and the shortlist doubles.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import restrict
from pgmtrack.solvers.answers import Incumbent, rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.relaxation.forest_bounds import Relaxation
from pgmtrack.solvers.relaxation.optimistic import Optimistic, has_costly

_FIRST_STATES = 12  # per variable: solving this many takes about as long as the Python around it


@dataclass(frozen=True, eq=False)
class Shortlists:
    """A `Rewrite` of a graph with costly factors into ever longer shortlists of its states."""

    graph: FactorGraph

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        return cls(graph) if has_costly(graph) else None

    def preview(self) -> tuple[str, FactorGraph]:
        return "Shortlists: costly factors are evaluated only where their bounds can't rule an entry out.", self.graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        graph, optimistic = self.graph, Optimistic(self.graph, budget)
        length, changed = _FIRST_STATES * len(graph.variables), True
        while True:
            if changed:
                relaxation = Relaxation(optimistic.graph, budget)
                best.tighten(relaxation.bound)
            if best.closed:
                return
            ceilings = relaxation.ceilings
            threshold = max(best.floor, np.partition(ceilings, -length)[-length] if length < len(ceilings) else -inf)
            lowered = threshold - rounding(graph) * (1 + abs(threshold))
            keep = (ceilings >= lowered) & (ceilings > -inf)
            changed = optimistic.settle(relaxation, keep, lowered, budget)
            settled = not (changed and budget.over)
            with best.within(restrict(optimistic.graph, keep), threshold if settled else inf) as shortlist:
                yield shortlist
            budget.report(best.gap, len(graph.variables))
            if best.closed or budget.over or threshold <= best.floor:
                return
            length *= 2
