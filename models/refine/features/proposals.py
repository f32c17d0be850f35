"""Other places for a joint that has been selected and smoothed: its guesses, and what its limbs and other frames imply.

Every proposal is a point that the estimator or a pin gave, or one made from such points, so a blend of them keeps the
estimator's own idea of where a joint is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import frames_to, zero_filled
from pgmtrack_models.refine.features.voting import Votes

LAGS = (0, 2, 7, 20)  # frames; each span between two of these, before and after, gives a proposal of each kind
PIN_REACH = 40  # frames


class Kind(IntEnum):
    ESTIMATE = 0
    PREDICTED = 1
    MIRROR = 2
    FURTHER = 3
    LIMB = 4  # at the usual distance from a neighbour
    PARALLEL = 5  # as the mirror limb points
    CARRIED = 6  # from other frames, by the motion
    ATTACHED = 7  # from other frames, as it lay from its parent there
    SHIFTED = 8  # the prediction, moved by its miss at a pin


@dataclass(frozen=True, eq=False)
class Proposal:
    """Arrays broadcast to (frames, joints)."""

    kind: Kind
    points: np.ndarray  # complex; NaN where there is none
    weight: np.ndarray | float  # the confidence in what it was made from; 2 for a pin
    trust: np.ndarray | float  # in the way that it came here
    lag: np.ndarray | float = 0  # frames


def propose(
    estimate: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion, votes: list[Votes]
) -> Iterator[Proposal]:
    """For smoothed complex points (frames, joints). The estimate itself is first, and the prediction second."""
    guesses, scores, mirror = predictions.guesses, predictions.confidence, predictions.mirror
    (parent, child), standing = predictions.neighbours, 1 - predictions.refuted
    mirrored = np.where(mirror != np.arange(len(mirror)), np.float32(1), np.float32(np.nan))
    yield Proposal(Kind.ESTIMATE, estimate, confidence, 1)
    yield Proposal(Kind.PREDICTED, guesses[..., 0], scores[..., 0], standing)
    for rank in range(1, guesses.shape[2]):
        yield Proposal(Kind.FURTHER, guesses[..., rank], scores[..., rank], 1 / rank)
    modes, total = np.stack([each.modes() for each in votes], 1), np.stack([each.weights.sum(1) for each in votes], 1)
    yield Proposal(Kind.FURTHER, modes, np.tanh(total / 8), 1, lag=4)

    yield Proposal(Kind.MIRROR, guesses[:, mirror, 0] * mirrored, scores[:, mirror, 0], standing[:, mirror])
    yield Proposal(Kind.MIRROR, estimate[:, mirror] * mirrored, confidence[:, mirror], 0, lag=4)
    limbs = estimate - estimate[:, parent]
    parallel = estimate[:, parent] + limbs[:, mirror] * np.where(parent == mirror, np.nan, mirrored)
    yield Proposal(Kind.PARALLEL, parallel, confidence[:, mirror], confidence[:, parent[mirror]])
    for other, inner in ((parent, 1), (child, 0)):
        limb = estimate - estimate[:, other]
        usual = estimate[:, other] + limb * (predictions.usual_lengths(other) / (np.abs(limb) + 1e-9))
        yield Proposal(Kind.LIMB, usual, confidence[:, other], inner)

    pinned = ~np.isnan(predictions.pins)
    yield from _from_other_frames(estimate, confidence + pinned, parent, motion)
    if pinned.any():
        yield from _from_pins(estimate, pinned, predictions)


def _from_other_frames(
    estimate: np.ndarray, confidence: np.ndarray, parent: np.ndarray, motion: Motion
) -> Iterator[Proposal]:
    """Means over spans of frames, in which the surest frames count far more than the rest."""
    frames, joints = estimate.shape
    arrived = motion.spread(estimate, np.ones(estimate.shape, np.float32), np.ones(LAGS[-1]))
    carried, trust = (values.reshape(frames, 2, -1, joints) for values in arrived)  # (frames, before or after, lags, .)
    trust = np.sqrt(np.sqrt(trust)) * motion.seen
    sources = np.arange(frames)[:, None, None] + np.outer([-1, 1], np.arange(1, LAGS[-1] + 1)) + LAGS[-1]
    limbs = estimate - estimate[:, parent]
    own, sure, parents, limbs = (
        np.pad(values, ((LAGS[-1], LAGS[-1]), (0, 0)))[sources]
        for values in (confidence, np.square(np.square(confidence + 0.01)), confidence[:, parent], limbs)
    )
    spans = np.diff(np.arange(LAGS[-1]) < np.array(LAGS)[:, None], axis=0).astype(np.float32)

    def means(weights: np.ndarray, points: np.ndarray, *more: np.ndarray) -> list[np.ndarray]:
        total = spans @ weights
        total[total == 0] = np.nan
        x, y, *rest = (spans @ (weights * values) / total for values in (points.real, points.imag, *more))
        return [(x + 1j * y), *rest]

    by_motion = means(sure * (trust * trust + np.float32(1e-3)), carried, own, trust)
    by_parent = means(sure * (parents + np.float32(0.01)), limbs, own, parents)
    by_parent[0] += estimate[:, None, None, parent]
    for way, span in np.ndindex(2, len(spans)):
        for kind, (points, weight, relied) in ((Kind.CARRIED, by_motion), (Kind.ATTACHED, by_parent)):
            yield Proposal(kind, points[:, way, span], weight[:, way, span], relied[:, way, span], LAGS[span + 1])


def _from_pins(estimate: np.ndarray, pinned: np.ndarray, predictions: Predictions) -> Iterator[Proposal]:
    rows, parent = np.arange(len(pinned))[:, None], predictions.neighbours[0]
    back, on = frames_to(pinned)
    lag = np.minimum(np.minimum(back, on), PIN_REACH)
    at = np.where(lag < PIN_REACH, rows + np.where(back <= on, -back, on), 0).astype(int), np.arange(pinned.shape[1])
    pins = np.where(lag < PIN_REACH, predictions.pins[at], np.nan)
    predicted, scores = predictions.guesses[..., 0], predictions.confidence[..., 0]
    # The miss in the frames around the pin, since that in one frame is partly jitter.
    misses, shown = (
        gaussian_filter1d(each, 2, axis=0)[at] for each in (zero_filled(estimate - predicted) * scores, scores)
    )
    shifted = np.where(np.isnan(pins) | (shown == 0), np.nan, predicted + misses / (shown + 1e-9))
    yield Proposal(Kind.SHIFTED, shifted, scores, shown, lag)
    yield Proposal(Kind.ATTACHED, estimate[:, parent] + pins - estimate[at[0], parent], 2, pinned[at[0], parent], lag)
