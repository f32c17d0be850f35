"""What the nearest pins before and after say of a joint, however far away they are.

A prediction that misses its pin is as wrong in the frames around, until it jumps or the animal moves on.
"""

from dataclasses import dataclass

import numpy as np

from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import frames_to, squashed
from pgmtrack_models.refine.features.tracklets import REACH

CUES = 11


@dataclass(frozen=True, eq=False)
class NearestPins:
    """Arrays are (2, frames, joints), for before and after. Points are complex, with NaN where there is no pin."""

    shifted: np.ndarray  # the prediction, moved by its miss at the pin
    limbs: np.ndarray  # the pin, from its parent joint there
    nearness: np.ndarray  # in time, from 0 to 1
    missed: np.ndarray  # pixels by which the prediction missed the pin; 0 if it has jumped since
    cues: np.ndarray  # (2, CUES, frames, joints)


def nearest_pins(predictions: Predictions) -> NearestPins:
    there, shape = predictions.at_pins, (2, *predictions.pins.shape)
    if there is None or predictions.around_pins is None:
        nowhere = np.full(shape, np.nan, np.complex64)
        return NearestPins(
            nowhere, nowhere, np.zeros(shape), np.zeros(shape), np.zeros((2, CUES, *shape[1:]), np.float32)
        )
    back, on = frames_to(np.pad(~np.isnan(there.pins), ((1, 1), (0, 0))))  # the first and last rows stand for none
    before, after = (np.searchsorted(there.frames, predictions.frames, side)[:, None] for side in ("right", "left"))
    rows = np.stack([before - back[before[:, 0]], after + 1 + on[after[:, 0] + 1]]) - 1
    exists, joints, size = np.isfinite(rows), np.arange(shape[2]), predictions.norms.size
    rows = np.where(exists, rows, 0).astype(int)
    pins, now = np.where(exists, there.pins[rows, joints], np.nan), predictions.guesses[..., 0]
    then, around = there.guesses[rows, joints, 0], predictions.around_pins[rows, joints]
    lags = np.abs(there.frames[rows] - predictions.frames[:, None]) / np.diff(predictions.frames).min(initial=2**62)
    nearness, parents = exists * REACH / (REACH + lags), there.points[rows, predictions.neighbours[0]]
    mirrored = there.guesses[rows, predictions.mirror, 0]
    gaps = pins - then, pins - around, pins - mirrored, (now - then) / 3
    cues = [squashed(10 * gap / size) for gap in gaps] + [squashed((pins - around) / predictions.norms.noise / 2)]
    scores = there.confidence[rows, joints, 0]
    cues += [nearness, nearness**8, scores, np.abs(scores - predictions.confidence[..., 0]), np.isnan(then)]
    cues.append(unbroken := there.tracklets.numbers[rows, joints] == predictions.tracklets.numbers)
    stacked = np.nan_to_num(np.stack(cues, axis=1, dtype=np.float32)) * exists[:, None]
    return NearestPins(
        now + pins - around, pins - parents, nearness, np.nan_to_num(np.abs(pins - then)) * unbroken, stacked
    )
