"""Matching the weights that a user brings to those that a model declares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_files import Weights
from pgmtrack.dsl.printing import key_text
from pgmtrack.dsl.weights import Key, Weight
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.arrays import as_array


def weight_values(declared: Mapping[Key, Weight], given: Mapping[Any, Any] | None) -> dict[Key, np.ndarray]:
    """A value for every declared weight: the given one, else its starting value."""
    if given is None:
        return {key: weight.initial for key, weight in declared.items()}
    if not isinstance(given, Mapping):
        raise ModelError("Weights are a dictionary from keys to values. For a file, pass pg.read_weights(path).")
    if isinstance(given, Weights):
        _check_covers(declared, given)
    elif stray := [key for key in given if key not in declared]:
        raise ModelError(unknown("weight", key_text(stray[0]), map(key_text, declared)))
    return {key: _checked(weight, given[key]) if key in given else weight.initial for key, weight in declared.items()}


def _check_covers(declared: Mapping[Key, Weight], fitted: Weights) -> None:
    """Fitted weights may hold more than this model needs, as for other joints, but must not leave it blank."""
    related = any(key in fitted for key in declared)
    missing = [key for key, weight in declared.items() if key not in fitted and not (related and weight.has_initial)]
    if missing:
        listed = "; ".join(map(key_text, missing[:5])) + ("; ..." if len(missing) > 5 else "")
        raise ModelError(
            f"These weights were fitted for another model or skeleton: they lack {len(missing)} of this one's "
            f"{len(declared)} ({listed}). Use the model that they were fitted for, or fit new ones."
        )


def _checked(weight: Weight, value: Any) -> np.ndarray:
    array = as_array(value)
    if array.shape != weight.shape:
        raise ModelError(
            f'Weight "{key_text(weight.key)}" has shape {array.shape}, and the model declares {weight.shape}.'
        )
    if array.dtype.kind not in "biuf" or np.isnan(array).any():
        raise ModelError(f'Weight "{key_text(weight.key)}" must be numbers, none of them NaN.')
    return array if array.dtype.kind == "f" else array.astype(float)
