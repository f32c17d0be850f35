"""How well each state of a variable agrees with an example's truth: from 1 for exactly down to 0."""

import numpy as np

from pgmtrack.compiler.bound import Bound
from pgmtrack.errors import InputError, ModelError, unknown
from pgmtrack.kernels.boxes import iou
from pgmtrack.learning.examples import Example

REACH = 0.14  # of a pose's extent; a point this far off agrees as little as a part's window that just misses its own


def agreements(bound: Bound, example: Example) -> dict[str, np.ndarray]:
    """For each variable that the truth speaks of, an array (types or 1, places).

    Boxes agree by their intersection over union. A box under a variable's name is that of the variable's window.
    """
    truth = {name: np.asarray(value, float) for name, value in (example.truth or {}).items()}
    truth = {name: value for name, value in truth.items() if np.isfinite(value).all()}
    points = np.array([value for value in truth.values() if value.shape == (2,)])
    found: dict[str, np.ndarray] = {}
    for name, value in truth.items():
        variable, candidates = _candidates(bound, name, value)
        if value.shape == (4,):
            agreement = np.stack([iou(value, boxes) for boxes in candidates])
        else:
            reach = REACH * max(np.ptp(points, axis=0).max(), 1)
            agreement = (1 - np.linalg.norm(candidates - value, axis=-1) / reach).clip(0)
        found[variable] = np.minimum(found[variable], agreement) if variable in found else agreement
    return found


def _candidates(bound: Bound, name: str, truth: np.ndarray) -> tuple[str, np.ndarray]:
    """The variable behind a name of the truth, and what each of its states would put there: (types or 1, places, n)."""
    variables, outputs = bound.model.variables, bound.output_nodes()
    if name in variables and (truth.shape == (4,) or name not in outputs):
        return name, bound.evaluator.domain(variables[name])["box" if truth.shape == (4,) else "xy"]
    if name not in outputs:
        raise InputError(f"The labels don't fit the model. {unknown('output', name, outputs)}")
    if len(outputs[name].scope) != 1:
        raise ModelError(f'To be trained against, the output "{name}" must depend on exactly one variable.')
    candidates = bound.evaluator.field(outputs[name])[0]
    if candidates.shape[2:] != truth.shape:
        raise InputError(f'The output "{name}" has shape {candidates.shape[2:]}, and its label {truth.shape}.')
    return outputs[name].scope[0].name, candidates
