"""How solvers wrap up: the score comes from the assignment, and `optimal` from a bound that meets it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InfeasibleError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import Restriction
from pgmtrack.graph.scoring import in_order, score
from pgmtrack.graph.solution import Solution


def tolerance(value: float) -> float:
    """The rounding that sums in float64 may carry. A bound this close to a score proves it."""
    return 1e-9 + 1e-12 * abs(value) if abs(value) < inf else 0.0


def rounding(graph: FactorGraph) -> float:
    """The relative error that a bound made of many messages may carry. Nothing is ruled out by less."""
    return 1e-5 if graph.dtype == np.float32 else 1e-9


def infeasible() -> InfeasibleError:
    return InfeasibleError("Every assignment is forbidden (scores -inf). Check the hard constraints and the evidence.")


def answer(graph: FactorGraph, states: ArrayLike | Mapping[Any, int], bound: float | None = inf) -> Solution:
    """The solution with these states, as a solver returns it.

    Parameters
    ----------
    graph
        The graph that the solver was given.
    states
        One state index per variable: in the graph's order, or by name.
    bound
        A score that no assignment beats, or None if the states are proved optimal.

    Raises
    ------
    InfeasibleError
        If the bound shows that every assignment is forbidden.
    """
    states = in_order(graph, states)
    value = score(graph, states)
    optimal = bool(bound is None or bound <= value + tolerance(value))
    if optimal and value == -inf:
        raise infeasible()
    return Solution(graph, np.asarray(states, np.int64), value, value if optimal else float(bound or 0.0), optimal)


@dataclass(eq=False)
class Incumbent:
    """A search's best assignment and lowest bound so far. Given a `score`, it takes only assignments that beat it."""

    graph: FactorGraph
    score: float = -inf
    bound: float = inf  # on the assignments that beat `score`
    states: np.ndarray | None = None
    unit: float = 1.0  # the size of the graph's scores, if they are tiny

    @classmethod
    def starting(cls, graph: FactorGraph, start: np.ndarray | None) -> "Incumbent":
        best = cls(graph)
        if start is not None:
            best.offer(start)
        return best

    @property
    def floor(self) -> float:
        """What a bound has to exceed, for anything under it to be worth a look."""
        return self.score + self.unit * tolerance(self.score / self.unit)

    @property
    def closed(self) -> bool:
        return self.bound <= self.floor

    @property
    def gap(self) -> float:
        return 0.0 if self.closed else self.bound - self.score

    def offer(self, states: np.ndarray) -> None:
        value = score(self.graph, states)
        if value > self.score:
            self.score, self.states = value, states.copy()

    def tighten(self, bound: float) -> None:
        self.bound = min(self.bound, float(bound))

    def close(self) -> None:
        """Record a proof that nothing is better."""
        self.bound = -inf

    @contextmanager
    def within(self, part: Restriction, rest: float = -inf) -> Iterator["Incumbent"]:
        """The same problem on some of the states. Its result is taken over, where `rest` bounds the other states."""
        inner = Incumbent(part.graph, self.score, self.bound, None if self.states is None else part.lower(self.states))
        yield inner
        if inner.states is not None:
            self.offer(part.lift(inner.states))
        self.tighten(rest if inner.closed else max(rest, inner.bound))

    def solution(self) -> Solution:
        """Raises `InfeasibleError` if the search has shown that every assignment is forbidden."""
        if self.states is None:
            return answer(
                self.graph, np.zeros(len(self.graph.variables), np.int64), None if self.closed else self.bound
            )
        return Solution(self.graph, self.states, self.score, self.score if self.closed else self.bound, self.closed)
