"""The task's error as one more term of the model, so that any solver does loss-augmented inference, exactly.

A point's error grows with its distance from the truth, up to 1 at the `reach`. A label's is 1 if it is wrong.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmtrack.compiler.binding import Problem, prepare
from pgmtrack.compiler.gradient import statistics
from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.functions import distance, minimum, per_frame, where
from pgmtrack.dsl.model import AnyModel, Model, one_of
from pgmtrack.dsl.node import make
from pgmtrack.dsl.variables import Input
from pgmtrack.dsl.weights import Key, weight
from pgmtrack.errors import InputError, unknown
from pgmtrack.graph.solution import Solution
from pgmtrack.learning.examples import Example
from pgmtrack.solvers.solving import solve

LOSS = ("pgmtrack", "loss")  # the key of the error term's weight
REACH = 0.12  # of the diagonal of the box around the true points: the threshold of PCK@0.2
_REACH = "the reach"  # the name of its input
TIE_BREAK = 1e-6
STEP_LIMIT = 2e9  # a hard loopy example gives its best answer after about two seconds


@dataclass(frozen=True, eq=False)
class Scored:
    """An example that can be solved with its error counted. Its features are computed once."""

    problem: Problem
    known: int  # how many points and labels the truth gives

    def solve(self, weights: Mapping[Key, Any], loss_weight: float, solver: str) -> Solution:
        """The best assignment under the score plus `loss_weight` times the summed error."""
        return solve(self.problem.bind({**weights, LOSS: loss_weight}), solver, step_limit=STEP_LIMIT)

    def error(self, weights: Mapping[Key, Any], solver: str) -> float:
        """The summed error of the model's own answer, or of the worst of those that tie."""
        return float(statistics(self.solve(weights, TIE_BREAK, solver))[LOSS])


def mean_error(examples: Sequence[Scored], weights: Mapping[Key, Any], solver: str) -> float:
    return sum(example.error(weights, solver) for example in examples) / sum(example.known for example in examples)


def scored(model: AnyModel, examples: Sequence[Example], reach: float | None) -> list[Scored]:
    """The examples that have any truth, each with the model and its error term."""
    truths = [dict(_numbers(model.alternatives[0], example.truth or {})) for example in examples]
    widths = {name: values.shape[-1] for truth in truths for name, values in truth.items()}
    if not any(np.isfinite(values).any() for truth in truths for values in truth.values()):
        raise InputError("There is nothing to fit to: no example has a known point or label in its truth.")
    judged = [member + weight(LOSS) * _error(member, list(widths)) for member in model.alternatives]
    whole = judged[0] if isinstance(model, Model) else one_of(*judged)
    reaches = [reach or usual_reach(truth) for truth in truths]
    sized = [own for own in reaches if reach or own > 1]
    if not sized and any(_labels(model.alternatives[0], name) is None for name in widths):
        raise InputError("No example has points whose spread says how far off is wrong. Give that distance as reach=.")
    found = []
    for example, truth, own in zip(examples, truths, reaches, strict=True):
        inputs = {_input(name): truth.get(name, np.full((1, width), np.nan)) for name, width in widths.items()}
        given = {**example.inputs, **inputs, _REACH: own if reach or own > 1 else np.median(sized or [1])}
        if known := sum(int(np.isfinite(values).all(axis=1).sum()) for values in truth.values()):
            found.append(Scored(prepare(whole, **given), known))
    return found


def _input(name: str) -> str:
    return f"the truth of {name}"


def _labels(model: Model, name: str) -> tuple[Any, ...] | None:
    if name not in model.outputs and name not in model.variables:
        raise InputError(
            f"The truth does not fit the model. {unknown('output', name, {**model.outputs, **model.variables})}"
        )
    return None if name in model.outputs else model.variables[name].data.labels


def _numbers(model: Model, truth: Mapping[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Each truth as (frames, n), with NaN for unknown: a point or box as it is, and a label as its state."""
    for key, value in truth.items():
        name = getattr(key, "name", key)
        labels, given = _labels(model, name), [value] if model.time == "frame" else value
        if isinstance(given, str) or not hasattr(given, "__len__"):
            raise InputError(f'The model is over time, so the truth of "{name}" needs a value for each frame.')
        if labels is None:
            yield name, np.asarray(given, float).reshape(len(given), -1)
            continue
        states = {label: float(state) for state, label in enumerate(labels)} | {None: np.nan}
        if stray := [label for label in given if label not in states]:
            raise InputError(unknown(f'label of "{name}" called', stray[0], labels))
        yield name, np.array([[states[label]] for label in given])


def _error(model: Model, names: Sequence[str]) -> Expr:
    errors = []
    for name in names:
        truth = per_frame(Input(_input(name)))
        if _labels(model, name) is not None:
            wrong = Expr(make("column", [model.variables[name]], "state")) != truth[0]
        else:
            miss = distance(model.output(name), truth) / Input(_REACH)
            wrong = where(np.isnan(miss), 1, minimum(miss, 1))  # no answer is a wrong one
        errors.append(where(np.isnan(truth.sum()), 0, wrong))
    return sum(errors[1:], errors[0])


def usual_reach(truth: Mapping[str, np.ndarray]) -> float:
    """In proportion to the spread of the true points, and at least 1."""
    corners = [values.reshape(len(values), -1, 2) for values in truth.values() if values.shape[1] in (2, 4)]
    if not corners:
        return 1.0
    frames = max(map(len, corners))
    points = np.concatenate([np.broadcast_to(own, (frames, *own.shape[1:])) for own in corners], axis=1)
    sizes = np.linalg.norm(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1), axis=-1)
    sizes = sizes[sizes > 0]
    return max(REACH * float(np.median(sizes)), 1.0) if sizes.size else 1.0
