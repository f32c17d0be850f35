"""The maximum of a Gaussian graph, by Newton's steps from one factorisation.

The first step is the answer, and the next ones take out its rounding error. A robust loss lies under its tangent in the
squared residual, so maximising with the tangent in its place can only raise the score (iteratively reweighted least
squares). That costs a factorisation a round, and finds a local maximum.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.errors import InputError, SolverError, unknown
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.budget import SECONDS_PER_STEP, Budget, checked_limit, in_bytes
from pgmtrack.solvers.gaussian.precision import Envelope, Precision

NAME = "cholesky"
ROUNDS = 200  # of reweighting, at most
TOLERANCE = 1e-10  # the gain for each unknown, in a round, at which reweighting has converged
_REFINEMENTS = 12
_STEPS_PER_ENTRY = 40  # of the envelope and of the products, besides the multiplications


@dataclass(frozen=True, eq=False)
class RealSolution(Solution):
    """Its `states` are the values of all unknowns, and `solution[variable]` is an array."""

    graph: Any

    @property
    def assignment(self) -> Any:
        return {name: self[name] for name in self.graph.shapes}

    def __getitem__(self, key: Hashable) -> Any:
        return self.states[self.graph.find(key)]


class Peak(NamedTuple):
    x: np.ndarray
    score: float
    gap: float  # how much another step would gain
    precision: Precision
    drift: float
    converged: bool


def find_peak(
    graph: GaussianGraph,
    budget: Budget,
    start: Any = None,
    rounds: int | None = None,
    tolerance: float | None = None,
    curved: bool = True,
) -> Peak:
    """Without a `start`, reweighting begins from plain least squares. If `curved`, the precision is the peak's own."""
    if (graph.robust.strengths > 0).any():
        term = graph.term(int(graph.robust.strengths.argmax()), True)
        raise SolverError(f"The term {term} rewards a large residual, so it has no maximum. Subtract the loss.")
    start = start.assignment if isinstance(start, Solution) else start
    envelope, x = Envelope.of(graph), np.nan_to_num(graph.fixed) if start is None else graph.whole(start)
    products = np.zeros(len(graph.weights)) if start is None else np.multiply(*graph.sides(x))
    precision = Precision.of(envelope, _tangent(graph, products), budget.memory)
    drift, steps = precision.drift(), _steps(envelope)
    if graph.quadratic:
        x = x + _step(graph, precision, graph.sides(x))[0]
        for _ in range(_REFINEMENTS):
            step, gap = _step(graph, precision, graph.sides(x))
            x += step
            if np.abs(step).max() <= 1e-10 * np.abs(x).max():
                break
        return Peak(x, graph.score(x), gap, precision, drift, True)
    least = (TOLERANCE if tolerance is None else tolerance) * len(x)
    sides = graph.sides(x)
    for done in range(1, (rounds or ROUNDS) + 1):
        step, gap = _step(graph, precision, sides)
        x += step
        sides, converged = graph.sides(x), gap <= least and (done > 1 or start is not None)
        budget.spend(steps)
        last = converged or budget.over or done == (rounds or ROUNDS)
        if curved or not last:
            precision = Precision.of(envelope, _tangent(graph, np.multiply(*sides)), budget.memory)
        if last:
            break
    return Peak(x, graph.score(x), inf, precision, drift, converged)


def solve_gaussian(graph: GaussianGraph, solver: Any, budget: Budget, start: Any, options: dict[str, Any]) -> Solution:
    if solver not in ("auto", NAME):
        raise SolverError(f'solver "{getattr(solver, "__name__", solver)}" is for discrete variables. Use "auto".')
    if stray := options.keys() - {"rounds", "tolerance"}:
        raise InputError(f'solver "{NAME}": {unknown("option", min(stray), ["rounds", "tolerance"])}')
    rounds, tolerance = options.get("rounds", ROUNDS), checked_limit("tolerance", options.get("tolerance", TOLERANCE))
    if not isinstance(rounds, int | np.integer) or rounds < 1:
        raise InputError(f"rounds must be a whole number, one or more, and not {rounds!r}.")
    peak = find_peak(graph, budget, start, int(rounds), tolerance, curved=False)
    return RealSolution(graph, peak.x, peak.score, peak.score + peak.gap, peak.gap <= 1e-9 + 1e-12 * abs(peak.score))


def plan_gaussian(graph: GaussianGraph) -> tuple[str, str, float, float, str]:
    """The fields of a `Plan`."""
    envelope, reason = Envelope.of(graph), "the score is quadratic in continuous variables"
    seconds = _steps(envelope) * SECONDS_PER_STEP
    if not graph.quadratic:
        reason += ", but for robust terms. Those are reweighted, to a maximum that is not proven the best"
    lines = [
        f"{len(envelope.order):,} continuous unknowns, {len(graph.weights):,} products of them, "
        f"{np.count_nonzero(graph.robust.strengths):,} robust losses",
        f"Band: {envelope.widths.max(initial=0):,} wide at most, with {envelope.widths.sum():,} entries.",
        f"Solver: {NAME}, because {reason}.",
        f"Predicted: about {max(1e3 * seconds, 1):,.0f} ms{' a round' * (not graph.quadratic)} and "
        f"{in_bytes(envelope.memory)} of memory.",
    ]
    return NAME, reason, seconds, envelope.memory, "\n".join(lines)


def _steps(envelope: Envelope) -> float:
    return envelope.steps / 2 + _STEPS_PER_ENTRY * float(envelope.widths.sum() + envelope.graph.left.matrix.nnz) / 2


def _tangent(graph: GaussianGraph, products: np.ndarray) -> np.ndarray:
    """The weights of the products in the quadratic that touches the score from below, where they have these values."""
    if graph.quadratic:
        return graph.weights
    losses, slopes = graph.robust.losses(products)
    if not np.isfinite(losses).all():
        term = graph.term(int(np.isfinite(losses).argmin()), True)
        raise SolverError(f"The term {term} takes the log of what is not positive. Write it as pg.cauchy(residual).")
    return graph.weights + (graph.robust.strengths * slopes) @ graph.robust.spreads.matrix


def _step(graph: GaussianGraph, precision: Precision, sides: tuple[np.ndarray, ...]) -> tuple[np.ndarray, float]:
    """The way to the quadratic's maximum, and what it gains."""
    slope = (precision.weights * sides[1]) @ graph.left.matrix
    slope += slope if graph.right is graph.left else (precision.weights * sides[0]) @ graph.right.matrix
    slope += graph.linear
    step = precision.solve(slope)
    return step, max(float(step @ slope) / 2, 0.0)
