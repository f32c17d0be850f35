"""The truth of a batch as the states that agree with it. What it leaves open is latent."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pgmtrack.compiler.bound import bound_model
from pgmtrack.dsl.absence import PRESENT
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, unknown
from pgmtrack.graph.states import PADDING
from pgmtrack.torch.inputs import as_numbers
from pgmtrack.torch.pieces import Piece


def truth_arrays(model: AnyModel, truth: Any) -> dict[str, np.ndarray]:
    """By the variables' names. A model of one variable needs no name."""
    names = list({name: None for own in model.alternatives for name in (*own.variables, *own.fields)})
    if not isinstance(truth, Mapping) and len(names) != 1:
        raise InputError(f'The truth is a dictionary by variable, as in {{"{names[0]}": states}}.')
    named = truth if isinstance(truth, Mapping) else {names[0]: truth}
    given = {str(getattr(key, "name", key)): own for key, own in named.items()}
    if stray := [name for name in given if name not in names]:
        raise InputError(unknown("variable", stray[0], names))
    return {name: as_numbers(own) if torch.is_tensor(own) else np.asarray(own) for name, own in given.items()}


def wrong_states(piece: Piece, truth: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each of all the piece's states, whether it contradicts the truth."""
    variables, model = piece.graph.variables, bound_model(piece.graph).model
    wrong = np.zeros(variables.starts[-1], bool)
    for name in truth.keys() & {*model.variables, *model.fields}:
        own, given = piece.indices(name), truth[name][piece.examples]
        states = np.arange(variables.sizes[own].max(initial=0))
        if given.dtype.kind in "iub" and given.shape == own.shape:
            if given.max(initial=0) >= len(states):
                raise InputError(f'The truth of "{name}" has the state {given.max()}, and there are {len(states)}.')
            found = (given[..., None] != states) & (given[..., None] >= 0)
        elif given.dtype.kind == "f" and given.shape[:-1] == own.shape and name in model.variables:
            found = _not_nearest(piece, name, given.reshape(own.size, 1, -1))
        else:
            raise InputError(
                f'The truth of "{name}" is {given.dtype} of shape {given.shape[1:]} for each example. Give whole '
                f"numbers of shape {own.shape[1:]} for its states, or floats with one more axis for points."
            )
        wrong[variables.starts[own].reshape(-1, 1) + states] = found.reshape(own.size, len(states))
    return wrong


def _not_nearest(piece: Piece, name: str, points: np.ndarray) -> np.ndarray:
    """Of places that are equally near the first counts, in all its types. Every state agrees with NaN."""
    bound = bound_model(piece.graph)
    variable = bound.model.variables[name]
    domain = bound.evaluator.domain(variable)
    if "xy" not in domain or bound.model.time == "paths" or domain["xy"].shape[2:] != points.shape[2:]:
        raise InputError(f'"{name}" has no column xy that fits these points. Give its states, as whole numbers.')
    distances = np.square(domain["xy"] - points).sum(axis=-1)
    usable = ~np.isnan(distances) & domain.get(PRESENT, True) & ~np.asarray(domain.get(PADDING, False))
    found = np.arange(domain.count) != np.where(usable, distances, np.inf).argmin(axis=1, keepdims=True)
    return np.tile(found & ~np.isnan(points).any(axis=2), variable.data.types)
