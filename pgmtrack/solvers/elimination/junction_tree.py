"""Exact MAP by elimination along a junction tree (Lauritzen and Spiegelhalter 1988), for factors of any order.

Time and memory are exponential in the tree's width, and both are predicted before any is spent.
"""

from math import inf

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget, in_bytes
from pgmtrack.solvers.elimination.buckets import Elimination, Order, best_order
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.evidence import Evidence
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.rewrites.rewrite import Chain


@solver
def junction_tree(graph: FactorGraph, budget: Budget | None = None, start: np.ndarray | None = None) -> Solution:
    """Variable elimination, for narrow graphs."""
    return Chain([Evidence], _eliminate).solve(graph, budget, start)


def _eliminate(best: Incumbent, budget: Budget) -> None:
    order = best_order(best.graph)
    require_narrow(order, budget, 'solver "junction_tree"', 'Use solver="conditioning" or "auto", which need far less.')
    packed = pack(best.graph, budget)
    eliminate_exactly(best, packed, order, budget)
    if not best.closed:  # half an elimination says nothing, so the smallest mini-buckets give an answer and a bound
        buckets = Elimination(packed, order, limit=1)
        best.tighten(buckets.ascend(Budget()) or 0.0)
        best.offer(buckets.trace()[0])


def eliminate_exactly(best: Incumbent, graph: FactorGraph, order: Order, budget: Budget) -> None:
    """Close the search, unless the budget ends first."""
    elimination = Elimination(graph, order)
    total = elimination.ascend(budget, best.gap)
    if total is not None:
        if total > -inf:
            best.offer(elimination.trace()[0])
        best.close()


def require_narrow(order: Order, budget: Budget, who: str, advice: str, copies: int = 1) -> None:
    """Refuse an order whose messages, in this many copies, would not fit."""
    if copies * order.memory > budget.memory:
        raise SolverError(
            f"This graph is too wide for {who}, which would need {'at least ' * order.hopeless}"
            f"{in_bytes(copies * order.memory)} of memory; memory_limit is {in_bytes(budget.memory)}. {advice}"
        )
