"""A graph of unary and pairwise factors, as cuts take it: groups of finite tables, in float64."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmtrack.graph.constraint import Constraint
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.graph.scoring import unary_scores

_FEWEST_VARIABLES, _FEWEST_CYCLES = 32, 16
_GLANCED = 8  # tables


@dataclass(frozen=True, eq=False)
class Pairwise:
    """In `groups`, a penalty that outweighs all other scores stands for -inf."""

    graph: FactorGraph
    unary: np.ndarray  # for all states; may hold -inf
    constant: float
    groups: list[FactorGroup]

    @classmethod
    def of(cls, graph: FactorGraph) -> "Pairwise":
        """The form of a graph that `is_pairwise`."""
        unary, constant = unary_scores(graph)
        unary = unary.astype(np.float64, copy=False)
        groups = [replace(group, tables=group.tables.astype(np.float64, copy=False)) for group in pair_groups(graph)]
        if any(group.tables.min() == -np.inf for group in groups):
            penalty = 1 + 2 * _sizes(unary).sum() + 2 * sum(len(group) * largest_entry(group) for group in groups)
            groups = [replace(group, tables=np.maximum(group.tables, -penalty)) for group in groups]
        return cls(graph, unary, constant, groups)

    def __len__(self) -> int:
        return sum(map(len, self.groups))

    @cached_property
    def largest(self) -> float:
        """The size of the largest pairwise score."""
        return max(map(largest_entry, self.groups), default=0.0)

    @cached_property
    def reach(self) -> float:
        """More than any variable's pairwise factors can make up for, between one of its states and another."""
        most = sum(largest_entry(group) * np.bincount(group.scopes.ravel()).max() for group in self.groups)
        return float(3 * most) or 1.0


def is_pairwise(graph: FactorGraph) -> bool:
    return not graph.constraints and highest_arity(graph) <= 2


def highest_arity(graph: FactorGraph) -> int:
    """The most variables in a factor that is no constraint."""
    arities = [len(factor.scope) for factor in graph.factors if not isinstance(factor, Constraint)]
    arities += [len(group.shape) for group in graph.tables.groups]
    return int(graph.tables.ungrouped.arities.max(initial=max(arities, default=0)))


def has_many_cycles(graph: FactorGraph) -> bool:
    """To judge by its number of pairwise tables. With few, elimination and conditioning are quick."""
    if len(graph.variables) < _FEWEST_VARIABLES:
        return False
    grouped = sum(len(group) for group in graph.tables.groups if len(group.shape) == 2)
    return bool(
        grouped + np.count_nonzero(graph.tables.ungrouped.arities == 2) >= len(graph.variables) + _FEWEST_CYCLES
    )


def passes_a_glance(graph: FactorGraph, test: Callable[[np.ndarray], Any]) -> bool:
    """Whether the graph has only tables, and a few pairwise ones pass a test. That spares most graphs a full look."""
    if graph.constraints or any(len(factor.scope) > 1 for factor in graph.factors):
        return False
    groups, tables = [group for group in graph.tables.groups if len(group.shape) == 2], graph.tables.ungrouped
    if not all(test(group.scales[0] * group.tables[group.uses[0]]) for group in groups):
        return False
    pairs = np.flatnonzero(tables.arities == 2)
    for pair in pairs[:: 1 + len(pairs) // _GLANCED].tolist():
        rows, columns = graph.variables.sizes[tables.variables[tables.starts[pair] :][:2]]
        if not test(tables.values[tables.offsets[pair] :][: rows * columns].reshape(rows, columns)):
            return False
    return bool(groups or len(pairs))


def largest_entry(group: FactorGroup) -> float:
    return float(_sizes(group.tables).max() * np.abs(group.scales).max())


def _sizes(scores: np.ndarray) -> np.ndarray:
    return np.abs(scores, where=scores > -np.inf, out=np.zeros_like(scores))


def pair_groups(graph: FactorGraph) -> Iterator[FactorGroup]:
    """The pairwise groups that the graph has, and one for each shape of its other pairwise tables."""
    yield from (group for group in graph.tables.groups if len(group.shape) == 2)
    for factor in graph.factors:
        if not isinstance(factor, Constraint) and len(factor.scope) == 2:
            yield FactorGroup.of(np.array([factor.scope]), factor.table()[None])
    tables, sizes = graph.tables.ungrouped, graph.variables.sizes
    pairs = np.flatnonzero(tables.arities == 2)
    if not len(pairs):
        return
    scopes = tables.variables[tables.starts[pairs, None] + np.arange(2)]
    shapes = sizes[scopes[:, 0]] * (sizes.max() + 1) + sizes[scopes[:, 1]]
    for shape in np.unique(shapes).tolist():
        like, (rows, columns) = shapes == shape, divmod(shape, sizes.max() + 1)
        offsets, uses = np.unique(tables.offsets[pairs[like]], return_inverse=True)
        values = np.lib.stride_tricks.sliding_window_view(tables.values, rows * columns)[offsets]
        yield FactorGroup(scopes[like], values.reshape(-1, rows, columns), uses)
