"""How a predicted joint measures up to the norms of its own file.

What is rare is not always wrong. A paw that moves fast for several frames, or a wing that opens smoothly, is taken as
real: an estimator's errors begin and end with a jump, or with a drop in its confidence.
"""

from dataclasses import dataclass

import numpy as np

from pgmtrack.data.complex_points import as_complex
from pgmtrack.dsl.extensions import feature
from pgmtrack.graph.states import States
from pgmtrack_models.refine.features.candidates import Source
from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.norms import FITS, JUMP
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import best_products, running_median

BURST = 5  # frames; a point that is wrong in one frame makes two large steps, which their median ignores

# Tuned with the model's weights (README.md).
LOCAL = 1.1  # how much of a burst's speed is added to the usual step
MISFIT_CAP = 6.7  # spreads beyond which a point is no more wrong


@dataclass(frozen=True, eq=False)
class Pace:
    """One joint's predictions from each frame to the next. Arrays are (frames,), float32."""

    step: np.ndarray  # pixels: how far a brisk move would take it there
    smoothness: np.ndarray  # from 1 to 0 for a jump
    steadiness: np.ndarray  # that, times the confidence at both ends


@feature
def pace(predictions: Predictions, motion: Motion, name: str) -> Pace:
    """How fast a predicted joint moves in each frame, and whether it goes on there as before, sure and with no jump."""
    index = predictions.index(name)
    points, confidence = predictions.points[:, index], predictions.confidence[:, index, 0]
    expected = motion.advance(points[:, None])[0][:-1, 0]
    sure = np.append(np.minimum(confidence[1:], confidence[:-1]), 0)
    moves = np.append(np.fmax(np.abs(points[1:] - expected), 0), 0) * (sure > 0)
    step = predictions.norms.steps[index] + LOCAL * running_median(moves * sure**2, BURST)
    smoothness = 1 / (1 + (moves / (JUMP * step)) ** 4)
    return Pace(*(values.astype(np.float32) for values in (step, smoothness, smoothness * sure)))


@feature
def limb_length(predictions: Predictions, a: str, b: str) -> np.ndarray:
    """(frames, 2): the usual distance between two predicted joints, and how much it varies, in pixels."""
    pair = predictions.index(a), predictions.index(b)
    usual = predictions.norms.lengths[pair], predictions.norms.stretches[pair]
    return np.outer(predictions.growth, usual).astype(np.float32)


@feature
def noisy_or_precise(predictions: Predictions) -> np.ndarray:
    """Two shares that add up to 1: how far a file of predictions counts as noisy, and how far as precise."""
    return np.array([1 - predictions.norms.precision, predictions.norms.precision], np.float32)


@feature
def misfit(predictions: Predictions, pace: Pace, name: str, joint: States) -> np.ndarray:
    """The cost of each candidate of `repairs` for its distance from where pairs of nearby joints usually put it."""
    index, points, source = predictions.index(name), as_complex(joint.xy), joint.source[0]
    spreads = predictions.norms.spreads_off(predictions.points, index, points)
    # If this joint is swapped, so may its neighbours be.
    swapped = source == Source.MIRROR
    mirrored = predictions.norms.spreads_off(predictions.points[:, predictions.mirror], index, points[:, swapped])
    spreads[:, swapped] = np.minimum(spreads[:, swapped], mirrored)
    spreads /= predictions.growth[:, None]
    costs = np.log1p(np.minimum(spreads, MISFIT_CAP) ** 2) * (source != Source.HIDDEN)

    # A prediction is excused as far as it is linked smoothly to frames that fit, before and after.
    confidence = predictions.confidence[:, index, 0]
    fits = (confidence > 0) / (1 + (spreads[:, 0] / FITS) ** 4)
    links = pace.smoothness * np.minimum(2 * confidence, 1)
    costs[:, 0] *= 1 - np.mean(best_products(fits, links[:-1]), axis=0) * (1 - fits)
    # Norms were learned from the predictions, so they say little where a pin refutes those.
    return (costs * (1 - predictions.refuted[:, index, None]) ** 2).astype(np.float32)
