"""What is usual in one individual's predictions: its size, speeds, limb lengths and shape, and the estimator's noise.

Every other constant is a multiple of these, so a fly, a mouse and a person share one model. They are weighted
quantiles over a sample of the frames, and cost the same for a minute as for an hour.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pgmtrack.data.complex_points import as_xy
from pgmtrack.data.pose import body_sizes
from pgmtrack_models.refine.features.robust import body_shift, clear_poses, quantile, spread

SAMPLED_FRAMES = 600
LAG = 5  # frames over which a speed is measured, so that it stands out from the noise
AT_REST = 0.02  # body sizes that most joints move in that time
FEWEST_ACTIVE = 100  # frames
NEIGHBOURS = 5  # the nearest joints, any two of which predict a joint's place
PREDICTORS = 4  # the best such pairs

STEP_SHARE = 0.8  # the quantile of a joint's moves that counts as brisk
LEAST_NOISE = 0.002  # body sizes
LONE_SIZE = 20  # a lone joint has no body, so its size is this many of its own steps

# Tuned with the model's weights (README.md).
JUMP = 2.5  # usual steps
FITS = 1.5  # spreads within which a point fits
PRECISE = 0.02  # body sizes of noise at which a file is half precise and half noisy
LEAST_STEP = 0.01  # each spread is widened by so many body sizes, and by a multiple of the noise
STEP_NOISE = 0.23
LEAST_STRETCH = 0.037
STRETCH_NOISE = 0.72
LEAST_MISFIT = 0.077
MISFIT_NOISE = 0.98


@dataclass(frozen=True, eq=False)
class Norms:
    """All in pixels."""

    size: float  # of the body, as PCK measures it
    noise: float  # the median second difference over time
    steps: np.ndarray  # (joints,): a brisk move in one frame
    speeds: np.ndarray  # (joints, joints): the median move in LAG frames, of one against another, or alone if diagonal
    lengths: np.ndarray  # (joints, joints)
    stretches: np.ndarray  # (joints, joints): how much a length varies
    anchors: np.ndarray  # (joints, predictors, 2): the joints a and b that put a joint at a + ratio * (b - a)
    ratios: np.ndarray  # (joints, predictors), complex, so that the prediction turns and grows with the body
    misses: np.ndarray  # (joints, predictors): how far off that usually is

    @property
    def precision(self) -> float:
        """From 1 for an estimator without jitter to 0 for a very noisy one."""
        return 1 / (1 + (self.noise / (PRECISE * self.size)) ** 2)

    def spreads_off(self, poses: np.ndarray, joint: int, points: np.ndarray) -> np.ndarray:
        """(frames, n): by how many of its usual misses the kindest pair of anchors misses each point; 0 without any."""
        first, second = poses.T[self.anchors[joint].T]
        expected = first + self.ratios[joint, :, None] * (second - first)  # (pairs, frames)
        misses = np.abs(points - expected[..., None]) / self.misses[joint, :, None, None]
        return np.fmax(np.fmin.reduce(misses, axis=0, initial=np.nan), 0)


def measure_norms(points: np.ndarray, confidence: np.ndarray) -> Norms:
    """From complex points (frames, joints), with NaN for missing ones."""
    padded = np.pad(points, ((0, LAG), (0, 0)), constant_values=np.nan)
    trust = np.pad(confidence, ((0, LAG), (0, 0)))
    sample = _sample(padded, trust)
    now, weights = padded[sample].astype(complex), trust[sample]
    both = weights[:, :, None] * weights[:, None]

    moves, sure = padded[sample + 1] - now, weights * trust[sample + 1]
    steps = quantile(np.abs(moves - body_shift(moves, sure)[:, None]), sure, STEP_SHARE)
    size = body_size(now) or float(np.fmax(LONE_SIZE * np.fmax.reduce(steps), 1))
    jitter = np.abs(now - 2 * padded[sample + 1] + padded[sample + 2]).ravel()
    noise = float(np.fmax(quantile(jitter, np.ones(1)), LEAST_NOISE * size))

    moves, later = padded[sample + LAG] - now, trust[sample + LAG]
    relative = moves[:, :, None] - moves[:, None] * (1 - np.eye(now.shape[1]))
    speeds = quantile(np.abs(relative), both * later[:, :, None] * later[:, None])

    distances = np.abs(now[:, :, None] - now[:, None])
    lengths = quantile(distances, both**2)
    stretches = spread(np.abs(distances - lengths), both**2)
    anchors, ratios, misses = _shape(now, weights, lengths)
    return Norms(
        size=size,
        noise=noise,
        steps=np.nan_to_num(steps, nan=size) + LEAST_STEP * size + STEP_NOISE * noise,
        speeds=np.nan_to_num(speeds, nan=size) + LEAST_NOISE * size,
        lengths=np.nan_to_num(lengths, nan=size),
        stretches=np.nan_to_num(stretches, nan=size) + LEAST_STRETCH * size + STRETCH_NOISE * noise,
        anchors=anchors,
        ratios=ratios,
        misses=misses + LEAST_MISFIT * size + MISFIT_NOISE * noise,
    )


def _sample(points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Frames with a clear pose, spread evenly. An animal at rest shows little of its norms, so rest counts last."""
    posed = np.flatnonzero(confidence.any(axis=1) & clear_poses(confidence))
    count = SAMPLED_FRAMES // max(1, points.shape[1] // 16)
    posed = posed[:: len(posed) // (10 * count) + 1]
    moves = quantile(np.abs(points[posed + LAG] - points[posed]).T, np.ones(1))
    active = posed[moves > AT_REST * body_size(points[posed])]
    chosen = active if len(active) >= FEWEST_ACTIVE else posed
    return chosen[:: len(chosen) // count + 1]


def body_size(poses: np.ndarray) -> float:
    """The median over complex poses (poses, joints), or 0 if none has two joints apart."""
    sample = poses[:: len(poses) // (20 * SAMPLED_FRAMES) + 1]
    return float(np.nan_to_num(quantile(body_sizes(as_xy(sample)), (~np.isnan(sample)).sum(axis=1) - 1.0)))


def _shape(poses: np.ndarray, weights: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The anchors, ratios and misses of `Norms`."""
    count = len(lengths)
    nearest = np.argsort(np.nan_to_num(lengths, nan=np.inf) - np.diag(np.full(count, np.finfo(float).max)), axis=1)
    pairs = np.array(list(combinations(range(1, min(NEIGHBOURS + 1, count)), 2)), np.int64).reshape(-1, 2)
    anchors = nearest[:, pairs]
    first, second = poses[:, anchors[..., 0]], poses[:, anchors[..., 1]]  # (frames, joints, pairs)
    trust = weights[:, :, None] * weights[:, anchors].prod(axis=-1)
    offsets, bases = poses[:, :, None] - first, second - first
    each = offsets / np.where(np.abs(bases) > 0, bases, np.inf)
    ratios = quantile(each.real, trust) + 1j * quantile(each.imag, trust)
    misses = spread(np.abs(offsets - ratios * bases), trust)
    best = np.arange(count)[:, None], np.argsort(misses, axis=1)[:, :PREDICTORS]
    return anchors[best], ratios[best], misses[best]
