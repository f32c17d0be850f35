"""The examples' truth as more inputs of their model, so that terms can compare any assignment with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmtrack.dsl.absence import PRESENT, known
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
_IS_PRESENT = ".present"  # after a variable's name, the name of the truth about its presence


def truths(model: Model, examples: Sequence[Example]) -> list[Truth]:
    """Of each example, all with the same names."""
    given = [dict(_numbers(model, example)) for example in examples]
    blank = {name: np.full((1, values.shape[-1]), np.nan) for truth in given for name, values in truth.items()}
    for name, values in (item for truth in given for item in truth.items()):
        if values.shape[-1] != blank[name].shape[-1] and not np.isnan(values).all():
            raise InputError(f'The truth of "{name}" must be of one kind in all examples: points, boxes or states.')
    return [blank | truth for truth in given]


def count_known(truth: Truth) -> int:
    """How many points and labels it gives."""
    return sum(int(np.isfinite(values).all(axis=-1).sum()) for values in truth.values())


def as_inputs(truth: Truth) -> dict[str, np.ndarray]:
    return {_input(name): values for name, values in truth.items()}


@dataclass(frozen=True, eq=False)
class Target:
    """What the truth of one name is compared with: a point or a box, or if `discrete` a state or a presence."""

    name: str
    value: Expr
    discrete: bool

    @property
    def _first(self) -> Expr:
        """The first number of the truth in the current frame, or at each entry of a field."""
        truth = Input(_input(self.name))
        return truth[..., 0] if self.value.node.on_fields else per_frame(truth)[0]

    @property
    def miss(self) -> Expr:
        """A point's distance from its truth, infinite if it has no place; 1 for a wrong state; 0 if unknown."""
        if self.discrete:
            wrong = self.value != self._first
        else:
            away = distance(self.value, per_frame(Input(_input(self.name))))
            wrong = where(np.isnan(away), np.inf, away)
        return where(np.isnan(self._first), 0, wrong)

    @property
    def absences(self) -> list[Expr]:
        """If it reads an optional variable, whether it has no value though the truth is known. Its `miss` is then 0."""
        has_value = known(self.value.node)
        return [~Expr(has_value) & ~np.isnan(self._first)] if has_value.scope else []

    @property
    def error(self) -> Expr:
        """From 0 to 1: a point's grows with its distance from the truth up to the `REACH`, and a wrong state's is 1."""
        return self.miss if self.discrete else minimum(self.miss / Input(REACH), 1)


def targets(model: Model, truth: Truth) -> Iterator[Target]:
    declared = _declared(model)
    for name, values in truth.items():
        if name not in declared and name.endswith(_IS_PRESENT) and name not in model.outputs:
            yield Target(name, Expr(make("column", [declared[name.removesuffix(_IS_PRESENT)]], PRESENT)), True)
        elif name in declared and name not in model.outputs and values.shape[-1] == 1:
            yield Target(name, Expr(make("column", [declared[name]], "state")), True)
        else:
            yield Target(name, model.output(name), False)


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


def _declared(model: Model) -> dict[str, Node]:
    return {**model.variables, **model.fields}


def _input(name: str) -> str:
    return f"the truth of {name}"


def _numbers(model: Model, example: Example) -> Iterator[tuple[str, np.ndarray]]:
    """Each truth as (frames, n) or (*field, 1), with NaN for unknown. Presence counts only where no more is known."""
    declared, presences = _declared(model), {}
    for name, value in _by_name(example.present, "present").items():
        if name not in declared or not declared[name].data.optional:
            optional = [own for own, variable in declared.items() if variable.data.optional]
            raise InputError(f"present= does not fit the model. {unknown('optional variable', name, optional)}")
        presences[name] = _as_states(name + _IS_PRESENT, _entries(model, name, value), (False, True))
    for name, value in _by_name({} if example.truth is None else example.truth, "truth").items():
        if name not in declared and name not in model.outputs:
            names = [*model.outputs, *declared]
            raise InputError(f"The truth does not fit the model. {unknown('output', name, names)}")
        labels = None if name in model.outputs else declared[name].data.labels
        given = _entries(model, name, value, labels)
        if name in presences:
            if len(given) != len(presences[name]):
                raise InputError(f'The truth of "{name}" and its present= must have the same frames or entries.')
            given[presences[name][..., 0] == 0] = None
        if labels is not None:
            found = _as_states(name, given, labels)
        elif name in model.fields or (name not in model.outputs and given.size == len(given)):
            found = _as_indices(name, given if name in model.fields else given.ravel())
        else:
            points = given.astype(float).reshape(len(given), -1)
            found = np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)
        if name in presences:
            presences[name][np.isfinite(found).all(axis=-1)] = np.nan
        yield name, found
    yield from ((name + _IS_PRESENT, values) for name, values in presences.items())


def _by_name(given: Any, argument: str) -> dict[Any, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"An example's {argument} is a dictionary by variable, and not a {type(given).__name__}.")
    return {getattr(key, "name", key): value for key, value in given.items()}


def _entries(model: Model, name: str, value: Any, labels: Sequence[Any] | None = None) -> np.ndarray:
    """A new array whose first axes are the frames, or a field's entries."""
    if name in model.fields:
        return np.array(value, object)
    given = [value] if model.time == "frame" else value
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise InputError(f'The model is over time, so the truth of "{name}" needs a value for each frame.')
    return np.array(given, object) if labels is None else np.fromiter(given, object)  # a label may be a tuple


def _as_states(name: str, given: np.ndarray, labels: Sequence[Any]) -> np.ndarray:
    states = {label: float(state) for state, label in enumerate(labels)} | {None: np.nan}
    listed = [None if label != label else label for label in given.flat]  # NaN, which pandas has for a missing label
    if stray := [label for label in listed if label not in states]:
        raise InputError(unknown(f'label of "{name}" called', stray[0], labels))
    return np.reshape([states[label] for label in listed], (*given.shape, 1))


def _as_indices(name: str, given: np.ndarray) -> np.ndarray:
    if any(isinstance(own, bool | np.bool_ | str) for own in given.flat) or (given.astype(float) % 1 > 0).any():
        raise InputError(
            f'"{name}" has candidates, so its truth is the index of one, as in solution["{name}"].state; or a point, '
            "unless it is a field. Say whether it is there with Example(..., present=...)."
        )
    indices = given.astype(float)[..., None]
    return np.where(indices < 0, np.nan, indices)
