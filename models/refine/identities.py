"""Which pose of each frame is which individual: undoing swaps between animals, and linking untracked poses.

Each frame's poses are assigned to the individuals' last places at least total distance (the Hungarian method). The
first frame says who is who, or a pin does, back to where they may have been confused. Named tracks are overruled only
when both animals would have to leap, or when one would vanish just as the other turns up in its place.
"""

from functools import cache

import numpy as np

from pgmtrack.data.complex_points import as_complex
from pgmtrack.data.keypoints import Keypoints
from pgmtrack_models.refine.features.norms import body_size
from pgmtrack_models.refine.features.predictions import frame_step
from pgmtrack_models.refine.features.robust import frames_to

LEAP = 0.25  # body sizes that a swap must save each animal
CLEARLY = 3.0  # and the factor by which it must shorten their moves
NEWCOMER = 3.0  # body sizes; an untracked pose this far from every individual starts a new one, if there is room
MOSTLY = 0.8  # of the frames; names that the file keeps for this long outrank those of its first frame
MEMORY = 30  # frames for which a joint's last place counts
LATELY = 3  # frames within which an individual was seen, to be given the pose of one that is absent
STRANGER = 1.0  # body sizes: how far a pose counts from an individual that has no last place
FASTEST = 0.5  # body sizes a frame, at which two individuals may have changed places unnoticed
SAMPLED_POSES = 10_000


def identities(keypoints: Keypoints, pins: Keypoints | None) -> np.ndarray:
    """(frames, individuals): the place in the file of each individual's pose. `pins` has some of the same rows."""
    frames, count, joints = keypoints.likelihood.shape
    orders = np.tile(np.arange(count), (frames, 1))
    if count == 1:
        return orders
    posed, named = np.max(keypoints.seen, axis=-1), bool(keypoints.tracks)
    pinned = {} if pins is None else dict(zip(pins.frames.tolist(), as_complex(pins.xy), strict=True))
    size = individual_size(keypoints)
    places, times = np.full((count, joints), np.nan + 0j), np.full((count, joints), -np.inf)
    order = usual = orders[0].copy()
    last_pin, lately = -1, LATELY * frame_step(keypoints)  # a row; frames
    together = cache(lambda a, b: bool((posed[:, a] & posed[:, b]).any()))

    def assign(known: np.ndarray, poses: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        if not named:
            return _linked(_distances(known, poses) / size, known, poses)
        shown, remembered = ~np.isnan(poses).all(axis=1), ~np.isnan(known).all(axis=1)
        active = np.flatnonzero(remembered | shown[order] | (order != usual))  # a file may have hundreds of tracks
        slots = order[active]
        distances = _distances(known[active], poses[slots]) / size
        costs = np.where(remembered[active, None], np.where(np.isnan(distances), 1e6, distances), STRANGER)
        chosen = _cheapest(costs * shown[slots] + 1e-6 * (slots != usual[active, None]))
        proposal = order.copy()
        proposal[active] = slots[chosen]
        if ((proposal == order) | (proposal == usual)).all():
            return proposal
        moved = np.flatnonzero(chosen != np.arange(len(active))).tolist()
        gains = [_gains(distances, k, chosen[k], fresh[active[k]], together(slots[k], slots[chosen[k]])) for k in moved]
        return proposal if True in gains and False not in gains else order

    for row, frame in enumerate(keypoints.frames.tolist()):
        poses = as_complex(keypoints.xy[row])
        places[times < frame - MEMORY] = np.nan
        free = assign(places, poses, times.max(axis=1) >= frame - lately)
        if frame in pinned:
            usual = assign(_overlaid(pinned[frame], places), poses, ~np.isnan(pinned[frame]).all(axis=1))
        order = usual if frame in pinned else free
        if frame in pinned and (order != free).any():
            renamed = np.argsort(free)[order]
            orders[row] = free
            start = _where_confused(keypoints, orders[: row + 1], renamed, last_pin, size)
            orders[start:row], places, times = orders[start:row, renamed], places[renamed], times[renamed]
        last_pin = row if frame in pinned else last_pin
        orders[row], seen = order, ~np.isnan(poses[order])
        places[seen], times[seen] = poses[order][seen], frame
    commonest, rows = np.unique(orders, axis=0, return_counts=True)
    if not pinned and named and rows.max() >= MOSTLY * frames:
        return orders[:, np.argsort(commonest[rows.argmax()])]
    return orders


def _where_confused(keypoints: Keypoints, orders: np.ndarray, renamed: np.ndarray, last_pin: int, size: float) -> int:
    """The row from which a pin in the last row of `orders` renames: the gap or meeting that best explains the change.

    Without one, the file's first pin renames from the start, and a later pin from itself.
    """
    rows, moved = np.arange(max(last_pin, 0), len(orders)), np.flatnonzero(renamed != np.arange(len(renamed)))
    poses = as_complex(keypoints.xy[rows[:, None], orders[rows][:, moved]])
    back, on = frames_to(~np.isnan(poses).all(axis=-1))
    steps, each = np.arange(len(rows))[:, None], np.arange(len(moved))
    last, following = (
        np.maximum(steps - back, 0)[:-1].astype(int),
        np.minimum(steps + on, len(rows) - 1)[1:].astype(int),
    )

    def speeds(others: np.ndarray) -> np.ndarray:
        """(rows - 1,): the most that any needs, to get from its last place to the next place of one of the others."""
        elapsed = np.diff(keypoints.frames[rows[[last, following[:, others]]]], axis=0)[0] / frame_step(keypoints)
        distances = pose_distances(poses[last, each], poses[following[:, others], others])
        return np.fmax.reduce(distances / (size * elapsed), axis=1)

    crossing, going_on = speeds(np.searchsorted(moved, renamed[moved])), np.nan_to_num(speeds(each))
    costs = np.where(crossing < FASTEST, crossing - going_on, np.inf)
    if np.isfinite(costs).any():
        return int(rows[costs.argmin() + 1])
    return 0 if last_pin < 0 else int(rows[-1])


def individual_size(keypoints: Keypoints) -> float:
    """The usual body size among all of a file's poses."""
    posed = np.argwhere(keypoints.seen.any(axis=-1))
    return body_size(as_complex(keypoints.xy[tuple(posed[:: len(posed) // SAMPLED_POSES + 1].T)])) or 1.0


def matched(reference: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(frames, individuals): which of the complex poses (frames, individuals, joints) is each of the reference's."""
    orders = np.indices(points.shape[:2])[1]
    for row in range(len(points) if points.shape[1] > 1 else 0):
        costs = np.nan_to_num(_distances(reference[row], points[row]), nan=1e6)
        orders[row] = _cheapest(costs + 1e-6 * (1 - np.eye(len(costs))))
    return orders


def _overlaid(pins: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A pinned individual is known by its pins alone, and the others by whichever place the pins leave them."""
    pinned = ~np.isnan(pins).all(axis=1)
    taken = np.nan_to_num(_distances(pins[pinned], places), nan=1e6)
    left = np.setdiff1d(np.arange(len(places)), _cheapest(taken))
    known = pins.copy()
    known[~pinned] = places[left]
    return known


def pose_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between complex poses (..., joints): the upper median over their shared joints; NaN if there are none."""
    distances = np.sort(np.abs(first - second), axis=-1)
    return np.take_along_axis(distances, (~np.isnan(distances)).sum(axis=-1, keepdims=True) // 2, axis=-1)[..., 0]


def _distances(places: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(individuals, poses)."""
    return pose_distances(places[:, None], poses)


def _gains(distances: np.ndarray, taker: int, giver: int, fresh: bool, distinct: bool) -> bool | None:
    """Whether an individual is clearly better off with another's pose; None if nothing says. Poses go by their owner.

    One without a pose must have been seen just now, and at some time beside the other: a fragment is not joined.
    """
    offered, kept, owners = distances[taker, giver], distances[taker, taker], distances[giver, giver]
    if np.isnan(offered):
        return None
    if not np.isnan(kept):
        return bool(kept > CLEARLY * offered + LEAP)
    return bool(fresh and distinct and (offered < LEAP if np.isnan(owners) else owners > CLEARLY * offered + LEAP))


def _linked(distances: np.ndarray, places: np.ndarray, poses: np.ndarray) -> np.ndarray:
    free = np.isnan(places).all(axis=1, keepdims=True)
    # The first free individual is preferred, and a pose that changes place in the list pays a trifle.
    costs = np.where(np.isnan(distances), NEWCOMER * (2 - free) + 1e-3 * np.arange(len(places))[:, None], distances)
    costs += ~free * np.isnan(places).mean(axis=1, keepdims=True)  # a fragment does not take over from a whole body
    costs[:, np.isnan(poses).all(axis=1)] = 0
    return _cheapest(costs + 1e-6 * (1 - np.eye(len(costs))))


def _cheapest(costs: np.ndarray) -> np.ndarray:
    """A different column for each row."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and one individual does without

    return linear_sum_assignment(costs)[1]
