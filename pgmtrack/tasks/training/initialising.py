"""Starting points for part models: the sizes of poses, types by clustering, and parts placed on a root template."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.cluster.vq import kmeans, vq

from pgmtrack.errors import InputError

SIZE_QUANTILE = 0.75  # of a pose's limbs, since foreshortening only ever makes one look shorter
RESTARTS = 10


def pose_sizes(limbs: np.ndarray) -> np.ndarray:
    """Each pose's size, as a multiple of the usual, from the lengths (poses, limbs) of its limbs. NaN is missing."""
    lengths = np.ma.masked_where(~(limbs > 0), limbs)
    ratios = (lengths / np.ma.median(lengths, axis=0)).filled(np.nan)
    measured = np.isfinite(ratios).any(axis=1)
    if not measured.any():
        raise InputError("No example has both ends of any limb, so their size is unknown. Label more joints.")
    sizes = np.ones(len(limbs))
    sizes[measured] = np.nanquantile(ratios[measured], SIZE_QUANTILE, axis=1)
    return sizes / np.median(sizes)


def cluster_types(points: np.ndarray, types: int) -> tuple[np.ndarray, np.ndarray]:
    """k-means: the centres (types, dimensions), and each point's type, or -1 for a point with a NaN."""
    if not isinstance(types, int) or types < 1:
        raise InputError(f"The number of types or components must be a whole number, 1 or more, not {types!r}.")
    known = np.isfinite(points).all(axis=1)
    labels = np.full(len(points), -1)
    if not known.any():
        return np.zeros((types, points.shape[1])), labels
    centres, _ = kmeans(points[known], min(types, known.sum()), RESTARTS, seed=0)
    labels[known] = vq(points[known], centres)[0]
    return np.resize(centres, (types, points.shape[1])), labels


def type_affinity(parents: np.ndarray, children: np.ndarray, types: int) -> np.ndarray:
    """The log-probability (types, types) of a child's type given its parent's, less its mean over the examples."""
    known = (parents >= 0) & (children >= 0)
    counts = np.ones((types, types))
    np.add.at(counts, (parents[known], children[known]), 1)
    affinity = np.log(counts / counts.sum(axis=1, keepdims=True))
    return affinity - np.average(affinity, weights=counts)


def facing_direction(windows: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """A template whose sign tells windows (n, ...) from their mirror images: the first axis of their differences."""
    differences = (windows - mirrored).reshape(len(windows), -1)
    return np.linalg.svd(differences, full_matrices=False)[2][0].reshape(windows.shape[1:])


def place_parts(root: np.ndarray, count: int, size: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Templates (count, *size, channels) cut from the root's at twice its resolution, and their anchors (count, 2).

    Each in turn covers as much as it can of the positive weights that none covers yet (Felzenszwalb et al. 2010).
    An anchor is the part's centre less the root's, as x and y in the part's cells.
    """
    fine = np.atleast_3d(cv2.resize(np.asarray(root, float), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))
    if size[0] > fine.shape[0] or size[1] > fine.shape[1]:
        raise InputError(f"Parts of {tuple(size)} cells don't fit on a root of {root.shape[:2]} cells twice as large.")
    energy = np.square(fine.clip(0)).sum(axis=-1)
    templates, anchors = np.empty((count, *size, fine.shape[-1])), np.empty((count, 2))
    for part in range(count):
        covered = sliding_window_view(energy, tuple(size)).sum(axis=(2, 3))
        row, column = np.unravel_index(covered.argmax(), covered.shape)
        window = np.s_[row : row + size[0], column : column + size[1]]
        templates[part], energy[window] = fine[window], 0
        anchors[part] = column + (size[1] - fine.shape[1]) / 2, row + (size[0] - fine.shape[0]) / 2
    return templates, anchors
