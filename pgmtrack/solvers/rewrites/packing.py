"""A graph as compiled searches take it: nothing but packed tables, in float64."""

from dataclasses import replace

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.budget import Budget, in_bytes

UNSHARED_CELLS = 2**22  # how many cells a rewrite may add by giving each user of a shared table its own copy


def pack(graph: FactorGraph, budget: Budget) -> FactorGraph:
    """The graph as packed tables alone, in float64, which is what the compiled searches take."""
    if not graph.factors and graph.dtype == np.float64:
        return graph
    require_memory(len(graph.tables.values) + graph.cells[len(graph.tables) :].sum(dtype=float), budget)
    parts = [graph.tables]
    for factor in graph.factors:
        scope = np.array(factor.scope, np.int64)
        parts.append(Tables(np.array([0, len(scope)]), scope, np.zeros(1, np.int64), np.ravel(factor.table())))
    return replace(graph, tables=Tables.join(parts, np.float64), factors=())


def require_memory(cells: float, budget: Budget) -> None:
    if 8 * cells > budget.memory:
        raise SolverError(
            f"This graph's tables need {in_bytes(8 * cells)}, over the limit of {in_bytes(budget.memory)}. "
            'Raise memory_limit, or use fewer states. For a MAP, solver="conditioning" needs no copy if cycles are few.'
        )
