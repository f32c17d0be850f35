"""What is usual in one individual's predictions: its size, speeds, limb lengths and shape, and the estimator's noise.

Every cue is in units of these, so a fly, a mouse and a person share one model. They are weighted quantiles over a
sample of the frames, and cost the same for a minute as for an hour.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pgmtrack.data.complex_points import as_xy
from pgmtrack.data.pose import body_sizes
from pgmtrack_models.refine.features.robust import body_shift, clear_poses, quantile, spread

SAMPLED_FRAMES = 600
LAG, AT_REST = 5, 0.02  # frames, and the body sizes that most joints of a resting animal move in them
FEWEST_ACTIVE = 100  # frames
NEIGHBOURS = 5  # the nearest joints, any two of which predict a joint's place
PREDICTORS = 4  # the best such pairs
BRISK = 0.8  # a quantile of a joint's moves
LEAST_NOISE, LEAST_SPREAD = 0.002, 0.02  # body sizes, so that no unit is zero
LONE_SIZE = 20  # a lone joint has no body, so its size is this many of its own steps
UNSEEN = 0.1  # a confidence, up to which the estimator says that a joint is not there


@dataclass(frozen=True, eq=False)
class Norms:
    """Lengths are in pixels."""

    size: float  # of the body, as PCK measures it
    noise: float  # the median second difference over time
    steps: np.ndarray  # (joints,): a brisk move in one frame
    lengths: np.ndarray  # (joints, joints)
    stretches: np.ndarray  # (joints, joints): how much a length varies
    anchors: np.ndarray  # (joints, predictors, 2): the joints a and b that put a joint at a + ratio * (b - a)
    ratios: np.ndarray  # (joints, predictors), complex, so that the prediction turns and grows with the body
    misses: np.ndarray  # (joints, predictors): how far off that usually is
    shown: np.ndarray  # (joints,): the share of the body's poses in which the estimator sees the joint

    def expected(self, poses: np.ndarray, joints: slice = slice(None)) -> np.ndarray:
        """(predictors, frames, joints): where each pair of anchors puts a joint, in complex poses (frames, joints)."""
        first, second = (poses[:, ends].swapaxes(0, 1).copy() for ends in self.anchors[joints].T)
        return first + self.ratios[joints].T[:, None] * (second - first)

    def misfit(self, poses: np.ndarray, points: np.ndarray, joints: slice = slice(None)) -> np.ndarray:
        """For points (..., frames, joints): by how many usual misses the kindest pair of anchors misses each."""
        least = np.full(points.shape, np.nan, np.float32)
        for place, usual in zip(self.expected(poses, joints), self.misses[joints].T, strict=True):
            np.fmin(least, np.abs(points - place) / usual, out=least)
        return np.fmax(least, 0)


def measure_norms(points: np.ndarray, confidence: np.ndarray) -> Norms:
    """From complex points (frames, joints), with NaN for missing ones."""
    sample = _sample(points, confidence)
    now, weights, then = points[sample], confidence[sample], _rows(points, sample + 1)

    moves, sure = then - now, weights * _rows(confidence, sample + 1, beyond=0)
    steps = quantile(np.abs(moves - body_shift(moves, sure)[:, None]), sure, BRISK)
    size = body_size(now) or float(np.fmax(LONE_SIZE * np.fmax.reduce(steps), 1))
    jitter = np.abs(now - 2 * then + _rows(points, sample + 2)).ravel()
    noise = float(np.fmax(quantile(jitter, np.ones(1)), LEAST_NOISE * size))

    distances, both = np.abs(now[:, :, None] - now[:, None]), (weights[:, :, None] * weights[:, None]) ** 2
    lengths = quantile(distances, both)
    anchors, ratios, misses = _shape(now, weights, lengths)
    steps, stretches, misses = (
        np.nan_to_num(each, nan=size).astype(np.float32) + LEAST_SPREAD * size
        for each in (steps, spread(np.abs(distances - lengths), both) + noise, misses + noise)
    )
    among = weights if points.shape[1] > 1 else confidence  # a lone joint, such as a lamp, is in each of its poses
    shown = (among > UNSEEN).sum(axis=0) / max(len(among), 1)
    return Norms(size, noise, steps, np.nan_to_num(lengths, nan=size), stretches, anchors, ratios, misses, shown)


def _sample(points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Frames with a clear pose, spread evenly. An animal at rest shows little of its norms, so rest counts last."""
    posed = np.flatnonzero(confidence.any(axis=1) & clear_poses(confidence))
    count = SAMPLED_FRAMES // max(1, points.shape[1] // 16)
    posed = posed[:: len(posed) // (10 * count) + 1]
    moves = quantile(np.abs(_rows(points, posed + LAG) - points[posed]).T, np.ones(1))
    active = posed[moves > AT_REST * body_size(points[posed])]
    chosen = active if len(active) >= FEWEST_ACTIVE else posed
    return chosen[:: len(chosen) // count + 1]


def _rows(values: np.ndarray, rows: np.ndarray, beyond: float = np.nan) -> np.ndarray:
    return np.where(rows[:, None] < len(values), values[np.minimum(rows, len(values) - 1)], beyond)


def body_size(poses: np.ndarray) -> float:
    """The median over complex poses (poses, joints), or 0 if none has two joints apart."""
    sample = poses[:: len(poses) // (20 * SAMPLED_FRAMES) + 1]
    return float(np.nan_to_num(quantile(body_sizes(as_xy(sample)), (~np.isnan(sample)).sum(axis=1) - 1.0)))


def _shape(poses: np.ndarray, weights: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The anchors, ratios and misses of `Norms`."""
    count = len(lengths)
    nearest = np.argsort(np.where(np.eye(count), -1, np.nan_to_num(lengths, nan=np.inf)), axis=1)
    pairs = np.array(list(combinations(range(1, min(NEIGHBOURS + 1, count)), 2)), np.int64).reshape(-1, 2)
    anchors = nearest[:, pairs]
    first, second = poses[:, anchors[..., 0]], poses[:, anchors[..., 1]]  # (frames, joints, pairs)
    trust = weights[:, :, None] * weights[:, anchors].prod(axis=-1)
    offsets, bases = poses[:, :, None] - first, second - first
    each = offsets / np.where(np.abs(bases) > 0, bases, np.inf)
    ratios = quantile(each.real, trust) + 1j * quantile(each.imag, trust)
    misses = spread(np.abs(offsets - ratios * bases), trust)
    best = np.arange(count)[:, None], np.argsort(misses, axis=1)[:, :PREDICTORS]
    return anchors[best], ratios[best].astype(np.complex64), misses[best]
