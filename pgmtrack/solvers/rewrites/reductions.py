"""Cheap, exact rewrites that come before a search: evidence sliced out, tables packed, components set apart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import gather_hosts
from pgmtrack.graph.restriction import Restriction, restrict
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables
from pgmtrack.solvers.answers import infeasible
from pgmtrack.solvers.budget import Budget, in_bytes
from pgmtrack.solvers.elimination.forest import span, unary_scores

_UNSHARED_CELLS = 2**22  # how many cells a rewrite may add by giving each user of a shared table its own copy


def slice_evidence(graph: FactorGraph) -> Restriction:
    """The graph without the states that unary scores forbid, and with fixed variables out of every scope."""
    variables = graph.variables
    possible = unary_scores(graph)[0] > -np.inf
    counts = variables.count(possible)
    if not counts.all():
        raise infeasible()
    if graph.cells[: len(graph.tables)].sum() > len(graph.tables.values) + _UNSHARED_CELLS:
        possible |= (counts > 1).repeat(variables.sizes)
    if possible.all() and counts.min(initial=2) > 1:
        return Restriction(graph, np.arange(len(possible)) - variables.starts[:-1].repeat(variables.sizes))
    return restrict(graph, possible)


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


def absorb_guests(graph: FactorGraph) -> FactorGraph:
    """A packed graph with each table added into one whose scope holds its own, which tightens the dual's bound."""
    forest, tables = span(graph), graph.tables
    hosts = forest.hosts(graph)
    hosts = hosts[forest.guests[hosts] >= 0]
    cells = graph.cells[hosts]
    if not len(hosts) or cells.sum() > len(tables.values) + _UNSHARED_CELLS:
        return graph
    merged = replace(tables.take(hosts), offsets=cells.cumsum() - cells, values=np.empty(cells.sum()))
    gather_hosts(graph.packed, forest.guests, hosts, merged.values)
    others = np.setdiff1d(np.arange(len(tables)), np.concatenate([hosts, forest.guests]))
    return replace(graph, tables=Tables.join([tables.take(others), merged], np.float64))


def group_by(labels: np.ndarray, wanted: np.ndarray) -> Iterator[np.ndarray]:
    """For each wanted label, the indices that carry it, in order."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    for start, stop in zip(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"), strict=True):
        yield order[start:stop]


def subgraph(sizes: np.ndarray, variables: np.ndarray, tables: Tables) -> FactorGraph:
    """The graph of tables that span only these variables, in ascending order, which become 0, 1, 2 and so on."""
    renumbered = replace(tables, variables=variables.searchsorted(tables.variables))
    return FactorGraph(Variables(range(len(variables)), sizes[variables]), renumbered)
