"""How far a view's ray usually passes from its joint, as the file itself shows.

The deviation is a product of factors for the view, the joint, the score and the distance. Each is fitted to the misses
of a sample under Student's t, counting only the freedom that the point's own fit leaves to a ray. What a view
misses by on the whole is no noise, but an error in its camera's aim.
"""

import numpy as np

from pgmtrack_models.triangulate.series import quantile

SAMPLED_POINTS = 3000
ROUNDS, UNAIMED = 7, 4  # the first rounds only find which views are the noisy ones, and so which to turn
FEWEST_AIMS = 500  # points that three views share, to turn one by
FREEDOM = 4.0  # of Student's t
PRIOR_COUNT = 20.0  # of misses that would make a factor 1
WANDER = 25  # frames, over which an error that does not change is taken to stay
LEAST_NOVELTY = 0.03
MOST_FACTOR = 3.0  # for one view, since two views can't tell which of them is off


def meet(centres: np.ndarray, rays: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points (n, 3) nearest to rays (n, views, 3), and their covariances. A ray without weight is 0, not NaN."""
    total, weighted = weights.sum(axis=1), weights[..., None] * rays
    firmness = (total * (1 + 1e-10) + (total == 0))[:, None, None] * np.eye(3) - weighted.swapaxes(1, 2) @ rays
    pull = weights @ centres - np.einsum("nvx,nv->nx", weighted, np.einsum("nvx,vx->nv", rays, centres))
    covariance = inverse(firmness)
    return np.einsum("nxy,ny->nx", covariance, pull), covariance


def inverse(matrices: np.ndarray) -> np.ndarray:
    """Of symmetric 3 x 3 matrices, by cofactors, which is several times as quick as LAPACK at that size."""
    (a, b, c), (_, d, e), (_, _, f) = np.moveaxis(matrices, (-2, -1), (0, 1))
    p, q, r, t = d * f - e * e, c * e - b * f, b * e - c * d, b * c - a * e
    cofactors = np.array([[p, q, r], [q, a * f - c * c, t], [r, t, a * d - b * b]])
    return np.moveaxis(cofactors / (a * p + b * q + c * r), (0, 1), (-2, -1))


def fit_noise(
    centres: np.ndarray, rays: np.ndarray, sure: np.ndarray, ranges: np.ndarray, start: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each ray's deviation (rows, views, joints) in the world's unit, and what to add to a view's rays (views, 3).

    `rays` are 0 where they are not `sure`, and `ranges` are (rows, views).
    """
    _, views, joints = sure.shape
    rows, columns = _sample(sure > 0)
    seen, there = rays[rows, :, columns], sure[rows, :, columns] > 0
    if not len(rows):
        return np.full(sure.shape, start), np.zeros((views, 3))
    aims, farness = np.zeros((views, 3)), ranges / np.median(ranges, axis=0)
    kinds = [
        np.arange(views)[:, None],
        np.arange(joints),
        np.digitize(sure, np.quantile(sure[rows, :, columns][there], [0.03, 0.1, 0.25, 0.5, 0.75]), right=True),
        np.digitize(farness, np.quantile(farness[rows], [0.2, 0.4, 0.6, 0.8]))[..., None],
    ]
    sampled = [np.broadcast_to(kind, sure.shape)[rows, :, columns] for kind in kinds]
    factors, whole, trust = [np.ones(kind.max() + 1) for kind in kinds], start**2, there * 1.0
    for done in range(ROUNDS):
        variance = whole * np.prod([own[kind] for own, kind in zip(factors, sampled, strict=True)], axis=0)
        points, covariance = meet(centres, seen, trust / variance)
        offsets = points[:, None] - centres
        if done >= UNAIMED:
            checked = there & (there.sum(axis=1, keepdims=True) > 2)
            errors = offsets / np.einsum("nvx,nvx->nv", offsets, seen + ~there[..., None] * offsets)[..., None] - seen
            turn = (
                np.nan_to_num(quantile(np.where(checked[..., None], errors, np.nan)))
                * (checked.sum(axis=0) > FEWEST_AIMS)[:, None]
            )
            aims, seen = aims + turn, turned(seen[:, :, None], turn)[:, :, 0]
        squares = (np.cross(offsets, seen) ** 2).sum(axis=-1) / variance
        across = np.trace(covariance, axis1=1, axis2=2)[:, None] - ((seen @ covariance) * seen).sum(axis=-1)
        free = np.maximum(2 - across * trust / variance, 1e-3) * there
        trust = there * (FREEDOM + 2) / (FREEDOM + 2 * squares / np.maximum(free, 1e-3))
        change = np.median(squares[there] / free[there]) / 0.6
        whole, misses = max(whole * change, (start / 30) ** 2), trust * squares
        misses *= free.sum() / max(misses.sum(), 1e-300)
        for own, kind in zip(factors, sampled, strict=True):
            sums = [np.bincount(kind.ravel(), each.ravel(), len(own)) + PRIOR_COUNT for each in (misses, free)]
            own *= sums[0] / sums[1]
            misses /= (sums[0] / sums[1])[kind]
        factors[0] = factors[0].clip(MOST_FACTOR**-2, MOST_FACTOR**2)
    variance = whole * factors[0][kinds[0]] * factors[1][kinds[1]] * factors[2][kinds[2]] * factors[3][kinds[3]]
    return np.sqrt(variance), aims


def novelty(centres: np.ndarray, rays: np.ndarray, firmness: np.ndarray) -> float:
    """What a frame is worth beside one with errors of its own: an estimator repeats itself while the picture does.

    Only errors that wander count, since no smoothing lessens one that stays.
    """
    step, far = (_change(centres, rays, firmness, lag) for lag in (1, WANDER))
    worth = step / (2 * np.maximum(far, step) - step)  # (1 - correlation) / (1 + correlation)
    return float(np.clip(np.nan_to_num(worth, nan=1), LEAST_NOVELTY, 1))


def _change(centres: np.ndarray, rays: np.ndarray, firmness: np.ndarray, lag: int) -> float:
    """The usual square of a miss's change over `lag` rows, in variances."""
    rows, columns = _sample((firmness[lag:] > 0) & (firmness[:-lag] > 0))
    if not len(rows):
        return np.nan
    weights = np.minimum(firmness[rows, :, columns], firmness[rows + lag, :, columns])
    early, late = (
        np.cross(meet(centres, seen, weights)[0][:, None] - centres, seen)[weights > 0]
        for seen in (rays[rows, :, columns], rays[rows + lag, :, columns])
    )
    return float(np.median(((late - early) ** 2).sum(axis=1) * weights[weights > 0])) + 1e-3


def _sample(there: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and joints of some points that two views or more have."""
    rows, columns = np.nonzero(there.sum(axis=1) > 1)
    chosen = np.random.default_rng(0).choice(len(rows), min(len(rows), SAMPLED_POINTS), replace=False)
    return rows[chosen], columns[chosen]


def turned(rays: np.ndarray, aims: np.ndarray) -> np.ndarray:
    """Rays (rows, views, joints, 3) with their views' aims put right. Those that are 0 stay so."""
    moved = rays + aims[:, None]
    return (
        moved
        * np.sqrt(np.einsum("...x,...x", rays, rays) / np.maximum(np.einsum("...x,...x", moved, moved), 0.5))[..., None]
    )
