"""How solvers wrap up: the score comes from the assignment, and `optimal` from a bound that meets it."""

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InfeasibleError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import score
from pgmtrack.graph.solution import Solution


def tolerance(value: float) -> float:
    """The rounding that sums in float64 may carry. A bound this close to a score proves it."""
    return 1e-9 + 1e-12 * abs(value) if abs(value) < inf else 0.0


def infeasible() -> InfeasibleError:
    return InfeasibleError("Every assignment is forbidden (scores -inf). Check the hard constraints and the evidence.")


def answer(graph: FactorGraph, states: ArrayLike, bound: float | None = inf) -> Solution:
    """The solution with these states. `bound` is a score that nothing beats, or None if the states are proved optimal.

    Raises `InfeasibleError` if that shows that every assignment is forbidden.
    """
    value = score(graph, states)
    optimal = bool(bound is None or bound <= value + tolerance(value))
    if optimal and value == -inf:
        raise infeasible()
    return Solution(graph, np.asarray(states, np.int64), value, value if optimal else float(bound or 0.0), optimal)
