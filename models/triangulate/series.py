"""Points along tracks that stand one after another: filling their gaps, and measuring how they move."""

import numpy as np
from scipy.ndimage import median_filter

LAGS = (2, 3, 4, 6, 8, 12, 16)  # frames
STRIDE = 5  # frames
LASTING = 21  # frames, through most of which a lasting burst goes on
BURST = 5.0, 200.0  # times the usual variance: for a lasting one, and for a brief one
BURST_LAGS = (1, 4, 12)  # frames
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


def bursts(points: np.ndarray, tracks: np.ndarray, order: int, checked: np.ndarray | None = None) -> np.ndarray:
    """(rows, joints): the variance of steps or accelerations where they are far over the file's usual, and otherwise 0.

    An animal may rest for most of a file. A burst counts if it lasts, or if its points are `checked` by a third view.
    A gentle one, such as a trunk's turn, stands out of the noise only at a long lag.
    """
    found, rows = np.zeros(points.shape[:2]), np.arange(len(points))
    firsts, stops = (np.searchsorted(tracks, tracks, side) for side in ("left", "right"))
    for lag in BURST_LAGS:
        gain = lag**2 if order == 1 else (2 * lag**3 + lag) / 3
        start = np.maximum(np.minimum(rows - (lag - 1) * order // 2, stops - 1 - lag * order), firsts)
        at = np.clip(start + lag * np.arange(order + 1)[:, None], 0, len(rows) - 1)
        squares = (np.diff(points[at], order, axis=0)[0] ** 2).mean(axis=-1)
        squares[tracks[at[0]] != tracks[at[-1]]] = np.nan
        usual, lasting = spread(points, tracks, order, lag), _lasting(squares)
        found = np.maximum(found, np.where(lasting > BURST[0] * usual, lasting / gain, 0))
        if lag == 1 and checked is not None:
            found = np.maximum(found, np.where(checked[at].all(axis=0) & (squares > BURST[1] * usual), squares, 0))
    return found


def _lasting(squares: np.ndarray) -> np.ndarray:
    """Each column's running median, carried over its gaps, since a joint that is hidden has not stopped."""
    found = np.zeros(squares.shape)
    for column, own in enumerate(squares.T):
        if len(rows := np.flatnonzero(~np.isnan(own))) > LASTING // 2:
            found[:, column] = np.interp(np.arange(len(own)), rows, median_filter(own[rows], LASTING))
    return found


def travelled(points: np.ndarray, tracks: np.ndarray, count: int) -> np.ndarray:
    """Rows that lie evenly along the way that the body went, so that a long rest counts as little as a short one."""
    later = np.minimum(np.arange(len(points)) + BURST_LAGS[-1], np.searchsorted(tracks, tracks, "right") - 1)
    steps = np.nan_to_num(quantile(np.linalg.norm(points[later] - points, axis=-1).T, QUANTILE))
    way = np.cumsum(steps + (0.05 * steps.mean() or 1))  # the last part keeps stills
    return np.searchsorted(way, (np.arange(count) + 0.5) / count * way[-1])


def speed(points: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """(joints,): the deviation of the true steps, or NaN. Noise adds the same to a difference at any lag."""
    least, later = (spread(points, tracks, 1, lag) for lag in (1, STRIDE))
    return np.sqrt(np.maximum(later - least, later / 4) / (STRIDE - 1))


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
