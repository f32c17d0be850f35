"""Where a joint may be, and how it may move, given the best pose so far.

Every proposal is a point that the estimator or a pin gave, or is made from such points. So whatever is pulled to them
keeps the estimator's own idea of where a joint is.
"""

from collections.abc import Iterator

import numpy as np

from pgmtrack_models.refine.features.cues import Evidence, Place
from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import body_shift

LAGS = (0, 4, 20)  # frames; each span between two of these, before and after, gives two proposals


def places(evidence: Evidence, pose: np.ndarray, sureness: np.ndarray) -> Iterator[Place]:
    """For complex points (frames, joints): what the skeleton, other frames and the pins imply."""
    given, pins = evidence.predictions, evidence.pins
    (parent, child), mirror, joints = given.neighbours, given.mirror, np.arange(pose.shape[1])
    yield *_by_shape(given, pose, sureness), 1
    limbs = np.where((parent == mirror) | (mirror == joints), np.nan, (pose - pose[:, parent])[:, mirror])
    yield pose[:, parent] + limbs, sureness[:, mirror], sureness[:, parent[mirror]]
    for other in (parent, child):
        limb = np.exp(1j * np.angle(pose - pose[:, other])) * given.usual_lengths(other)
        yield (
            np.where(other == joints, np.nan, pose[:, other] + limb),
            sureness[:, other],
            sureness[:, other] - sureness,
        )
    yield from _from_other_frames(pose, sureness + ~np.isnan(given.pins), parent, evidence.motion)
    for shifted, limb, nearness in zip(pins.shifted, pins.limbs, pins.nearness, strict=True):
        yield shifted, given.confidence[..., 0], nearness
        yield np.where(parent == joints, np.nan, pose[:, parent] + limb), sureness[:, parent], nearness


def moves(evidence: Evidence, pose: np.ndarray, sureness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(frames, joints, moves), complex, to the next frame, and (frames, joints): the trust in the flow.

    A joint may rest, or move as its flow, its prediction, the body, its parent, its child or its anchors do.
    """
    given, motion = evidence.predictions, evidence.motion
    followed = np.stack([pose, given.guesses[..., 0], _by_shape(given, pose, sureness)[0]])
    own, predicted, shape = np.diff(followed, axis=1, append=np.nan)
    moved, trust = motion.advance(pose)
    flow, body = moved - pose if motion.seen else own * np.nan, body_shift(own, sureness + 0.01)[:, None]
    alone = 1 if pose.shape[1] > 1 else np.nan
    found = 0 * own, flow, predicted, body + 0 * own, *(own[:, other] * alone for other in given.neighbours), shape
    return np.moveaxis(np.stack(found), 0, -1), trust * motion.seen


def _by_shape(predictions: Predictions, pose: np.ndarray, sureness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the surest and steadiest anchors put each joint, and how sure they are."""
    norms = predictions.norms
    sure = np.moveaxis(sureness[:, norms.anchors].prod(axis=-1), -1, 0)
    weights = (sure + 0.01) ** 2 * (norms.size / norms.misses.T[:, None]) ** 4
    with np.errstate(invalid="ignore"):
        return (weights * norms.expected(pose)).sum(axis=0) / weights.sum(axis=0), sure.max(axis=0, initial=0)


def _from_other_frames(pose: np.ndarray, sureness: np.ndarray, parent: np.ndarray, motion: Motion) -> Iterator[Place]:
    """Means over spans of frames, carried by the motion or by the parent. The surest frames count far the most."""
    frames, joints = pose.shape
    pose, sureness = pose.astype(np.complex64), sureness.astype(np.float32)
    arrived = motion.spread(pose, np.ones(pose.shape, np.float32), np.ones(LAGS[-1]))
    carried, trust = (values.reshape(frames, 2, -1, joints) for values in arrived)  # (frames, before or after, lags, .)
    trust = np.sqrt(np.sqrt(trust)) * motion.seen
    sources = np.arange(frames)[:, None, None] + np.outer([-1, 1], np.arange(1, LAGS[-1] + 1)) + LAGS[-1]
    own, sure, parents, limbs = (
        np.pad(values, ((LAGS[-1], LAGS[-1]), (0, 0)))[sources]
        for values in (sureness, np.square(np.square(sureness + 0.01)), sureness[:, parent], pose - pose[:, parent])
    )
    spans = np.diff(np.arange(LAGS[-1]) < np.array(LAGS)[:, None], axis=0).astype(np.float32)
    for origin, points, relied in ((0, carried, trust), (pose[:, parent], limbs, parents)):
        weights = sure * (relied * relied + np.float32(1e-3))
        total = spans @ weights
        total[total == 0] = np.nan
        x, y, confidence, way = (spans @ (weights * each) / total for each in (points.real, points.imag, own, relied))
        for at in ((slice(None), *index) for index in np.ndindex(2, len(spans))):
            yield origin + x[at] + 1j * y[at], confidence[at], way[at]
