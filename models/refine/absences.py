"""Poses that show nobody. An estimator must put an absent animal somewhere: on noise, or on another animal."""

import numpy as np
from scipy.ndimage import find_objects, label

from pgmtrack.data.complex_points import as_complex
from pgmtrack.data.keypoints import Keypoints, row_blocks
from pgmtrack_models.refine.features.norms import body_size
from pgmtrack_models.refine.features.robust import high_score, mean_scores

FAINT, FAINT_JOINT = 0.2, 0.5  # of a clear pose's mean score: the most for a faint one's mean, and for its best joint
OVERLAPPING, SAME = 0.4, 0.15  # body sizes between two poses: in each frame of a copy, and in most of them
CLEARLY, LEAP = 3, 0.25  # the copy leaps so many times as far as the other, and so many body sizes more


def faint(scores: np.ndarray) -> np.ndarray:
    """(frames,), from one body's scores (frames, joints): the poses that the estimator itself does not believe in."""
    means = mean_scores(scores)
    clear = high_score(means)
    return (means < FAINT * clear) & (scores.max(axis=1) < FAINT_JOINT * clear) & (clear > 0)


def copies(keypoints: Keypoints) -> np.ndarray:
    """(frames, individuals): where one lies on another, having leapt there or away while the other went on."""
    posed = keypoints.seen.max(axis=-1)
    found, poses = np.zeros(posed.shape, bool), np.argwhere(posed)
    size = body_size(as_complex(keypoints.xy[tuple(poses[:: len(poses) // 10_000 + 1].T)])) or 1
    together = posed.T.astype(np.float32) @ posed  # a file may have hundreds of tracks, few of which meet
    for pair in np.argwhere(np.triu(together, 1)).tolist():
        both, apart = np.flatnonzero(posed[:, pair[0]] & posed[:, pair[1]]), np.full(len(posed), np.inf)
        for rows in (both[block] for block in row_blocks(keypoints.xy[: len(both), 0])):
            apart[rows] = pose_distances(*(as_complex(keypoints.xy[rows, each]) for each in pair)) / size
        for (run,) in find_objects(label(apart < OVERLAPPING)[0]):
            if np.median(apart[run]) < SAME:
                leaps = [_leaps(keypoints.xy[:, each], run, size) for each in pair]
                found[run, pair[np.argmax(leaps)]] |= max(leaps) > CLEARLY * min(leaps) + LEAP
    return found


def pose_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between complex poses (..., joints): the upper median over their shared joints; NaN if there are none."""
    distances = np.sort(np.abs(first - second), axis=-1)
    return np.take_along_axis(distances, (~np.isnan(distances)).sum(axis=-1, keepdims=True) // 2, axis=-1)[..., 0]


def _leaps(xy: np.ndarray, run: slice, size: float) -> float:
    """In body sizes, the moves into a run of frames and out of it. To appear or to vanish counts as one."""
    edges = np.array([edge for edge in (run.start, run.stop) if 0 < edge < len(xy)], int)
    return float(np.nan_to_num(pose_distances(as_complex(xy[edges - 1]), as_complex(xy[edges])) / size, nan=1).sum())
