"""Constraints as small tables with counters, for the solvers that know only tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pgmtrack.graph.counters import with_counters
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget


@dataclass(frozen=True, eq=False)
class Counters:
    """`with_counters` as a `Rewrite`."""

    original: FactorGraph

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        return cls(graph) if graph.constraints else None

    @cached_property
    def graph(self) -> FactorGraph:
        return with_counters(self.original)

    def preview(self) -> tuple[str, FactorGraph]:
        added = len(self.graph.variables) - len(self.original.variables)
        along = f", along chains of {added:,} new variables" if added else ""
        return f"Counters: {len(self.original.constraints):,} constraints become small tables{along}.", self.graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        count = len(self.original.variables)
        inner = Incumbent(
            self.graph, best.score, best.bound, best.states if len(self.graph.variables) == count else None
        )
        yield inner
        if inner.states is not None:
            best.offer(inner.states[:count])
        best.tighten(-np.inf if inner.closed else inner.bound)
