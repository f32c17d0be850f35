"""Points along tracks that stand one after another: filling their gaps, and measuring how they move."""

import numpy as np

LAGS = (2, 3, 4, 6, 8, 12, 16)  # frames
QUANTILE, CHI_SQUARED = 0.7, 3.665  # of a squared length, and its value for three unit normals


def filled(points: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """(rows, joints, 3) with straight lines over gaps, and the nearest point at a track's ends."""
    rows, there = np.arange(len(points))[:, None], ~np.isnan(points[..., 0])
    before = np.maximum.accumulate(np.where(there, rows, 0))
    after = np.minimum.accumulate(np.where(there, rows, len(rows) - 1)[::-1])[::-1]
    joints = np.arange(points.shape[1])
    early, late = (
        np.where((tracks[at] == tracks[:, None])[..., None], points[at, joints], np.nan) for at in (before, after)
    )
    share = ((rows - before) / np.maximum(after - before, 1))[..., None]
    return np.where(np.isnan(early + late), np.fmax(early, late), early + share * (late - early))


def quantile(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Along the first axis, of what is not NaN; NaN if all are."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    places = (share * np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)).round().astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places[None], axis=0)[0]


def spread(points: np.ndarray, tracks: np.ndarray, order: int, lag: int = 1) -> np.ndarray:
    """(joints,): the variance of each coordinate's first or second difference over `lag` frames."""
    rows = np.flatnonzero(tracks[order * lag :] == tracks[: max(len(tracks) - order * lag, 0)])
    rows = rows[:: len(rows) // 2000 + 1]
    change = points[rows + lag] - points[rows]
    change = change if order == 1 else points[rows + 2 * lag] - points[rows + lag] - change
    return quantile(np.einsum("rjx,rjx->rj", change, change), QUANTILE) / CHI_SQUARED


def acceleration(points: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """(joints,): the deviation of the true accelerations, or NaN.

    Noise adds the same to a second difference at any lag, and motion adds (2 lag^3 + lag) / 3 times its variance. So it
    is measured at the first lag at which motion stands out.
    """
    least, found, open_ = spread(points, tracks, 2), np.full(points.shape[1], np.nan), np.ones(points.shape[1], bool)
    for lag in LAGS:
        own = spread(points, tracks, 2, lag)
        found = np.where(open_ & ~np.isnan(own), np.maximum(own - least, own / 2) / ((2 * lag**3 + lag) / 3 - 1), found)
        if not (open_ := open_ & (own < 4 * least)).any():
            break
    return np.sqrt(found)
