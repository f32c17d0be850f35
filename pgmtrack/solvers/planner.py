"""`auto`: the choice of a solver by predicted cost, after evidence has been sliced out."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log2

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import find_order
from pgmtrack.solvers.elimination.forest import message_steps, span
from pgmtrack.solvers.elimination.tree import solve_forest
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.search.branch_and_bound import eliminates_at_once, search
from pgmtrack.solvers.search.conditioning import condition, has_many_states
from pgmtrack.solvers.search.dual import ascend_and_finish

_MANY_VARIABLES = 2000  # beyond this, finding an order takes as long as the passes of the dual
_LOCAL_VARIABLES = 50  # with fewer, what the dual leaves ambiguous is most of the graph
_TYPICAL_PASSES = 20


@dataclass(frozen=True, eq=False)
class Choice:
    """A solver, why, and its cost. A search takes `steps` if its bounds are tight, and `most_steps` if not."""

    solver: str
    reason: str
    steps: float
    most_steps: float
    memory: float  # bytes
    run: Callable[[], Incumbent]


@solver
def auto(graph: FactorGraph, budget: Budget | None = None) -> Solution:
    """Whichever solver is predicted to be quickest."""
    forest = span(graph)
    if not forest.loops:
        return solve_forest(graph, forest)
    best, sliced = Incumbent(graph), slice_evidence(graph)
    best.adopt(choose(sliced.graph, budget or Budget()).run(), sliced.lift)
    return best.solution()


def choose(graph: FactorGraph, budget: Budget) -> Choice:
    """The choice for a graph whose evidence has been sliced out."""
    forest, count, one_pass = span(graph), len(graph.variables), message_steps(graph)
    beliefs, tables = 8.0 * graph.variables.starts[-1], 8 * graph.cells.sum(dtype=float)
    if not forest.loops:
        return Choice("tree", "there is no cycle", one_pass, one_pass, beliefs, lambda: condition(graph, budget))
    if has_many_states(graph, forest):
        reason = f"cycles are few ({forest.loops}) and states many, so bounds should rule most states out"
        return Choice(
            "conditioning", reason, 4 * one_pass, inf, min(tables / 4, budget.memory), lambda: condition(graph, budget)
        )

    def dual(reason: str) -> Choice:
        steps, memory = _TYPICAL_PASSES * one_pass, 8 * beliefs + (tables if graph.factors else 0)
        return Choice("dual", reason, steps, inf, memory, lambda: ascend_and_finish(pack(graph, budget), budget))

    if count > _MANY_VARIABLES:
        return dual(f"with {count:,} variables, only a method that is linear in them is quick")
    order = find_order(graph)
    width = f"its junction tree has a clique of 2^{log2(order.cliques.max()):.0f} cells"
    narrow, pairwise = eliminates_at_once(order, budget), np.diff(graph.scopes[0]).max() == 2
    if count >= _LOCAL_VARIABLES and not narrow and (pairwise or order.hopeless):  # higher orders bound more loosely
        return dual(f"{width}, but the graph is large enough for the hard parts to be local")

    def run() -> Incumbent:
        return search(pack(graph, budget), budget, order=order)

    if narrow:
        return Choice(
            "junction_tree", f"the graph is narrow: {width} at most", order.steps, order.steps, order.memory, run
        )
    reason = f"{width}, so a bounded search goes first, and elimination follows only if it turns out cheaper"
    most = 2 * order.steps if order.memory <= budget.memory else inf
    return Choice("conditioning", reason, min(_TYPICAL_PASSES * one_pass, most), most, 3 * tables, run)
