"""Statistics that wrong and missing points don't sway. Points are complex numbers, x + iy."""

import numpy as np
from scipy.ndimage import median_filter


def zero_filled(points: np.ndarray) -> np.ndarray:
    """As the kernels take them."""
    return np.ascontiguousarray(np.where(np.isnan(points), 0, points), np.complex64)


def quantile(values: np.ndarray, weights: np.ndarray, share: float = 0.5) -> np.ndarray:
    """The weighted quantile along the first axis, leaving out NaN; NaN where nothing is left."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    if weights.size == 1:  # equal weights need only a sort, which puts NaN last
        place = np.ceil(share * np.count_nonzero(values == values, axis=0, keepdims=True)).astype(int) - 1
        return np.take_along_axis(np.sort(values, axis=0), place, axis=0)[0]
    order = np.argsort(values, axis=0)
    total = np.take_along_axis(np.where(np.isnan(values), 0, weights), order, axis=0).cumsum(axis=0)
    place = (total >= share * total[-1]).argmax(axis=0)
    return np.take_along_axis(values, np.take_along_axis(order, place[None], axis=0), axis=0)[0]


def spread(deviations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The upper quartile of absolute deviations, unless that is so far above their median that it must be errors."""
    return np.minimum(quantile(deviations, weights, 0.75), 3 * quantile(deviations, weights))


def mean_scores(scores: np.ndarray) -> np.ndarray:
    """(frames,): the mean over each pose's joints, leaving out the missing ones, whose score is 0."""
    return scores.sum(axis=1) / np.maximum(np.count_nonzero(scores, axis=1), 1)


def high_score(scores: np.ndarray) -> float:
    """The score that the best ten frames reach, or the best tenth of a few. It holds however rare the good ones are."""
    rank = max(len(scores) - 1 - min(10, int(np.count_nonzero(scores)) // 10), 0)
    return float(np.partition(scores, rank)[rank])


def clear_poses(scores: np.ndarray) -> np.ndarray:
    """(frames,): the poses that score at least half as much as the best. Only they show what is usual."""
    means = mean_scores(scores)
    return means >= min(high_score(means) / 2, means.max())


def middle(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(frames,): the weighted median of each frame's points."""
    return quantile(points.real.T, weights.T) + 1j * quantile(points.imag.T, weights.T)


def body_shift(moves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(frames,): the move of the body, from those of its joints. Zero for under three, where one jump would sway it."""
    return np.where((weights > 0).sum(axis=1) >= 3, middle(moves, weights), 0)


def running_median(values: np.ndarray, window: int) -> np.ndarray:
    """Over an odd number of frames, with the ends mirrored."""
    if not len(values):
        return values
    half = window // 2  # padded here, since SciPy reads past an array that is shorter than this
    padded = np.pad(values, [(half, half)] + [(0, 0)] * (values.ndim - 1), mode="reflect")
    return median_filter(padded, window, axes=0)[half : half + len(values)]


def frames_to(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances along the first axis back to the last True, and on to the next; infinite if there is none."""
    frames = np.arange(len(marked), dtype=float).reshape(-1, *[1] * (marked.ndim - 1))
    earlier = np.maximum.accumulate(np.where(marked, frames, -np.inf))
    later = np.minimum.accumulate(np.where(marked, frames, np.inf)[::-1])[::-1]
    return frames - earlier, later - frames


def frames_from(marked: np.ndarray) -> np.ndarray:
    """The distance to the nearest True."""
    return np.minimum(*frames_to(marked))


def squashed(ratios: np.ndarray) -> np.ndarray:
    """The sizes of real or complex ratios as cues: from 0, through 1 for a ratio of 2, to 2."""
    return 2 - 4 / (2 + np.abs(ratios))
