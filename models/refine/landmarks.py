"""Telling still landmarks, such as an arena's corners, from the animal whose file they share.

A landmark stays put while the animal moves, and the animal is sometimes far from it. A still joint that the body never
leaves, such as a planted foot or a fixed head, is the animal's.
"""

import numpy as np

from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack_models.refine.features.norms import body_size
from pgmtrack_models.refine.features.robust import high_score, middle, quantile, running_median
from pgmtrack_models.refine.features.tracklets import SURE, jumps

STILL = 0.15  # of the longest travel of any joint
SHORTEST = 10  # frames of a tracklet that shows how far its joint travels
NEAR = 1.5  # body sizes; for a body too small to have a size, times the least distance
SAMPLED_POINTS = 30_000


def landmarks(xy: np.ndarray, scores: np.ndarray, limbs: np.ndarray) -> np.ndarray:
    """(joints,), bool, from one individual's points (frames, joints, 2). Stated `limbs` (n, 2) hold joints together."""
    stated = np.eye(scores.shape[1], dtype=bool)
    stated[tuple(limbs.T)] = stated[tuple(limbs.T[::-1])] = True
    if np.linalg.matrix_power(stated, len(stated)).all():  # limbs lead from each joint to every other
        return np.zeros(len(stated), bool)
    highs = np.array([high_score(own) for own in scores.T])
    sure = (scores >= SURE * np.maximum(highs, highs.max() / 2)) & ~np.isnan(xy[..., 0])
    travel = np.array([_travel(xy[own, joint]) for joint, own in enumerate(sure.T)])
    if not (travel < STILL * np.fmax.reduce(travel)).any():
        return np.zeros(len(travel), bool)
    leader = np.nanargmax(travel)
    points = xy[:, leader][sure[:, leader]]
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=-1)
    # The animal may rest for most of the file, so the frames in which it is elsewhere are sampled apart.
    rows = np.flatnonzero(sure[:, leader])
    poses, away = (_poses(xy, sure, own) for own in (rows, rows[distances >= travel[leader] / 4]))
    travel = np.maximum(travel, np.nan_to_num(_median(np.abs(away - middle(poses.T, np.ones(1))))))
    still, body = travel < STILL * travel[leader], travel >= STILL * travel[leader]
    lengths = [[_median(np.abs(each - own[:, None])) for own in each.T] for each in (poses, away)]
    least, most = np.fmin.reduce(lengths), np.fmax.reduce(lengths)
    while True:  # the body takes in its nearest still joint, for as long as one is near
        near = most <= NEAR * (body_size(poses[:, body]) if body.sum() >= 3 else least)
        distances = np.where(stated, 0, np.where(near, most, np.inf))[body].min(axis=0)
        distances[body | ~still] = np.inf
        if np.isinf(distances.min()):
            return still & ~body
        body[distances.argmin()] = True


def _poses(xy: np.ndarray, sure: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A sample of these rows as complex points, with NaN for the unsure."""
    rows = rows[:: len(rows) * sure.shape[1] // SAMPLED_POINTS + 1]
    return np.where(sure[rows], as_complex(xy[rows]), np.nan)


def _median(values: np.ndarray) -> np.ndarray:
    return quantile(values, np.ones(1))


def _travel(xy: np.ndarray) -> float:
    """The greatest extent of a stretch of points (n, 2) without a jump; NaN if none is long enough to tell."""
    if len(xy) < SHORTEST:
        return np.nan
    points = as_complex(running_median(xy, 5))
    limit = 5 * float(np.median(np.abs(np.diff(as_complex(xy)))))
    starts = np.append(0, np.flatnonzero(jumps(np.diff(points), limit)) + 1)
    extents = np.maximum.reduceat(as_xy(points), starts) - np.minimum.reduceat(as_xy(points), starts)
    lasting = np.diff(starts, append=len(points)) >= SHORTEST
    return float(np.fmax.reduce(np.hypot(*extents[lasting].T), initial=np.nan))
