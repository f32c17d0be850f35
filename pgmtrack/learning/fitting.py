"""`fit`: the weights of any model from examples, by the method that suits them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pgmtrack.compiler.continuous import is_continuous
from pgmtrack.compiler.weight_files import Weights
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError, unknown
from pgmtrack.learning.evidence import observed
from pgmtrack.learning.examples import Example
from pgmtrack.learning.expectation_maximisation import expectation_maximisation
from pgmtrack.learning.gaussian_likelihood import maximise_density
from pgmtrack.learning.grid_search import Grid, axis_by_axis, full_grid
from pgmtrack.learning.layout import Layout, Values
from pgmtrack.learning.likelihood import maximise_likelihood
from pgmtrack.learning.loss import mean_error, scored
from pgmtrack.learning.record import Record, Report
from pgmtrack.learning.structured import structured_svm
from pgmtrack.learning.truth import Reach

USUAL_ROUNDS = {"svm": 20, "grid": 20, "likelihood": 100, "em": 100}
COST = 100.0


def fit(
    model: AnyModel,
    examples: Iterable[Example] = (),
    weights: Mapping[Any, Any] | None = None,
    method: str = "svm",
    *,
    rounds: int | None = None,
    cost: float = COST,
    grid: Grid | None = None,
    error: Callable[[Values], float] | None = None,
    reach: Reach = None,
    solver: str = "auto",
    marginals: str = "exact",
    progress: Report | None = None,
) -> Weights:
    """Fit a model's weights to examples. Whatever their truth leaves unknown is latent.

    Parameters
    ----------
    model
        Any model with a `weight`: of one frame, over time, collapsed, or a `one_of`.
    examples
        Its inputs, each with what is known of the answer.
    weights
        To start from, and the values declared with `fitted`. By default those declared.
    method
        "svm" is a structured SVM, for the best assignment. "likelihood" makes the truth probable, for marginals and
        means. "em" fits tables of log-probabilities over their last axis, and needs no truth. "grid" searches.
    rounds
        The most that the method takes: by default 20 for "svm" and "grid", and else 100.
    cost
        How far "svm" and "likelihood" trust the examples against the start. More regularises less.
    grid
        For "grid": lists of values by key, of which it tries every combination. Without one it rescales each weight.
    error
        A function of the weights, by which the best are chosen. By default "svm" and "grid" take the mean error of the
        examples' points and labels, and the other methods return their last weights.
    reach
        The distance from which a point is wholly wrong, or a function that gives it from an example's truth. By default
        it follows the spread of the true points; "likelihood" and "em" then take each point's nearest state as true.
    solver, marginals
        As `solve` takes its solver, for "svm" and "grid"; as `marginals` takes its method, for the other two.
    progress
        Is given each round's figures.

    Returns
    -------
    Weights
        With those figures as `about["history"]`. Under an error, they are never worse than the start.
    """
    examples = list(examples)
    _check(model, examples, method, grid)
    rounds = USUAL_ROUNDS[method] if rounds is None else rounds
    if rounds < 1 or not cost > 0 or not (reach is None or callable(reach) or reach > 0):
        raise InputError(f"rounds, cost and reach must be positive, and are {rounds}, {cost} and {reach}.")
    start = weight_values(model.weights, weights)
    start |= {key: np.clip(start[key], declared.lower, declared.upper) for key, declared in model.weights.items()}
    record = Record(progress)
    continuous = any(map(is_continuous, model.alternatives))
    if continuous and not (method == "likelihood" or (method == "grid" and error)):
        raise InputError('Fit continuous variables with method="likelihood", or with method="grid" and an error=.')
    if method in ("likelihood", "em"):
        layout, seen = Layout(model.weights), [] if continuous else observed(model, examples, reach)
        if error:
            record.offer(start, error(start))
        if continuous:
            last = maximise_density(model, examples, start, cost, rounds, record)
        elif method == "em":
            last = expectation_maximisation(layout, seen, start, weights or (), rounds, marginals, record)
        else:
            last = maximise_likelihood(layout, seen, start, cost, rounds, marginals, record)
        if error:
            record.offer(last, error(last))
        else:
            record.best = last
        return record.weights(method=method, examples=len(examples))

    judged = scored(model, examples, reach) if method == "svm" or error is None else []
    error = error or partial(mean_error, judged, solver=solver)
    record.offer(start, error(start))
    if method == "svm":
        for values, objective in islice(structured_svm(model.weights, judged, start, cost, solver), rounds):
            record.offer(values, error(values), objective=objective)
    elif grid:
        for values, found in full_grid(model.weights, error, start, grid):
            record.offer(values, found)
    else:
        for values, found in islice(axis_by_axis(model.weights, error, start, record.lowest), rounds):
            record.offer(values, found)
    return record.weights(method=method, examples=len(examples))


def _check(model: AnyModel, examples: Sequence[Example], method: str, grid: Grid | None) -> None:
    if method not in USUAL_ROUNDS:
        raise InputError(unknown("method", method, USUAL_ROUNDS))
    if grid and method != "grid":
        raise InputError('A grid is searched only with method="grid".')
    if not grid and not any(weight.optimised for weight in model.weights.values()):
        raise ModelError("The model has no pg.weight to fit. Multiply its terms by some.")
    if not examples and method != "grid":
        raise InputError("There is nothing to fit to. Give a list of pg.Example(inputs, truth).")
    negatives = method in ("svm", "grid") and any(own.truth is None and not own.present for own in examples)
    if negatives or any(example.types for example in examples):
        raise InputError(
            "Some examples are negatives or fix types, which train a detector. Use pg.fit_latent for those."
        )
