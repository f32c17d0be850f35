"""`fit`: the weights of any model from examples, by the method that suits them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_files import Weights
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError, unknown
from pgmtrack.learning.examples import Example
from pgmtrack.learning.grid_search import Grid, Values, axis_by_axis, full_grid
from pgmtrack.learning.loss import mean_error, scored
from pgmtrack.learning.rounds import Figures, Report, least_error
from pgmtrack.learning.structured import structured_svm

METHODS = ("svm", "grid")
ROUNDS, COST = 20, 100.0


def fit(
    model: AnyModel,
    examples: Iterable[Example] = (),
    weights: Mapping[Any, Any] | None = None,
    method: str = "svm",
    *,
    rounds: int = ROUNDS,
    cost: float = COST,
    grid: Grid | None = None,
    error: Callable[[Values], float] | None = None,
    reach: float | None = None,
    solver: str = "auto",
    progress: Report | None = None,
) -> Weights:
    """Of all the weights that the method visits, the starting ones included, those with the least error.

    "svm" is a structured SVM, regularised towards the starting `weights`, and less so for a higher `cost`. "grid" tries
    every combination in `grid`, which maps keys to lists of values; without one, it rescales each weight in turn.
    The error is the mean over the examples' points, each counting 1 from `reach` pixels on, unless you give an `error`
    function of the weights. Each round's figures go to `progress`, and into the result's `about["history"]`.
    """
    examples = list(examples)
    _check(model, examples, method, grid)
    if rounds < 1 or not cost > 0 or not (reach is None or reach > 0):
        raise InputError(f"rounds, cost and reach must be positive, and are {rounds}, {cost} and {reach}.")
    start = weight_values(model.weights, weights)
    start |= {key: np.clip(start[key], declared.lower, declared.upper) for key, declared in model.weights.items()}
    judged = scored(model, examples, reach) if method == "svm" or error is None else []
    error = error or partial(mean_error, judged, solver=solver)

    def visits() -> Iterator[tuple[Values, Figures]]:
        yield start, {"error": (first := error(start))}
        if method == "svm":
            for values, objective in islice(structured_svm(model.weights, judged, start, cost, solver), rounds):
                yield values, {"error": error(values), "objective": objective}
        elif grid:
            for values, found in full_grid(model.weights, error, start, grid):
                yield values, {"error": found}
        else:
            for values, found in islice(axis_by_axis(model.weights, error, start, first), rounds):
                yield values, {"error": found}

    return least_error(visits(), progress, method=method, examples=len(examples))


def _check(model: AnyModel, examples: Sequence[Example], method: str, grid: Grid | None) -> None:
    if method not in METHODS:
        raise InputError(unknown("method", method, METHODS))
    if grid and method != "grid":
        raise InputError('A grid is searched only with method="grid".')
    if not grid and not any(weight.optimised for weight in model.weights.values()):
        raise ModelError("The model has no pg.weight to fit. Multiply its terms by some.")
    if any(example.truth is None or example.types for example in examples):
        raise InputError(
            "Some examples are negatives or fix types, which train a detector. Use pg.fit_latent for those."
        )
