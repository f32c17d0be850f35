"""Which pose of each frame is which individual: undoing swaps between animals, and linking untracked poses.

Each frame's poses are assigned to the individuals' last places at least total distance (the Hungarian method). The
first frame, and any pin, say who is who. Named tracks are overruled only when both animals would have to leap.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from pgmtrack.features.predictions.habits import body_size
from pgmtrack.features.predictions.robust import as_complex
from pgmtrack.io.keypoints import Keypoints

LEAP = 0.25  # body sizes that a swap must save each animal
CLEARLY = 3.0  # and the factor by which it must shorten their moves
NEWCOMER = 3.0  # body sizes; an untracked pose this far from every individual starts a new one, if there is room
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
    order = orders[0].copy()
    for row, (frame, poses) in enumerate(zip(keypoints.frames, points, strict=True)):
        places[times < frame - MEMORY] = np.nan
        distances = _distances(np.where(np.isnan(pinned[row]), places, pinned[row]), poses) / size
        order = orders[row] = _unswapped(distances, order) if keypoints.tracks else _linked(distances, places, poses)
        seen = ~np.isnan(poses[order])
        places[seen], times[seen] = poses[order][seen], frame
    return orders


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
    costs[:, np.isnan(poses).all(axis=1)] = 0
    return linear_sum_assignment(costs + 1e-6 * (1 - np.eye(len(costs))))[1]
