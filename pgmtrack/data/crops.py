"""Whether labels were placed on a whole video, or on the crop of it that was analysed."""

import numpy as np


def crop_corner(crop: tuple[int, int, int, int] | None, gaps: np.ndarray) -> np.ndarray:
    """The crop's corner among the labels: its own, or (0, 0) if that is nearer to most of the `gaps`.

    `gaps` (..., 2) lead from points in the crop to their labels, and are NaN where either is missing.
    """
    corners = np.array([(0, 0), (crop or (0, 0))[:2]])
    misses = np.linalg.norm(gaps[..., None, :] - corners, axis=-1).reshape(-1, 2)
    misses = misses[~np.isnan(misses[:, 0])]
    return corners[np.median(misses, axis=0).argmin() if len(misses) else 1]
