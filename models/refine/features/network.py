"""The small network that turns cues into a model's scores. Each stage has its own weights for it.

A joint hears twice from its parent, child and mirror joint, and from itself in some frames before and after. It then
scores each of its places, and itself. The same code runs on NumPy's arrays and, for fitting, on torch's.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_files import Weights, read_weights
from pgmtrack_models.refine.features.cues import Cues

LAGS = np.array([-8, -3, -1, 1, 3, 8])
HEARINGS = 2


@cache
def shipped() -> Weights:
    return read_weights(Path(__file__).parents[1] / "model.npz")


def of_stage(weights: Mapping[Any, Any], stage: str) -> dict[str, Any]:
    """One network's arrays, whose keys are (stage, "network", name)."""
    return {key[2]: value for key, value in weights.items() if key[:2] == (stage, "network")}


def judge(weights: Mapping[str, np.ndarray], cues: Cues) -> tuple[np.ndarray, np.ndarray]:
    """The scores (frames, joints, places, n) of the places, and (frames, joints, m) of the joints."""
    shape = cues.shared.shape[:2]
    heard = neighbours(np.arange(np.prod(shape)).reshape(shape), cues.relatives).reshape(np.prod(shape), -1)
    own, shared = (values.reshape(-1, *values.shape[2:]) for values in (cues.own, cues.shared))
    each, whole = scores(weights, cues.kinds, own, shared, heard)
    return each.reshape(*cues.points.shape, -1), whole.reshape(*shape, -1)


def neighbours(numbers: np.ndarray, relatives: np.ndarray) -> np.ndarray:
    """From the numbers (frames, joints) of points, those that each hears from: (frames, joints, n)."""
    times = (np.arange(len(numbers))[:, None] + LAGS).clip(0, len(numbers) - 1)
    return np.dstack([numbers[times].swapaxes(1, 2), numbers[:, relatives.T]])


def scores(
    weights: Mapping[str, Any],
    kinds: Any,
    own: Any,
    shared: Any,
    heard: Any,
    take: Callable[[Any, Any], Any] = lambda values, rows: values.take(rows, axis=0),
) -> tuple[Any, Any]:
    """`judge`, for arrays with a row for each point."""
    count, state = len(shared), (shared @ weights["shared"]).clip(0)
    for tell, hear, keep in zip(weights["tell"], weights["hear"], weights["keep"], strict=True):
        state = state + (take(state @ tell, heard.reshape(-1)).reshape(count, -1) @ hear + state @ keep).clip(0)
    context = weights["context"].T @ state.T
    each = (weights["prior"][:, kinds].reshape(state.shape[1], -1).T @ state.T).reshape(len(kinds), -1, count)
    for index, kind in enumerate(kinds):  # one at a time, which stays in the cache
        hidden = weights["own"].T @ own[:, index].T
        hidden += weights["kind"][kind][:, None]
        hidden += context
        each[index] += weights["each"].T @ hidden.clip(0)
    return each.swapaxes(1, 2).swapaxes(0, 1), state @ weights["whole"]
