"""Constraints as small tables with counters, for the solvers that know only tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pgmtrack.graph.counters import write_counters
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import unary_scores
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
    def _written(self) -> tuple[FactorGraph, Callable[[np.ndarray], np.ndarray]]:
        return write_counters(self.original, implied=True)

    def preview(self) -> tuple[str, FactorGraph]:
        graph = self._written[0]
        added = len(graph.variables) - len(self.original.variables)
        along = f", along chains of {added:,} new variables" if added else ""
        return f"Counters: {len(self.original.constraints):,} constraints become small tables{along}.", graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        count, (graph, extend) = len(self.original.variables), self._written
        if best.states is None and len(graph.variables) > count:  # single moves seldom find their way along counters
            best.offer(_first_guess(self.original))
            if best.states is None and not _each_can_hold(self.original):
                best.close()
                return
        inner = Incumbent(graph, best.score, best.bound, None if best.states is None else extend(best.states))
        yield inner
        if inner.states is not None:
            best.offer(inner.states[:count])
        best.tighten(-np.inf if inner.closed else inner.bound)


def _first_guess(graph: FactorGraph) -> np.ndarray:
    """Each constraint in turn takes its best states by the unary scores, and keeps those that earlier ones took."""
    variables, scores = graph.variables, unary_scores(graph)[0]
    for constraint in graph.constraints:
        if constraint.has_messages:
            incoming = [scores[variables.span(variable)] for variable in constraint.scope]
            first = int((constraint.message(0, incoming) + incoming[0]).argmax())
            for own, state in zip(incoming, constraint.argmax(0, first, incoming), strict=True):
                own[:], own[state] = -np.inf, 0
    return variables.favourites(scores)


def _each_can_hold(graph: FactorGraph) -> bool:
    """Whether each constraint can be met by itself. A search would try every order of too many pigeons."""
    variables, scores = graph.variables, unary_scores(graph)[0]
    for constraint in graph.constraints:
        incoming = [scores[variables.span(variable)] for variable in constraint.scope]
        if constraint.has_messages and (constraint.message(0, incoming) + incoming[0]).max() == -np.inf:
            return False
    return True
