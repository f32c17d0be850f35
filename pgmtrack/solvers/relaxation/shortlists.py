"""Solving a graph with costly factors on the few states and entries that can still win.

Each round takes the states whose upper bounds reach a threshold, evaluates the costly entries among them that reach it
too, and solves that small graph exactly. Every assignment left out scores less than the threshold, so the rounds end
as soon as the best score reaches it. Until then the threshold falls, and the shortlist doubles.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import restrict
from pgmtrack.solvers.answers import Incumbent, rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.relaxation.costly import Optimistic
from pgmtrack.solvers.relaxation.forest_bounds import Relaxation

_FIRST_STATES = 12  # per variable: solving this many takes about as long as the Python around it


def solve_shortlists(graph: FactorGraph, solve: Callable[[FactorGraph, float], Incumbent], budget: Budget) -> Incumbent:
    """The best assignment. `solve(shortlist, floor)` finds the best of a shortlist that scores above the floor."""
    best, optimistic = Incumbent(graph), Optimistic(graph, budget)
    length, changed = _FIRST_STATES * len(graph.variables), True
    while True:
        if changed:
            relaxation = Relaxation(optimistic.graph, budget)
            best.tighten(relaxation.bound)
        if best.closed:
            return best
        ceilings = relaxation.ceilings
        threshold = max(best.floor, np.partition(ceilings, -length)[-length] if length < len(ceilings) else -inf)
        lowered = threshold - rounding(graph) * (1 + abs(threshold))
        keep = (ceilings >= lowered) & (ceilings > -inf)
        changed = optimistic.settle(relaxation, keep, lowered, budget)
        settled = not (changed and budget.over)
        shortlist = restrict(optimistic.graph, keep)
        best.adopt(solve(shortlist.graph, best.score), shortlist.lift, threshold if settled else inf)
        budget.report(best.gap, len(graph.variables))
        if best.closed or budget.over or threshold <= best.floor:
            return best
        length *= 2
