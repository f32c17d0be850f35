"""The smoother that follows selection: it takes out jitter, fills in hidden joints, and leaves fast motion alone.

It is weighted least squares over all joints and frames at once. A point is pulled to its prediction by its confidence,
and held to its neighbours in time by the springs of `stiffness`. Both give way when they are far off (Cauchy weights,
by reweighting). The equations are banded, and cost O(frames x joints^3).
"""

import numpy as np
from scipy.linalg import solveh_banded

from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import cauchy, zero_filled
from pgmtrack_models.refine.features.voting import nearby_votes
from pgmtrack_models.refine.stiffness import Springs

ROUNDS = 4
PINNED = 1e6
LEAST_PULL = 1e-8  # keeps the equations definite

# Tuned with the model's weights (README.md). A pair is for without and with a video.
POWER = (1.0, 1.1)  # of a confidence, for its pull
OUTLIER = 0.23  # body sizes at which a sure point's pull is halved
OUTLIER_POWER = 0.71  # of the pull, by which that comes sooner for an unsure one
OWN = 0.8  # the pulls of rejected guesses
FURTHER = 0.3
MIRROR = 0.058
NEAR = 0.26  # body sizes within which those count
LONG_LIMB = 15.0  # the pull of a limb that is too long, against its less sure end's own


def smooth(points: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion) -> np.ndarray:
    """From complex points (frames, joints), with confidence 0 for hidden. NaN for a joint hidden throughout."""
    pinned, known = ~np.isnan(predictions.pins), confidence.max(axis=0) > 0
    estimate = chosen = _interpolated(points, confidence > 0)
    if motion.seen:  # the flow helps only an estimate that already lies on the right limb
        carried = np.stack([votes.modes() for votes in nearby_votes(predictions, motion)], axis=1)
        estimate = np.where((confidence > 0) | np.isnan(carried), chosen, carried)
    if len(points) > 1 and known.any():
        springs = Springs.of(chosen, confidence, predictions, motion)
        for attempt in range(ROUNDS):
            pull, target = _pulls(estimate, chosen, confidence, predictions, motion)
            pull[pinned], target[pinned] = PINNED, predictions.pins[pinned]
            estimate = _solve(pull, target, springs.parts, *springs.at(estimate, yielding=attempt > 0))
    return np.where(pinned, predictions.pins, np.where(known, estimate, np.nan))


def _pulls(
    estimate: np.ndarray, chosen: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion
) -> tuple[np.ndarray, np.ndarray]:
    """How hard each point is pulled, and where to: to the chosen candidate, and a little to rejected ones nearby."""
    norms, power = predictions.norms, POWER[motion.seen]
    pull = confidence**power + LEAST_PULL
    pull = pull * cauchy(estimate - chosen, OUTLIER * norms.size * pull**OUTLIER_POWER) + LEAST_PULL
    guesses = zero_filled(np.dstack([predictions.guesses, predictions.guesses[:, predictions.mirror, :1]]))
    shares = np.dstack([predictions.confidence, predictions.confidence[:, predictions.mirror, :1]]) ** power
    shares[..., 0] *= OWN * (1 - predictions.refuted)
    shares[..., 1:-1] *= FURTHER
    shares[..., -1] *= MIRROR * (predictions.mirror != np.arange(len(predictions.mirror)))
    shares *= (guesses != chosen[..., None]) * cauchy(guesses - estimate[..., None], NEAR * norms.size) ** 2
    limb_pulls, places = _limb_pulls(estimate, confidence, predictions)
    others = shares.sum(axis=-1) + pull * limb_pulls
    offsets = (shares * (guesses - chosen[..., None])).sum(axis=-1) + pull * (places - limb_pulls * chosen)
    noisy = (1 - norms.precision) ** 3  # in a precise file, the chosen candidate alone counts
    total = pull + noisy * others
    return total, chosen + noisy * offsets / total


def _limb_pulls(estimate: np.ndarray, confidence: np.ndarray, predictions: Predictions) -> tuple[np.ndarray, ...]:
    """A limb that is longer than usual draws its less sure end in. Each point's sums of weights and weighted places."""
    own, other = np.concatenate([predictions.limbs, predictions.limbs[:, ::-1]]).T
    limbs = estimate[:, own] - estimate[:, other]
    usual = np.outer(predictions.growth, predictions.norms.lengths[own, other])
    weights = LONG_LIMB * np.maximum(confidence[:, other] - confidence[:, own], 0) ** 2 * (np.abs(limbs) > usual)
    places = estimate[:, other] + limbs * usual / (np.abs(limbs) + 1e-9)
    ends = np.eye(estimate.shape[1])[own]
    return weights @ ends, (weights * places) @ ends


def _interpolated(points: np.ndarray, seen: np.ndarray) -> np.ndarray:
    filled, frames = np.zeros(points.shape, np.complex128), np.arange(len(points))
    for joint in np.flatnonzero(seen.any(axis=0)):
        filled[:, joint] = np.interp(frames, frames[seen[:, joint]], points[seen[:, joint], joint])
    return filled


def _solve(
    pull: np.ndarray, target: np.ndarray, parts: np.ndarray, resist: np.ndarray, pushes: np.ndarray
) -> np.ndarray:
    """Minimise the sum of pull * |x - target|^2 and resist * |the parts' moves - pushes / resist|^2."""
    frames, joints = pull.shape
    coupling = (parts.T * resist[:, None]) @ parts  # (frames - 1, joints, joints)
    # A frame's rows of the upper triangle: its own block, the block to the next frame, and zeros to skew into.
    rows = np.zeros((frames, joints, 3 * joints))
    rows[:-1, :, :joints] += coupling
    rows[1:, :, :joints] += coupling
    rows[:-1, :, joints : 2 * joints] = -coupling
    own = np.arange(joints)[:, None]
    band = rows[:, own, own + np.arange(2 * joints)].reshape(frames * joints, -1)
    band[:, 0] += pull.ravel()
    right = pull * target - np.diff(pushes @ parts, axis=0, prepend=0, append=0)
    solved = solveh_banded(band.T, right.reshape(-1, 1).view(np.float64), lower=True, check_finite=False)
    return (solved[:, 0] + 1j * solved[:, 1]).reshape(frames, joints)
