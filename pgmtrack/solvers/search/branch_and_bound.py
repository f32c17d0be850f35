"""Exact MAP on any packed graph, in rounds of growing effort.

A round eliminates exactly if that is cheap enough. Otherwise it lowers the dual, builds mini-buckets on what the dual
leaves, and conditions depth first under their bounds. Effort triples, so the rounds that fail cost less than the one
that succeeds, and no method takes much longer than the best of them would have alone.
"""

from dataclasses import replace

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import label_components
from pgmtrack.graph.restriction import kept_cells, restrict
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import SLICE_STEPS, Budget
from pgmtrack.solvers.elimination.buckets import MOST_ORDERS, Elimination, Order, find_order, ordering_steps
from pgmtrack.solvers.elimination.junction_tree import eliminate_exactly
from pgmtrack.solvers.elimination.kernels.branching import branch
from pgmtrack.solvers.relaxation.ascent import Ascent, merge_nested
from pgmtrack.solvers.rewrites.components import Components

# The first round takes about as long as the Python around it. The dual gets a round's effort, and the other methods
# these multiples of it. They were set on the public UAI instances.
FIRST_EFFORT = 150_000
_GROWTH, _ORDER_SHARE, _BUCKET_SHARE, _BRANCH_SHARE = 3, 3, 3, 2
_EXACT_SHARE = 1 + _BUCKET_SHARE + _BRANCH_SHARE
_MINI_BUCKET_BYTES = 2**28  # larger tables no longer repay their cache misses


def eliminates_at_once(order: Order, budget: Budget, effort: float = FIRST_EFFORT) -> bool:
    return order.steps <= _EXACT_SHARE * effort and order.memory <= budget.memory


def search(best: Incumbent, budget: Budget, order: Order | None = None, effort: float = FIRST_EFFORT) -> None:
    """However small the budget, there is a bound and a try at an assignment."""
    graph, order = best.graph, order or find_order(best.graph)
    if eliminates_at_once(order, budget, effort):
        eliminate_exactly(best, graph, order, budget)
        if best.closed:
            return
    if components := Components.accept(graph):
        for part in components.apply(best, budget):
            search(part, budget, effort=effort)
        return
    # What is eliminated first is branched on last, where its ties can't multiply the search.
    labels = label_components(len(graph.variables), graph.tables.owners, graph.tables.variables)
    weights = np.bincount(labels, order.cliques)[labels]
    order = replace(order, variables=order.variables[weights[order.variables].argsort(kind="stable")])
    ascent, attempts = Ascent(merge_nested(graph)), 1
    effort = max(effort, 4 * ascent.steps)
    while True:
        ascent.ascend(best, budget, int(effort / (2 * ascent.steps)))
        if best.closed or budget.over:
            return
        equivalent, alive = ascent.whole(budget), ascent.alive
        if 2 * kept_cells(equivalent, alive) < equivalent.cells.sum():
            rest = restrict(equivalent, alive)
            del equivalent, ascent
            with best.within(rest) as inner:
                search(inner, budget, effort=max(FIRST_EFFORT, effort / _GROWTH))
            return
        while not order.hopeless and attempts < min(_ORDER_SHARE * effort / ordering_steps(graph), MOST_ORDERS):
            order, attempts = min(order, find_order(graph, attempts), key=lambda order: order.steps), attempts + 1
            budget.spend(ordering_steps(graph))
        _branch_and_bound(best, equivalent, order, budget, effort)
        effort *= _GROWTH
        if not best.closed and not budget.over and eliminates_at_once(order, budget, effort):
            eliminate_exactly(best, graph, order, budget)
        if best.closed or budget.over:
            return


def _branch_and_bound(best: Incumbent, graph: FactorGraph, order: Order, budget: Budget, effort: float) -> None:
    memory = min(budget.memory, _MINI_BUCKET_BYTES + 8 * len(graph.tables.values))
    limit = min(effort, memory) / 4
    buckets = Elimination(graph, order, limit)
    while limit > 1 and (buckets.steps > _BUCKET_SHARE * effort or buckets.memory > memory):
        limit /= max(2, buckets.steps / (_BUCKET_SHARE * effort))
        buckets = Elimination(graph, order, limit)
    bound = buckets.ascend(budget, best.gap)
    if bound is None:
        return
    best.tighten(bound)
    count = len(graph.variables)
    stage, steps = count + 1, _BRANCH_SHARE * effort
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
