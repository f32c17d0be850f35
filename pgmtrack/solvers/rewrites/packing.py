"""A graph as compiled searches take it: nothing but packed tables, in float64."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget, in_bytes

UNSHARED_CELLS = 2**22  # how many cells a rewrite may add by giving each user of a shared table its own copy


@dataclass(frozen=True, eq=False)
class Packing:
    """`pack` as a `Rewrite`."""

    graph: FactorGraph

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        return cls(graph) if graph.factors or graph.dtype != np.float64 else None

    def preview(self) -> tuple[str, FactorGraph]:
        return "Packing: every factor is written out as a table in float64.", self.graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        packed = Incumbent(pack(self.graph, budget), best.score, best.bound, best.states)
        yield packed
        if packed.states is not None:
            best.offer(packed.states)
        best.tighten(-np.inf if packed.closed else packed.bound)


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
