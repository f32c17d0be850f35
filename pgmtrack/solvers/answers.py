"""How solvers wrap up: the score comes from the assignment, and `optimal` from a bound that meets it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InfeasibleError
from pgmtrack.graph.factor_graph import FactorGraph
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
    """The solution with these states. `bound` is a score that nothing beats, or None if the states are proved optimal.

    Raises `InfeasibleError` if that shows that every assignment is forbidden.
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

    @property
    def floor(self) -> float:
        """What a bound has to exceed, for anything under it to be worth a look."""
        return self.score + tolerance(self.score)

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

    def adopt(self, inner: "Incumbent", lift: Callable[[np.ndarray], np.ndarray], rest: float = -inf) -> None:
        """Take over the result of a search of part of the assignments. `rest` bounds the other assignments."""
        if inner.states is not None:
            self.offer(lift(inner.states))
        self.tighten(rest if inner.closed else max(rest, inner.bound))

    def solution(self) -> Solution:
        states = np.zeros(len(self.graph.variables), np.int64) if self.states is None else self.states
        return answer(self.graph, states, None if self.closed else self.bound)
