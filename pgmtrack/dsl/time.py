"""One model, spread over time and collapsed again (Tokola et al. 2013, equations 1 to 6). The weights stay the same."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import numpy as np

from pgmtrack.dsl.extensions import Plugin
from pgmtrack.dsl.model import Model, OneOf, one_of
from pgmtrack.dsl.node import Declaration, Literal, Node, make
from pgmtrack.dsl.variables import Variable, as_is
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.states import States

SomeModel = TypeVar("SomeModel", Model, OneOf)


def over_time(model: SomeModel, *terms: Any) -> SomeModel:
    """A model with a state for each variable in each frame.

    A term counts in every frame for which all the frames that it reads exist. The inputs settle how many there are.

    Parameters
    ----------
    model
        Scores each frame.
    *terms
        Tie frames together through `.next`, as in `-pg.distance(wrist, wrist.next)`.
    """
    if isinstance(model, OneOf):
        return one_of(*(over_time(member, *terms) for member in model.models))
    whole = Model(model, *terms)
    if whole.time == "paths":
        raise ModelError("This model is already collapsed. Apply pg.over_time first, then pg.collapse.")
    return whole.retimed("series", list(whole.terms), {})


def collapse(model: SomeModel, hypotheses: Mapping[Variable, Any] | Mapping[str, Any]) -> SomeModel:
    """One state for each variable in all frames: a whole path, scored by the sum of the model's terms along it.

    Terms over whole paths, such as `path_var`, may be added to the result.

    Parameters
    ----------
    model
        For one frame, or over time. The result has the same weights.
    hypotheses
        For every variable, or its name, the paths to choose among: an array (frames, paths) of its state indices,
        `States` with columns (frames, paths, ...), or an input or feature that gives either.
    """
    if isinstance(model, OneOf):
        return one_of(*(collapse(member, hypotheses) for member in model.models))
    if model.time == "paths":
        raise ModelError("This model is already collapsed.")
    paths = {}
    for key, given in cast(Mapping[Any, Any], hypotheses).items():
        name = key.name if isinstance(key, Variable) else key
        if name not in model.variables:
            raise ModelError(unknown("variable", name, model.variables))
        paths[name] = _path_variable(model.variables[name], as_is(given))
    if missing := [name for name in model.variables if name not in paths]:
        raise ModelError(f"pg.collapse needs hypotheses for every variable, and has none for {', '.join(missing)}.")
    return model.retimed("paths", [make("path_sum", [term], term.span) for term in model.terms], paths)


def _path_variable(variable: Node, hypotheses: Node) -> Node:
    declared = variable.data
    domain = make("feature", [make("constant", (), Literal.of(declared)), variable, hypotheses], Plugin(path_states))
    return make(
        "variable", [domain], Declaration(declared.name, labels=declared.labels, path=True, optional=declared.optional)
    )


class ChosenStates(States):
    """Paths through a variable's own states. The columns `state` and `type` say which."""


def path_states(declared: Declaration, domain: States, hypotheses: Any) -> States:
    """Hypotheses as a domain. Paths of state indices take their columns from the variable's own domain."""
    if isinstance(hypotheses, States):
        return hypotheses
    states, count = np.asarray(hypotheses), domain.count * declared.types
    fits = states.ndim == 2 and states.dtype.kind in "iu" and domain.frames in (1, len(states))
    if not fits or ((states < 0) | (states >= count)).any():
        raise ModelError(
            f'The hypotheses for "{declared.name}" must be pg.States, or integers (frames, paths) below {count}.'
        )
    types, places = np.divmod(states, domain.count)
    return ChosenStates(**{"state": places, "type": types} | {name: domain.take(name, places) for name in domain})
