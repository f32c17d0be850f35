"""Left from right: in which views a pair of limbs is swapped.

Each view shows the arrow from a right joint to its left one, or that arrow reversed. A state says which views reverse
it. It scores how well one arrow in 3-D explains them all; over time, that arrow turns slowly and swaps last.
"""

from itertools import chain, combinations, islice
from typing import Any

import networkx as nx
import numpy as np

import pgmtrack as pg
from pgmtrack_models.triangulate.noise import inverse
from pgmtrack_models.triangulate.series import spread

MOST_PATTERNS = 256  # all of them for up to eight views, and otherwise those with the fewest swaps
STATES = 8  # the best patterns of a frame
FREEDOM = 6.0  # of Student's t, for one pair of joints

swaps, joined = pg.Variable("swaps", pg.Input("patterns")), pg.per_frame(pg.Input("joined"))
SIDES = pg.over_time(
    pg.Model(swaps.agreement, -pg.weight("swap", initial=2.0) * swaps.count),
    -pg.weight("turn", initial=12.0) * joined * np.log1p(pg.distance(swaps, swaps.next) ** 2),
    -pg.weight("swap change", initial=3.0) * joined * (swaps.pattern != swaps.next.pattern),
)


def limbs(skeleton: pg.Skeleton) -> list[np.ndarray]:
    """For each pair of limbs, its joints (pairs, 2). A limb's left joints hang together, and none is a fork."""
    body, right = nx.Graph(skeleton.edges), dict(skeleton.mirrored)
    left = nx.Graph(
        [(a, b) for a, b in body.edges if a in right and b in right and max(body.degree[a], body.degree[b]) < 3]
    )
    left.add_nodes_from(right)
    return [
        np.array([[skeleton.joints.index(own) for own in (joint, right[joint])] for joint in sorted(limb)])
        for limb in nx.connected_components(left)
    ]


def find_swaps(
    rays: np.ndarray, firmness: np.ndarray, ranges: np.ndarray, tracks: np.ndarray, size: float, weights: Any
) -> np.ndarray:
    """(rows, views), from a pair of limbs' rays (rows, views, pairs, 2, 3) and their 1 / variances."""
    rows, views = ranges.shape
    subsets = chain.from_iterable(combinations(range(views), count) for count in range(views + 1))
    swapped = np.array([np.isin(np.arange(views), own) for own in islice(subsets, MOST_PATTERNS)])
    signs, rays, firmness = 1 - 2.0 * swapped, rays.swapaxes(1, 2), firmness.swapaxes(1, 2)
    weight = (firmness[..., 0] * firmness[..., 1] / np.maximum(firmness[..., 0] + firmness[..., 1], 1e-300))[..., None]
    arrows, middle = (rays[..., 0, :] - rays[..., 1, :]) * ranges[:, None, :, None], rays[..., 0, :] + rays[..., 1, :]
    middle /= np.sqrt(np.einsum("...x,...x", middle, middle) + 1e-300)[..., None]
    held = (weight.sum(axis=2)[..., None] + size**-2) * np.eye(3) - (weight * middle).swapaxes(2, 3) @ middle
    pulls = (weight * arrows) @ inverse(held)  # (rows, pairs, views, 3): each view's share of the arrow in 3-D
    between = (pulls @ (weight * arrows).swapaxes(2, 3)).reshape(rows, -1, views**2)
    explained = between @ (signs[:, :, None] * signs[:, None]).reshape(-1, views**2).T
    misses = np.maximum(np.einsum("rpvx,rpvx->rp", weight * arrows, arrows)[..., None] - explained, 0)
    agreement = -(FREEDOM / 2 + views - 1.5) * np.log1p(misses / FREEDOM).sum(axis=1)
    counts = (weight.any(axis=1)[..., 0] * 1.0) @ swapped.T + 10.0 * (~weight.any(axis=1)[..., 0] @ swapped.T)
    best = np.argsort(counts - agreement, axis=1, kind="stable")[:, :STATES]
    arrow = signs[best] @ pulls.mean(axis=1)
    usual = np.sqrt(np.fmax(6 * spread(arrow[:, :1], tracks, 1)[0], (0.02 * size) ** 2))
    columns = {"agreement": np.take_along_axis(agreement, best, 1), "count": np.take_along_axis(counts, best, 1)}
    patterns = pg.States(xy=arrow / usual, pattern=best, **columns)
    graph = pg.bind(SIDES, weights, patterns=patterns, joined=1.0 * (np.diff(tracks, append=-1) == 0))
    return swapped[pg.solve(graph)[swaps].pattern]
