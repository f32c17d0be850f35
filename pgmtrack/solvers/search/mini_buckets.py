"""Depth-first branch and bound under the bounds of mini-buckets (Kask and Dechter 2001).

Their tables stand in for the search of the last variables, so a node costs a few reads. That beats propagation where a
graph is only somewhat too wide to eliminate.
"""

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import SLICE_STEPS, Budget
from pgmtrack.solvers.elimination.buckets import Elimination, Order
from pgmtrack.solvers.elimination.kernels.branching import branch

_BUCKET_SHARE = 0.6  # of the steps; the search has the rest
_MOST_BYTES = 2**28  # larger tables no longer repay their cache misses


def search_buckets(best: Incumbent, graph: FactorGraph, order: Order, budget: Budget, steps: float) -> None:
    """Search afresh for about so many steps. `graph` gives the same scores as the incumbent's to all that beats it."""
    memory, allowed = min(budget.memory, _MOST_BYTES + 8 * len(graph.tables.values)), _BUCKET_SHARE * steps
    limit = min(allowed / 3, memory) / 4
    buckets = Elimination(graph, order, limit)
    while limit > 1 and (buckets.steps > allowed or buckets.memory > memory):
        limit /= max(2, buckets.steps / allowed)
        buckets = Elimination(graph, order, limit)
    bound = buckets.ascend(budget, best.gap)
    if bound is None:
        return
    best.tighten(bound)
    count = len(graph.variables)
    stage, steps = count + 1, steps - allowed
    states, untried = np.zeros(count, np.int64), np.empty(graph.packed.places[-1])
    while steps > 0 and not best.closed and not budget.over:
        allowed = int(min(steps, SLICE_STEPS, budget.steps)) + 1
        stage, taken = branch(buckets.pool, buckets.buckets, stage, states, untried, bound, best.floor, allowed)
        steps -= taken
        budget.spend(taken)
        budget.report(best.gap, count)
        if stage < 0:
            best.offer(states)
        elif stage == count:
            best.close()
