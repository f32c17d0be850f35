"""What speaks for each proposal, as numbers near 0 to 1 that depend on no joint's name, nor on scale or direction."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.proposals import Kind, propose
from pgmtrack_models.refine.features.robust import frames_from, zero_filled
from pgmtrack_models.refine.features.vote_kernels import densities
from pgmtrack_models.refine.features.voting import nearby_votes

HALFWAY = 0.25  # body sizes: the distance whose cue is half its greatest
AGREEMENT = 0.2  # body sizes within which two proposals agree
BRIEFLY, LONG = 2.5, 15.0  # frames over which a cue is averaged
PATCH = 0.06 * np.array([0, 1, -1, 1j, -1j])  # body sizes, along and across the limb
ALONG = np.array([0.33, 0.66])  # the way to the parent
COLOUR_UNITS = np.array([0.012, 0.04, 0.04], np.float32)  # of Lab, so that a difference of 1 is another colour
MOVING = 0.02  # body sizes in a frame


@dataclass(frozen=True, eq=False)
class Cues:
    offsets: np.ndarray  # (frames, joints, proposals), complex: from the estimate, in pixels; 0 where it is lacking
    exists: np.ndarray  # (frames, joints, proposals), bool
    kinds: np.ndarray  # (proposals,)
    own: np.ndarray  # (frames, joints, proposals, cues), float32
    shared: np.ndarray  # (frames, joints, cues), float32: about the joint, whichever the proposal


def measure_cues(estimate: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion) -> Cues:
    """For smoothed complex points (frames, joints), with the confidence in what was selected."""
    known, estimate, confidence = ~np.isnan(estimate), zero_filled(estimate), confidence.astype(np.float32)
    votes, size = nearby_votes(predictions, motion), predictions.norms.size
    (parent, child), mirror = predictions.neighbours, predictions.mirror
    proposals = list(propose(estimate, confidence, predictions, motion, votes))
    points = np.empty((*estimate.shape, len(proposals)), np.complex64)
    weights, trust, lags = np.empty((3, *points.shape), np.float32)
    for index, each in enumerate(proposals):
        points[..., index], weights[..., index] = each.points, each.weight
        trust[..., index], lags[..., index] = each.trust, each.lag
    kinds = np.array([each.kind for each in proposals])
    whole = known & known[:, parent] & known[:, child] & known[:, mirror] & known[:, parent[mirror]]
    exists = ~np.isnan(points) & (whole[..., None] | np.isin(kinds, (Kind.ESTIMATE, Kind.PREDICTED, Kind.CARRIED)))
    points = np.where(exists, points, estimate[..., None])
    weights[~exists] = trust[~exists] = 0

    def far(offsets: np.ndarray) -> np.ndarray:
        return 2 - 2 / (1 + np.abs(offsets) / np.float32(HALFWAY * size))

    def stretch(other: np.ndarray, usual: np.ndarray) -> np.ndarray:
        return np.tanh((np.abs(points - estimate[:, other, None]) - usual[..., None]) / np.float32(HALFWAY * size))

    offsets, usual = points - estimate[..., None], predictions.usual_lengths(parent)
    agreement = _agreement(points, weights**2, AGREEMENT * size)
    support, rivalry = (
        np.stack([votes[voter].support(points[:, joint]) for joint, voter in enumerate(voters)], axis=1)
        for voters in (range(len(mirror)), mirror)
    )
    own = [
        stretch(parent, usual),
        far(points - estimate[:, mirror, None]),
        far(offsets),
        far(points - points[..., 1:2]),
    ]
    own += [stretch(child, predictions.usual_lengths(child)), stretch(parent, usual[:, mirror])]
    own += [weights, trust, np.log1p(lags) / 3, agreement, support, rivalry]
    own += _looks(points, confidence, predictions, motion) if motion.seen else [np.zeros_like(weights)] * 3

    scores, norms, corrected = predictions.confidence[..., 0], predictions.norms, own[2][..., 1]
    recent, lasting = (
        gaussian_filter1d(np.stack([scores, corrected, far(np.gradient(estimate, axis=0))]), frames, axis=1, truncate=2)
        for frames in (BRIEFLY, LONG)
    )
    shared = [confidence, confidence == 0, scores, scores[:, parent], scores[:, child], scores[:, mirror], corrected]
    shared += [*recent, recent[1][:, parent], lasting[0], scores.mean(1)[:, None], lasting[1].mean(1)[:, None]]
    shared += [support[..., 0], support[..., 1], agreement[..., 0], own[0][..., 0], own[1][..., 0]]
    shared += [predictions.refuted, np.exp(-frames_from(~np.isnan(predictions.pins)) / 20), parent == child]
    shared += [np.array(motion.seen), np.array(norms.precision), far(norms.steps)]
    shared += [far(norms.stretches[np.arange(len(parent)), parent])]
    stacked = np.stack(np.broadcast_arrays(*shared), axis=-1, dtype=np.float32)
    return Cues(offsets, exists, kinds, np.moveaxis(np.array(own, np.float32), 0, -1), stacked)


def _agreement(points: np.ndarray, weights: np.ndarray, radius: float) -> np.ndarray:
    """The share of a joint's proposals that lies near each of them."""
    flat, shares = points.reshape(-1, points.shape[-1]), weights.reshape(-1, points.shape[-1])
    near = densities(flat.real.copy(), flat.imag.copy(), shares, flat, radius)
    return near.reshape(points.shape) / (weights.sum(axis=-1, keepdims=True) + 0.1)


def _looks(points: np.ndarray, confidence: np.ndarray, predictions: Predictions, motion: Motion) -> list[np.ndarray]:
    """Against the estimate's: how unlike the joint's sure frames a point and its limb look, and whether it moves."""
    size, frames = predictions.norms.size, len(points)
    limbs = (points - points[:, predictions.neighbours[0], :1])[..., None]
    places = points[..., None] + np.concatenate([size * PATCH * limbs / (np.abs(limbs) + 1e-9), -ALONG * limbs], -1)
    colours = motion.colours(places.reshape(frames, -1)).reshape(*places.shape, 3) * COLOUR_UNITS
    sure = confidence[..., None, None] ** 3 + 1e-4
    usual = gaussian_filter1d(colours[:, :, 0] * sure, LONG, axis=0) / gaussian_filter1d(sure, LONG, axis=0)
    unlike = np.minimum(np.abs(colours - usual[:, :, None]) @ np.ones(3, np.float32), 1.5)

    border = motion.fields[:, 0, ::8, 0]
    camera = np.median(border.real, axis=1) + 1j * np.median(border.imag, axis=1)
    moves = (motion.advance(points.reshape(frames, -1))[0].reshape(points.shape) - points)[:-1] - camera[:, None, None]
    moving = np.tanh(np.abs(np.concatenate([moves, moves[-1:]])) / (MOVING * size))
    cues = unlike[..., : len(PATCH)].mean(axis=-1), unlike[..., len(PATCH) :].mean(axis=-1), moving
    return [2 * (cue - cue[..., :1]) for cue in cues]
