"""Branch and bound under the bounds of mini-buckets (Kask and Dechter 2001), with subproblems set apart and cached.

Their tables stand in for the search of the last variables, so a node costs a few reads. That beats propagation where a
graph is only somewhat too wide to eliminate, or is several hard parts with few variables between them.
"""

from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import Incumbent, tolerance
from pgmtrack.solvers.budget import SLICE_STEPS, Budget
from pgmtrack.solvers.elimination.buckets import Elimination, Order
from pgmtrack.solvers.elimination.kernels.buckets import plan_buckets
from pgmtrack.solvers.search.kernels.and_or import ENTRY, NODE, Tree, solve_subtree

_BUCKET_SHARE = 0.65  # of the steps; the search has the rest
_MOST_BYTES = 2**28  # larger tables no longer repay their cache misses
_STEPS_PER_ENTRY = 200  # of the cache
_CACHED_CELLS = 8  # a subtree under a smaller clique is as quick to search again
_MANY_VARIABLES = 2000  # in a wide graph with more, the contexts alone take longer than the turn
_MARGIN = 1e-6  # of a score, far above its rounding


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
    if not best.closed:
        best.offer(buckets.trace()[0])
    if not best.closed and not (order.hopeless and len(graph.variables) > _MANY_VARIABLES):
        entries = min(steps / _STEPS_PER_ENTRY, memory / 4 / ENTRY.itemsize)
        with budget.capped(steps - allowed):
            _branch(best, buckets, _tree(graph, order, entries, tolerance(bound)), bound, budget)


def _branch(best: Incumbent, buckets: Elimination, tree: Tree, bound: float, budget: Budget) -> None:
    nodes, variables = tree.nodes, buckets.buckets.eliminated[buckets.buckets.stages[:-1]]

    def least_loss(top: int, allowance: float, budget: Budget) -> float | None:
        """Of one subtree: inf if it is not under the allowance, and None if the budget ends first."""
        nodes["allowance"][top], stage = allowance, -1
        while True:
            allowed = int(max(0, min(SLICE_STEPS, budget.steps))) + 1
            stage, taken = solve_subtree(buckets.pool, buckets.buckets, tree, top, stage, allowed)
            budget.spend(taken)
            budget.report(best.gap, len(nodes))
            if stage < 0:
                return float(nodes["allowance"][top]) if nodes["best"][top] >= 0 else inf
            if budget.over:
                return None

    total = 0.0
    for root in (nodes["parent"] < 0).nonzero()[0].tolist():
        if (loss := least_loss(root, bound - best.floor - total, budget)) is None:
            return
        if (total := total + loss) == inf:
            best.close()
            return
    # The optimum is known. Its states follow from the top down, mostly from the cache, whatever is left of the budget.
    losses, margin, unlimited = {-1: total}, _MARGIN * (1 + abs(bound) + total), Budget()
    for stage, parent in reversed(list(enumerate(nodes["parent"].tolist()))):
        losses[stage] = least_loss(stage, losses[parent] + margin, unlimited) or 0.0
        tree.states[variables[stage]] = nodes["best"][stage]
    best.offer(tree.states)
    best.close()


def _tree(graph: FactorGraph, order: Order, entries: float, precision: float) -> Tree:
    """The tree of an exact elimination, in which a variable's context is the scope of its message."""
    count, sizes = len(graph.variables), graph.variables.sizes
    _, starts, contexts, _ = plan_buckets(graph.packed, graph.cells, order.variables, inf)
    starts, nodes = starts[len(graph.tables) :], np.zeros(count, NODE)
    lengths, parents = np.diff(starts), np.full(count, -1)
    parents[lengths > 0] = order.variables.argsort()[contexts[starts[:-1][lengths > 0]]]
    nodes["parent"], nodes["first"], nodes["stop"] = parents, starts[:-1], starts[1:]

    # A context that holds all of its parent's comes up only as often as that one does. A key must fit in 62 bits.
    bits = np.diff(np.concatenate([[0], np.log2(sizes)[contexts].cumsum()])[starts])
    repeats = (lengths <= lengths[parents]) & (order.cliques[order.variables] > _CACHED_CELLS)
    nodes["is_cached"] = repeats & (bits + np.log2(count) < 62)

    children = parents.argsort(kind="stable")[np.count_nonzero(parents < 0) :]
    is_eldest = np.diff(parents[children], prepend=-1) > 0
    nodes["child"], nodes["sibling"] = -1, -1
    nodes["child"][parents[children[is_eldest]]] = children[is_eldest]
    nodes["sibling"][children[:-1]] = np.where(is_eldest[1:], -1, children[1:])
    cache = np.zeros(1 << int(max(entries, 1)).bit_length(), ENTRY)
    return Tree(nodes, contexts, cache, np.zeros(count, np.int64), np.empty(sizes.sum()), precision / count)
