"""Graphs whose scores are all tiny, for which a bound within 1e-9 of the score proves little.

Such a graph is solved with its scores times a power of two, which changes no digit of any of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import frexp, inf, ldexp, prod
from typing import Self

import numpy as np

from pgmtrack.graph.building import PACKED_CELLS
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import is_costly
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget

TINY = 1e-3
_MOST_BITS = 1000  # so that the factor itself is a float
_GLANCE = 16  # entries of a table, which nearly always show that it is not tiny
_TABULATED_CELLS = 2**8 * PACKED_CELLS  # the most that is written out for factors that are no tables


@dataclass(frozen=True, eq=False)
class Scaling:
    """A `Rewrite` that multiplies every score by `2**bits`, which brings the largest to about 1."""

    original: FactorGraph
    bits: int

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        largest = 0.0
        for values in _scores(graph):
            largest = max(largest, _largest(values))
            if largest >= TINY:
                return None
        return cls(graph, min(-frexp(largest)[1], _MOST_BITS)) if largest else None

    @cached_property
    def graph(self) -> FactorGraph:
        original = self.original
        factors = tuple(Dense(factor.scope, np.ldexp(factor.table(), self.bits)) for factor in original.factors)
        tables = replace(original.tables, values=np.ldexp(original.tables.values, self.bits))
        return replace(original, tables=tables, factors=factors)

    def preview(self) -> tuple[str, FactorGraph]:
        return f"Scaling: every score is under {TINY:g} in size, and is multiplied by 2^{self.bits}.", self.original

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        scaled = Incumbent(self.graph, ldexp(best.score, self.bits), states=best.states)
        yield scaled
        best.unit = ldexp(1, -self.bits)
        if scaled.states is not None:
            best.offer(scaled.states)
        best.tighten(-inf if scaled.closed else ldexp(scaled.bound, -self.bits))


def _largest(values: np.ndarray) -> float:
    """The greatest size of a finite score."""
    if values.size <= _GLANCE:
        return max((abs(value) for value in values.ravel().tolist() if value > -inf), default=0.0)
    return float(max(values.max(), -values.min(initial=0, where=values > -inf)))


def _scores(graph: FactorGraph) -> Iterator[np.ndarray]:
    """A glance at each array of scores, and then all of them; or a large score, where they take too long to read."""
    yield graph.tables.ungrouped.values[:_GLANCE]
    for group in graph.tables.groups:
        yield group.tables[group.uses[0]].ravel()[:_GLANCE] * group.scales[len(group.scales) // 2]
    computed = 0.0
    for factor in graph.factors:
        computed += 0 if isinstance(factor, Dense) else inf if factor in graph.constraints else prod(factor.shape)
        if computed > _TABULATED_CELLS or is_costly(factor):
            yield np.ones(1)
        yield np.asarray(factor.entries([np.arange(_GLANCE) % size for size in factor.shape]))
    yield graph.tables.values[:: 1 + len(graph.tables.values) // PACKED_CELLS]
    yield graph.tables.values
    yield from (factor.table() for factor in graph.factors)
