"""Which pose of each frame is which individual: undoing swaps between animals, and linking untracked poses.

Each frame's poses are assigned to the individuals' last places at least total distance (the Hungarian method). The
first frame, or a pin, says who is who. Named tracks are overruled only when both animals would have to leap.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from pgmtrack.features.predictions.habits import body_size
from pgmtrack.features.predictions.robust import as_complex
from pgmtrack.io.keypoints import Keypoints

LEAP = 0.25  # body sizes that a swap must save each animal
CLEARLY = 3.0  # and the factor by which it must shorten their moves
NEWCOMER = 3.0  # body sizes; an untracked pose this far from every individual starts a new one, if there is room
MOSTLY = 0.8  # of the frames; names that the file keeps for this long outrank those of its first frame
MEMORY = 30  # frames for which a joint's last place counts


def identities(keypoints: Keypoints, pins: Keypoints | None) -> np.ndarray:
    """(frames, individuals): the place in the file of each individual's pose."""
    frames, count, joints = keypoints.likelihood.shape
    orders = np.tile(np.arange(count), (frames, 1))
    if count == 1:
        return orders
    points = as_complex(keypoints.xy)
    pinned = np.full_like(points, np.nan) if pins is None else as_complex(pins.aligned(keypoints))
    size = body_size(points[keypoints.seen.any(axis=-1)]) or 1.0
    places, times = np.full((count, joints), np.nan + 0j), np.zeros((count, joints))
    order, first_pin = orders[0].copy(), next(iter(np.flatnonzero(~np.isnan(pinned).all(axis=(1, 2)))), None)

    def assign(known: np.ndarray, poses: np.ndarray, order: np.ndarray) -> np.ndarray:
        distances = _distances(known, poses) / size
        return _unswapped(distances, order) if keypoints.tracks else _linked(distances, known, poses)

    for row, (frame, poses) in enumerate(zip(keypoints.frames, points, strict=True)):
        places[times < frame - MEMORY] = np.nan
        free = assign(places, poses, order)
        order = free if np.isnan(pinned[row]).all() else assign(_overlaid(pinned[row], places), poses, order)
        if row == first_pin:  # it names the individuals in the frames before it too
            renamed = np.argsort(free)[order]
            orders[:row], places, times = orders[:row, renamed], places[renamed], times[renamed]
        orders[row], seen = order, ~np.isnan(poses[order])
        places[seen], times[seen] = poses[order][seen], frame
    usual, rows = np.unique(orders, axis=0, return_counts=True)
    if first_pin is None and keypoints.tracks and rows.max() >= MOSTLY * frames:
        return orders[:, np.argsort(usual[rows.argmax()])]
    return orders


def matched(reference: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(frames, individuals): which of the complex poses (frames, individuals, joints) is each of the reference's."""
    orders = np.indices(points.shape[:2])[1]
    for row in range(len(points) if points.shape[1] > 1 else 0):
        costs = np.nan_to_num(_distances(reference[row], points[row]), nan=1e6)
        orders[row] = linear_sum_assignment(costs + 1e-6 * (1 - np.eye(len(costs))))[1]
    return orders


def _overlaid(pins: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A pinned individual is known by its pins alone, and the others by whichever place the pins leave them."""
    pinned = ~np.isnan(pins).all(axis=1)
    taken = np.nan_to_num(_distances(pins[pinned], places), nan=1e6)
    left = np.setdiff1d(np.arange(len(places)), linear_sum_assignment(taken)[1])
    known = pins.copy()
    known[~pinned] = places[left]
    return known


def _distances(places: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(individuals, poses): the upper median over shared joints; NaN if there are none."""
    distances = np.sort(np.abs(places[:, None] - poses), axis=-1)
    return np.take_along_axis(distances, (~np.isnan(distances)).sum(axis=-1, keepdims=True) // 2, axis=-1)[..., 0]


def _unswapped(distances: np.ndarray, order: np.ndarray) -> np.ndarray:
    present = np.flatnonzero(~np.isnan(distances[np.arange(len(order)), order]))
    costs = np.nan_to_num(distances[np.ix_(present, order[present])], nan=1e6)
    chosen = linear_sum_assignment(costs)[1]
    moved = np.flatnonzero(chosen != np.arange(len(present)))
    proposal = order.copy()
    proposal[present] = order[present[chosen]]
    kept, swapped = costs[moved, moved], costs[moved, chosen[moved]]
    agrees_with_file = (proposal[present[moved]] == present[moved]).all()
    return proposal if agrees_with_file or (kept > CLEARLY * swapped + LEAP).all() else order


def _linked(distances: np.ndarray, places: np.ndarray, poses: np.ndarray) -> np.ndarray:
    free = np.isnan(places).all(axis=1, keepdims=True)
    # The first free individual is preferred, and a pose that changes place in the list pays a trifle.
    costs = np.where(np.isnan(distances), NEWCOMER * (2 - free) + 1e-3 * np.arange(len(places))[:, None], distances)
    costs += ~free * np.isnan(places).mean(axis=1, keepdims=True)  # a fragment does not take over from a whole body
    costs[:, np.isnan(poses).all(axis=1)] = 0
    return linear_sum_assignment(costs + 1e-6 * (1 - np.eye(len(costs))))[1]
