"""The smoother's springs from each frame to the next, on each joint's place and on the vector between some pairs.

A spring's stiffness is the square of the file's noise over that part's own speed, so a precise file barely moves, and
neither does a part while it is fast. With a video, further springs follow the flow.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.plausibility import BURST
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import cauchy, frames_from, running_median

EXTRA_LIMBS = 2  # for each joint, beside the skeleton's
USUAL_NOISE = 0.04  # body sizes
SHIFTED = 1.0  # the stiffness towards the moves of a prediction that a pin shows to be out of place

# Tuned with the model's weights (README.md). A pair is for without and with a video.
JOINT = (1.1, 0.29)  # stiffnesses, in units of (noise / speed)^2
LIMB = (2.2, 0.65)
NOISE_POWER = (0.7, 0.45)  # by which they grow less than that with the noise
PRECISE_SHARE = 0.15  # the share of them that a precise file keeps
BURST_SHARE = 2.8  # how much of a sure burst's steps, beyond the noise, adds to the speed
FAST = 4.5  # a move of so many noises and so many speeds meets half the stiffness
FAST_SPEED = 0.24
FLOW_JOINT = 3.6  # stiffnesses towards the flow
FLOW_LIMB = 2.3
FLOW_NOISE = 0.41  # the power of the noise in them
FLOW_TRUST = 3.2  # and that of the trust in the flow
FLOW_OUTLIER = 0.026  # body sizes
PIN_BOOST = 17.0  # how much more the flow counts beside a pin
PIN_REACH = 16.0  # frames


@dataclass(frozen=True, eq=False)
class Springs:
    """Arrays are (frames - 1, parts) unless they say otherwise."""

    ends: np.ndarray  # (parts, 2): the same joint twice, or a pair
    parts: np.ndarray  # (parts, joints): a part's move from those of the joints
    stiffness: np.ndarray  # towards standing still
    fast: np.ndarray  # the move at which that is halved
    following: np.ndarray  # the stiffness towards a flow that is fully trusted
    shifted: tuple[np.ndarray, np.ndarray]  # stiffness and move, for predictions that a pin refutes
    motion: Motion
    size: float

    @classmethod
    def of(cls, points: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion) -> "Springs":
        """For the selected points (frames, joints), with their gaps bridged."""
        norms, ends = predictions.norms, _ends(predictions, confidence.max(axis=0) > 0)
        lone, identity = ends[:, 0] == ends[:, 1], np.eye(points.shape[1])
        parts = identity[ends[:, 0]] - identity[ends[:, 1]] * ~lone[:, None]

        sure = _weakest(np.minimum(confidence[1:], confidence[:-1]), ends)
        bursts = running_median(np.abs(np.diff(points, axis=0) @ parts.T) * sure**2, BURST)
        bursts = maximum_filter1d(bursts, BURST, axis=0)  # a median misses a burst's first and last steps
        speeds = norms.speeds[ends[:, 0], ends[:, 1]] + BURST_SHARE * np.maximum(bursts - norms.noise, 0)
        noise = norms.noise / norms.size / USUAL_NOISE
        stiffness = np.where(lone, JOINT[motion.seen], LIMB[motion.seen]) * (norms.noise / speeds) ** 2
        stiffness *= noise ** -NOISE_POWER[motion.seen] * (1 - norms.precision + PRECISE_SHARE)

        beside_pin = np.exp(-frames_from(~np.isnan(predictions.pins))[:-1] / PIN_REACH)
        following = (
            np.where(lone, FLOW_JOINT, FLOW_LIMB) * noise**FLOW_NOISE * (1 + PIN_BOOST * _weakest(beside_pin, ends))
        )
        shifted, moves = (values[:, ends[:, 0]] for values in _shifted(confidence, predictions))
        fast = FAST * norms.noise + FAST_SPEED * speeds
        return cls(ends, parts, stiffness, fast, following, (shifted * lone, moves), motion, norms.size)

    def at(self, estimate: np.ndarray, yielding: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each part's whole stiffness, and that times the move which it would rather make."""
        moves = np.diff(estimate, axis=0) @ self.parts.T
        resist = self.stiffness * cauchy(yielding * moves, self.fast)
        if not self.motion.seen:
            return resist + self.shifted[0], self.shifted[0] * self.shifted[1]
        moved, trust = self.motion.advance(estimate)
        flow = (moved - estimate)[:-1] @ self.parts.T
        follow = self.following * _weakest(trust[:-1] ** FLOW_TRUST, self.ends)
        follow *= cauchy(yielding * (moves - flow), FLOW_OUTLIER * self.size)
        return resist + follow, follow * flow


def _ends(predictions: Predictions, known: np.ndarray) -> np.ndarray:
    """The skeleton's edges, and each joint with itself and with those that it moves least against."""
    closest = np.argsort(predictions.norms.speeds * (1 - np.eye(len(known))), axis=1)[:, : 1 + EXTRA_LIMBS]
    pairs = [[joint, other] for joint, others in enumerate(closest) for other in others] + predictions.limbs.tolist()
    ends = np.unique(np.sort(pairs, axis=1), axis=0)
    return ends[known[ends].all(axis=1)]


def _weakest(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.minimum(values[:, ends[:, 0]], values[:, ends[:, 1]])


def _shifted(confidence: np.ndarray, predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """(frames - 1, joints): a prediction that is hidden because of a pin still shows how its joint moves."""
    refuted, hidden = predictions.refuted, confidence == 0
    moves = np.diff(predictions.guesses[..., 0], axis=0)
    lasting = np.minimum(refuted[1:], refuted[:-1]) * (hidden[1:] | hidden[:-1]) * ~np.isnan(moves)
    moves = np.nan_to_num(moves)
    return SHIFTED * lasting**2 * cauchy(moves, 3 * predictions.norms.steps) ** 2, moves
