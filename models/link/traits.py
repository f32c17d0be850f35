"""What stays the same along a whole track: the lengths in a pose, and looks. Their spreads are measured in the file."""

from itertools import combinations

import numpy as np

from pgmtrack_models.link.tracklets import Tracklets

MOST_JOINTS = 7  # the most often seen, between all of which lengths are taken
INDEPENDENT = 3.0  # the most measurements that one tracklet counts for, since those of neighbouring frames agree
MOST = 2.0  # log-odds, for one trait


def likeness(tracklets: Tracklets, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For pairs of tracklets, the log-odds that normally distributed traits give to their being one individual."""
    points, odds = tracklets.instances.points, np.zeros(len(a), np.float32)
    if len(tracklets) < len(points):
        joints = np.argsort(np.isnan(points[..., 0]).sum(axis=0), kind="stable")[:MOST_JOINTS]
        lengths = [np.linalg.norm(points[:, i] - points[:, j], axis=-1) for i, j in combinations(joints, 2)]
        for traits in (lengths, tracklets.instances.looks.T):
            for values in traits:
                odds += _odds(tracklets, values, a, b) / np.sqrt(len(traits))
    return odds


def _odds(tracklets: Tracklets, values: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    counts, values = tracklets.totals(known), np.where(known, values, 0)
    if counts.max() < 2:
        return np.zeros(len(a))
    means = tracklets.totals(values) / np.maximum(counts, 1)
    within = np.sum(known * (values - means[tracklets.numbers]) ** 2) / np.maximum(counts - 1, 0).sum() + 1e-12
    between = np.average((means - np.average(means, weights=counts)) ** 2, weights=counts)
    noise = within * (1 / np.maximum(counts, 1e-9) + 1 / INDEPENDENT)
    same, square = noise[a] + noise[b], (means[a] - means[b]) ** 2
    other = same + 2 * between
    return np.clip((np.log(other / same) - square / same + square / other) / 2, -MOST, MOST)
