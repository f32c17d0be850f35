"""Maximum likelihood for continuous variables: the density of the known values, with the rest integrated out.

That is log Z with the truth clamped less log Z without, and its gradient is the same difference of expected statistics.
The weight of a square is a precision, which may be anywhere over many powers of ten, so L-BFGS-B moves its log.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from pgmtrack.compiler.binding import prepare
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, SolverError
from pgmtrack.learning.examples import Example
from pgmtrack.learning.layout import Layout, Values
from pgmtrack.learning.record import Record
from pgmtrack.solvers.sums.inference import marginals, sample

DRAWS = 24  # of an example, that show how each statistic varies
TOLERANCE = 1e-11  # the share of the objective that a step must gain
_FAR = 1e6  # standard deviations, at which only a square keeps its sign
_MOST_FOLDS = 50.0  # of e, by which a precision may move


def maximise_density(
    model: AnyModel, examples: Sequence[Example], start: Values, cost: float, rounds: int, record: Record
) -> Values:
    """The weights after `rounds` steps at most. Each has a Gaussian prior about its start, of variance `cost`."""
    layout, problems = Layout(model.weights), [(prepare(model, **own.inputs), own.truth or {}) for own in examples]
    graphs: list[Any] = [problem.bind(start) for problem, _ in problems]
    counts = [int(np.isfinite(graph.vector(truth)).sum()) for graph, (_, truth) in zip(graphs, problems, strict=True)]
    if not (known := sum(counts)):
        raise InputError(
            "No example has a known value in its truth. To learn from observations alone, make them a variable of "
            "the model, and give them as its truth."
        )
    if not graphs[0].quadratic:
        raise SolverError(graphs[0].not_normal + ' Fit it with squares in place of the losses, or by method="grid".')
    centre, (is_square, units) = layout.flatten(start), _scales(layout, graphs[int(np.argmax(counts))])
    logged, values_seen = is_square & (centre != 0), list[float]()

    def weights(point: np.ndarray) -> np.ndarray:
        moved = np.where(logged, centre * np.exp(np.where(logged, point, 0)), centre + units * point)
        return moved.clip(layout.lower, layout.upper)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope, flat = point @ point / (2 * cost), point / cost, weights(point)
        try:
            for problem, truth in problems:
                surprise, gradient = _surprise(problem.bind(start | layout.unflatten(flat)), truth)
                value, slope = value + surprise, slope + np.where(logged, flat, units) * layout.flatten(gradient)
        except SolverError:  # no longer concave, so the line search must come back
            if not values_seen:
                raise
            return max(values_seen) + 1, np.zeros(len(point))
        values_seen.append(value / known)
        return value / known, slope / known

    def report(intermediate_result: OptimizeResult) -> None:
        record.report({"objective": float(intermediate_result.fun)})

    limits = np.stack([layout.lower, layout.upper])
    with np.errstate(all="ignore"):
        folds = np.sort(np.log((limits / centre).clip(0)).clip(-_MOST_FOLDS, _MOST_FOLDS), axis=0)
    bounds, options = np.where(logged, folds, (limits - centre) / units).T, {"maxiter": rounds, "ftol": TOLERANCE}
    found = minimize(objective, 0 * centre, (), "L-BFGS-B", True, bounds=bounds, callback=report, options=options)
    return start | layout.unflatten(weights(found.x))


def _surprise(graph: Any, truth: Any) -> tuple[float, Values]:
    """Minus the log density of the truth, and its gradient."""
    free: Any = marginals(graph)
    held: Any = marginals(graph.clamped(truth))
    gradient = graph.source.statistics(lambda part: free.expected_score(part) - held.expected_score(part))
    return free.log_z - held.log_z, gradient


def _scales(layout: Layout, graph: Any) -> tuple[np.ndarray, np.ndarray]:
    """Which weights multiply squares, and the change of each that moves the score by about 1 for each unknown."""
    draws = np.array([draw.states for draw in sample(graph, DRAWS)])
    probes = np.vstack([draws, _FAR * (draws - draws.mean(axis=0))])
    found = graph.source.statistics(lambda part: np.array([part.score(x) for x in probes]))
    near, far = np.split(
        layout.rows({key: np.moveaxis(own, -1, 0) for key, own in found.items()}, len(probes), float), 2
    )
    spread = near.std(axis=0) / np.sqrt(draws.shape[1])
    return np.asarray((far > 0).all(axis=0) | (far < 0).all(axis=0)), 1 / np.where(spread > 0, spread, 1)
