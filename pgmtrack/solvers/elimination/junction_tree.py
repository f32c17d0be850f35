"""Exact MAP by elimination along a junction tree (Lauritzen and Spiegelhalter 1988), for factors of any order.

Time and memory are exponential in the tree's width, and both are predicted before any is spent.
"""

from math import inf

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget, in_bytes
from pgmtrack.solvers.elimination.buckets import Elimination, Order, best_order
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import pack


@solver
def junction_tree(graph: FactorGraph, budget: Budget | None = None) -> Solution:
    """Variable elimination, for narrow graphs."""
    budget, best, sliced = budget or Budget(), Incumbent(graph), slice_evidence(graph)
    order = best_order(sliced.graph)
    require_narrow(order, budget, 'solver "junction_tree"', 'Use solver="conditioning" or "auto", which need far less.')
    inner = Incumbent(pack(sliced.graph, budget))
    eliminate_exactly(inner, inner.graph, order, budget)
    if not inner.closed:  # half an elimination says nothing, so the smallest mini-buckets give an answer and a bound
        buckets = Elimination(inner.graph, order, limit=1)
        inner.tighten(buckets.ascend(Budget()) or 0.0)
        inner.offer(buckets.trace()[0])
    best.adopt(inner, sliced.lift)
    return best.solution()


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
