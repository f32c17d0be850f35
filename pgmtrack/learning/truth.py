"""The examples' truth as more inputs of their model, so that terms can compare any assignment with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pgmtrack.dsl.absence import PRESENT
from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.functions import distance, minimum, per_frame, where
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Node, make
from pgmtrack.dsl.variables import Input
from pgmtrack.errors import InputError, unknown
from pgmtrack.learning.examples import Example

Truth = dict[str, np.ndarray]  # by name (frames or 1, n), or (*field, 1): points, boxes or states. NaN is unknown.
Reach = float | Callable[[Truth], float] | None

REACH = "the reach"  # the input with the distance from which a point is wholly wrong
USUAL_REACH = 0.12  # of the diagonal of the box around the true points: the threshold of PCK@0.2


def truths(model: Model, examples: Sequence[Example]) -> list[Truth]:
    """Of each example, all with the same names."""
    given = [dict(_numbers(model, example.truth or {})) for example in examples]
    blank = {name: np.full((1, values.shape[-1]), np.nan) for truth in given for name, values in truth.items()}
    return [blank | truth for truth in given]


def count_known(truth: Truth) -> int:
    """How many points and labels it gives."""
    return sum(int(np.isfinite(values).all(axis=-1).sum()) for values in truth.values())


def as_inputs(truth: Truth) -> dict[str, np.ndarray]:
    return {_input(name): values for name, values in truth.items()}


def is_label(model: Model, name: str) -> bool:
    return _labels(model, name) is not None


def miss(model: Model, name: str) -> Expr:
    """A point's distance from its truth, infinite if it has no place; for a label, 1 if it is wrong. 0 if unknown."""
    if is_label(model, name):
        wrong = Expr(make("column", [_declared(model)[name]], "state")) != _first(model, name)
    else:
        away = distance(model.output(name), per_frame(Input(_input(name))))
        wrong = where(np.isnan(away), np.inf, away)
    return where(np.isnan(_first(model, name)), 0, wrong)


def absences(model: Model, name: str) -> list[Expr]:
    """For each optional variable behind the name, whether it is absent though the truth is known. Its `miss` is 0."""
    names = [name] if is_label(model, name) else [member.name for member in model.output(name).node.scope]
    optional = (variable for variable in map(_declared(model).__getitem__, names) if variable.data.optional)
    return [~Expr(make("column", [own], PRESENT)) & ~np.isnan(_first(model, name)) for own in optional]


def error(model: Model, name: str) -> Expr:
    """From 0 to 1: a point's grows with its distance from the truth up to the `REACH`, and a wrong label's is 1."""
    return miss(model, name) if is_label(model, name) else minimum(miss(model, name) / Input(REACH), 1)


def usual_reach(truth: Mapping[str, np.ndarray]) -> float:
    """In proportion to the spread of the true points, and at least 1."""
    corners = [values.reshape(len(values), -1, 2) for values in truth.values() if values.shape[-1] in (2, 4)]
    if not corners:
        return 1.0
    frames = max(map(len, corners))
    points = np.concatenate([np.broadcast_to(own, (frames, *own.shape[1:])) for own in corners], axis=1)
    sizes = np.linalg.norm(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1), axis=-1)
    sizes = sizes[sizes > 0]
    return max(USUAL_REACH * float(np.median(sizes)), 1.0) if sizes.size else 1.0


def _first(model: Model, name: str) -> Expr:
    """The first number of the truth in the current frame, or at each entry of a field."""
    truth = Input(_input(name))
    return truth[..., 0] if name in model.fields else per_frame(truth)[0]


def _declared(model: Model) -> dict[str, Node]:
    return {**model.variables, **model.fields}


def _input(name: str) -> str:
    return f"the truth of {name}"


def _labels(model: Model, name: str) -> tuple[Any, ...] | None:
    if name not in (names := {**model.outputs, **_declared(model)}):
        raise InputError(f"The truth does not fit the model. {unknown('output', name, names)}")
    return None if name in model.outputs else _declared(model)[name].data.labels


def _numbers(model: Model, truth: Mapping[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Each truth as (frames, n), with NaN for unknown: a point or box as it is, and a label as its state."""
    for key, value in truth.items():
        name = getattr(key, "name", key)
        labels, given = _labels(model, name), [value] if model.time == "frame" else value
        if isinstance(given, str) or not hasattr(given, "__len__"):
            raise InputError(f'The model is over time, so the truth of "{name}" needs a value for each frame.')
        shape: tuple[int, ...] = (-1,)
        if name in model.fields:
            if labels is None:
                raise InputError(f'The truth of a field is its labels, and "{name}" has candidates in their place.')
            shape, given = np.shape(value), np.array(value, object).ravel()
        if labels is None:
            points = np.asarray(given, float).reshape(len(given), -1)
            yield name, np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)
            continue
        states = {label: float(state) for state, label in enumerate(labels)} | {None: np.nan}
        given = [None if label != label else label for label in given]  # NaN, which pandas has for a missing label
        if stray := [label for label in given if label not in states]:
            raise InputError(unknown(f'label of "{name}" called', stray[0], labels))
        yield name, np.reshape([states[label] for label in given], (*shape, 1))
