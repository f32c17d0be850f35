"""What nearby frames say: each prediction is carried to its neighbours in time, and votes there.

With a video it is carried by the optical flow, and counts only as far as the flow back agrees. Without one it moves
with the body as a whole. Pins vote too, with more weight.
"""

from dataclasses import dataclass

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack_models.refine.features import vote_kernels as kernels
from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import zero_filled

REACH = (10, 20)  # frames that a vote is carried, without and with a video
SEEDS = 6  # votes from which a mode is sought

# Tuned with the model's weights (README.md).
FADING = (6.2, 30.0)  # frames in which a vote's weight falls to 1/e, without and with a video
RADIUS = 0.22  # body sizes
POWER = 1.4  # of a prediction's confidence, for its weight
FURTHER = 0.65  # the weight of a further guess, against the first
PIN = 8.2  # the weight of a pin
PRIOR = 0.26  # the weight of abstaining


@dataclass(frozen=True, eq=False)
class Votes:
    """For one joint. Arrays are (frames, votes), float32."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    radius: float

    def support(self, points: np.ndarray) -> np.ndarray:
        """From 0 to 1: the share of each frame's votes that lies near its complex points (frames, n)."""
        density = kernels.densities(self.x, self.y, self.weights, zero_filled(points), self.radius)
        return density / (self.weights.sum(axis=1, keepdims=True) + np.float32(PRIOR))

    def modes(self) -> np.ndarray:
        """(frames,), complex: where most of them agree; NaN in a frame that no vote reaches."""
        peaks = kernels.modes(self.x, self.y, self.weights, self.radius, SEEDS)
        return np.where(peaks == 0, np.nan, peaks)


@feature
def nearby_votes(predictions: Predictions, motion: Motion) -> list[Votes]:
    """Each joint's predictions and pins, carried from nearby frames to each frame."""
    return [_votes(predictions, motion, index) for index in range(len(predictions.skeleton.joints))]


def _votes(predictions: Predictions, motion: Motion, index: int) -> Votes:
    points, weights = predictions.guesses[:, index].copy(), predictions.confidence[:, index] ** POWER
    weights[:, 0] *= 1 - predictions.refuted[:, index]
    weights[:, 1:] *= FURTHER
    pinned = ~np.isnan(predictions.pins[:, index])
    weights[pinned] = 0
    points[pinned, 0], weights[pinned, 0] = predictions.pins[pinned, index], PIN
    fading = np.exp(-np.arange(REACH[motion.seen]) / FADING[motion.seen])
    votes, strengths = motion.spread(points, weights, fading)
    return Votes(votes.real.copy(), votes.imag.copy(), strengths, RADIUS * predictions.norms.size)
