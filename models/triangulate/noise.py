"""How far a view's ray usually passes from its joint, as the file itself shows.

The deviation is a product of factors for the view, the joint, the score and the distance. Each is fitted to the misses
of a sample under Student's t, counting only the freedom that the point's own fit leaves to a ray.
"""

import numpy as np

SAMPLED_POINTS = 4000
ROUNDS = 5
BINS = 6  # of scores, and half as many of distances
FREEDOM = 4.0  # of Student's t
PRIOR_COUNT = 20.0  # of misses that would make a factor 1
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


def deviations(centres: np.ndarray, rays: np.ndarray, sure: np.ndarray, ranges: np.ndarray, start: float) -> np.ndarray:
    """(rows, views, joints), in the world's unit. `rays` are 0 where not `sure`, and `ranges` are (rows, views)."""
    _, views, joints = sure.shape
    rows, columns = np.nonzero((sure > 0).sum(axis=1) > 1)
    rows, columns = (own[np.random.default_rng(0).permutation(len(own))[:SAMPLED_POINTS]] for own in (rows, columns))
    seen, there = rays[rows, :, columns], sure[rows, :, columns] > 0
    if not len(rows):
        return np.full(sure.shape, start)
    farness = ranges / np.median(ranges, axis=0)
    kinds = [
        np.arange(views)[:, None],
        np.arange(joints),
        np.digitize(sure, np.quantile(sure[rows, :, columns][there], [0.03, 0.1, 0.25, 0.5, 0.75]), right=True),
        np.digitize(farness, np.quantile(farness[rows], [0.2, 0.4, 0.6, 0.8]))[..., None],
    ]
    sampled = [np.broadcast_to(kind, sure.shape)[rows, :, columns] for kind in kinds]
    factors, whole, trust = [np.ones(kind.max() + 1) for kind in kinds], start**2, there * 1.0
    for _ in range(ROUNDS):
        variance = whole * np.prod([own[kind] for own, kind in zip(factors, sampled, strict=True)], axis=0)
        points, covariance = meet(centres, seen, trust / variance)
        offsets = points[:, None] - centres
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
    return np.sqrt(whole * factors[0][kinds[0]] * factors[1][kinds[1]] * factors[2][kinds[2]] * factors[3][kinds[3]])
