"""The last step for a noisy file: each point becomes a weighted mean of its proposals.

The weights are a softmax over a small network of each proposal's cues. It knows no joint by name and gives no offset of
its own. `training.py` fits it. A precise file skips this step.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pgmtrack.compiler.weight_files import read_weights
from pgmtrack_models.refine.features.cues import measure_cues
from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.predictions import Predictions

WEIGHTS = Path(__file__).with_suffix(".npz")
NOISY, PRECISE = 0.3, 0.45  # a file's precision up to which the blend counts in full, and from which not at all
ROUNDS = (1, 2)  # without and with a video, beside whose flow a second one costs little
STEADY = 1.0  # frames over which the moves are averaged, so that they add no jitter
FRAMES_AT_ONCE = 16  # so that the network's layers stay in the processor's cache


def blend(estimate: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion) -> np.ndarray:
    """From the smoother's complex points (frames, joints). Pins stay where they are."""
    share = float(np.interp(predictions.norms.precision, (NOISY, PRECISE), (1, 0)))
    if share == 0 or len(estimate) < 2:
        return estimate
    for _ in range(ROUNDS[motion.seen]):
        estimate = estimate + share * _moves(estimate, confidence, predictions, motion)
    return estimate


def _moves(estimate: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion) -> np.ndarray:
    cues, moves = measure_cues(estimate, confidence, predictions, motion), np.empty_like(estimate)
    for start in range(0, len(estimate), FRAMES_AT_ONCE):
        rows = slice(start, start + FRAMES_AT_ONCE)
        scores = np.where(cues.exists[rows], merits(_weights(), cues.kinds, cues.own[rows], cues.shared[rows]), -np.inf)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        moves[rows] = (shares * cues.offsets[rows]).sum(axis=-1) / shares.sum(axis=-1)
    free = np.isnan(predictions.pins)
    return free * gaussian_filter1d(moves * free, STEADY, axis=0)


def merits(weights: Mapping[str, Any], kinds: Any, own: Any, shared: Any) -> Any:
    """The log weight of each proposal, from the arrays of `Cues`, as NumPy's or, for fitting, as torch's."""
    first = (own.reshape(-1, own.shape[-1]) @ weights["own"]).reshape(*own.shape[:-1], -1)
    first = first + weights["kind"][kinds] + (shared @ weights["shared"])[..., None, :]
    second = (first + abs(first)).reshape(-1, first.shape[-1]) @ weights["hidden"] + weights["bias"]
    return ((second + abs(second)) @ weights["output"]).reshape(own.shape[:-1]) + weights["prior"][kinds]


@cache
def _weights() -> Mapping[str, np.ndarray]:
    return read_weights(WEIGHTS)
