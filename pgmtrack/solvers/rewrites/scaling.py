"""Graphs whose scores are all tiny, for which a bound within 1e-9 of the score proves little.

Such a graph is solved again with its scores times a power of two, which changes no digit of any of them.
"""

from collections.abc import Callable
from dataclasses import replace
from math import frexp, inf, ldexp

import numpy as np

from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.rewrites.packing import require_memory

_TINY = 1e-4


def prove_magnified(solution: Solution, solve: Callable[[FactorGraph], Solution], budget: Budget) -> Solution:
    """The solution; or, if it is called optimal on a graph of tiny tables, that of the magnified graph."""
    graph = solution.graph
    if not (solution.optimal and abs(solution.score) < _TINY * len(graph.cells)):
        return solution
    if not all(isinstance(factor, Dense) for factor in graph.factors):
        return solution
    largest = 0.0
    for values in (graph.tables.values, *(factor.table() for factor in graph.factors)):
        largest = max(largest, values.max(initial=0), -values.min(initial=0, where=values > -inf))
        if largest >= _TINY:
            return solution
    if not largest:
        return solution
    require_memory(len(graph.tables.values) + graph.cells[len(graph.tables) :].sum(dtype=float), budget)
    bits = -frexp(largest)[1]
    tables = replace(graph.tables, values=np.ldexp(graph.tables.values, bits))
    factors = tuple(Dense(factor.scope, np.ldexp(factor.table(), bits)) for factor in graph.factors)
    found = solve(replace(graph, tables=tables, factors=factors))
    return replace(found, graph=graph, score=ldexp(found.score, -bits), bound=ldexp(found.bound, -bits))
