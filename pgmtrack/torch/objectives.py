"""What a layer computes on one piece of a batch, each with the way back from its own gradient to the model's.

The way back from marginals is a derivative of the gradient of log Z, along a change of the states' own scores. It is
taken by central differences in float64 (Domke 2010), so it serves every kind of factor and every method.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pgmtrack.solvers.solving import solve
from pgmtrack.torch.pieces import Piece, Totals
from pgmtrack.torch.truth import wrong_states

_STEPS = {"exact": 1e-5, "gibbs": 0.3}  # the largest change of a score, so that differences outweigh a method's noise
_STEP_OF_MESSAGES, _LEAST_STEEP = 1e-2, 100.0
_STEP_LIMIT = 2e9  # a hard loopy example gives its best answer after about two seconds


class Result(NamedTuple):
    """Values with a row for each example, and what adds the gradient of their sum under some multipliers."""

    values: np.ndarray
    back: Callable[[np.ndarray, Totals], None]
    exact: bool
    cancels: bool = False  # `back` adds large parts of opposite signs, so its totals need float64


def log_z(piece: Piece, method: str, truth: Mapping[str, np.ndarray] | None = None) -> Result:
    """Over the assignments that agree with the truth, if there is one."""
    wrong = None if truth is None else wrong_states(piece, truth)
    if wrong is not None and (states := _only(piece, wrong)) is not None:
        return _scored(piece, states)
    sums = piece.sums(None if wrong is None else np.where(wrong, -np.inf, 0), method)
    return Result(sums.log_z(), lambda *own: piece.add_gradient(sums.marginals(), *own), sums.method == "exact")


def best_score(piece: Piece, solver: str, truth: Mapping[str, np.ndarray], agreeing: bool) -> Result:
    """Of the assignments that are `agreeing` with the truth; or else of all, with 1 more for each wrong variable."""
    wrong = wrong_states(piece, truth)
    if agreeing and (states := _only(piece, wrong)) is not None:
        return _scored(piece, states)
    graph = piece.plus(np.where(wrong, -np.inf if agreeing else 1.0, 0), piece.graph.dtype)
    solution = solve(graph, piece.solver(solver), step_limit=_STEP_LIMIT)
    errors = wrong[graph.variables.starts[:-1] + solution.states].reshape(piece.count, -1).sum(axis=1)
    found = _scored(piece, solution.states)
    return Result(found.values + errors, found.back, solution.optimal)


def best_states(piece: Piece, solver: str) -> Result:
    """Each example's score, and then the state of each of its variables."""
    solution = solve(piece.graph, piece.solver(solver), step_limit=_STEP_LIMIT)
    values = np.column_stack([piece.scores(solution.states), solution.states.reshape(piece.count, -1)])
    return Result(values, lambda *_: None, solution.optimal)


def probabilities(piece: Piece, method: str) -> Result:
    """Of all states, one variable after another."""
    sums = piece.sums(None, method)
    chances, variables = sums.marginals().probabilities.reshape(piece.count, -1), piece.graph.variables
    starts = variables.starts[: len(variables) // piece.count + 1]  # of one example
    step = _STEPS.get(sums.method, _STEP_OF_MESSAGES)

    def add(scores: np.ndarray, shares: np.ndarray, totals: Totals) -> None:
        piece.add_gradient(piece.sums(scores.ravel(), sums.method).marginals(), shares, totals)

    def back(multipliers: np.ndarray, totals: Totals) -> None:
        multipliers = np.where(chances > 0, multipliers, 0)
        usual = np.add.reduceat(chances * abs(multipliers), starts[:-1], axis=1).max(axis=1, keepdims=True)
        is_steep = abs(multipliers) > usual * max(1 / step, _LEAST_STEEP)
        gentle = np.where(is_steep, 0, multipliers)
        if (sizes := abs(gentle).max(axis=1, keepdims=True)).any():
            for sign in (1, -1):
                add(sign * step * gentle / np.where(sizes, sizes, 1), sign * sizes[:, 0] / (2 * step), totals)
        # A loss on the log of a tiny probability would drown in rounding. For one variable, conditioning is exact.
        for sign in (1, -1):
            steep, masses = np.where(is_steep, np.maximum(sign * multipliers, 0), 0), np.zeros(piece.count)
            for variable in np.flatnonzero(np.add.reduceat(steep.any(axis=0), starts[:-1])):
                own, scores = np.s_[:, starts[variable] : starts[variable + 1]], np.zeros(chances.shape)
                mass = (chances[own] * steep[own]).sum(axis=1)
                with np.errstate(divide="ignore"):
                    scores[own] = np.where(mass[:, None] > 0, np.log(steep[own]), 0)
                add(scores, sign * mass, totals)
                masses += mass
            if masses.any():
                piece.add_gradient(sums.marginals(), -sign * masses, totals)

    values = np.where(chances.any(axis=1, keepdims=True), chances, -np.inf)
    return Result(values, back, sums.method == "exact", cancels=True)


def _only(piece: Piece, wrong: np.ndarray) -> np.ndarray | None:
    """The assignment, if the truth leaves just one."""
    right, starts = np.flatnonzero(~wrong), piece.graph.variables.starts[:-1]
    return right - starts if len(right) == len(starts) else None


def _scored(piece: Piece, states: np.ndarray) -> Result:
    return Result(piece.scores(states), lambda *own: piece.add_gradient(states, *own), True)
