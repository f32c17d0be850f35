"""Points as complex numbers, x + iy: a distance is then `abs`, and a turn with a change of scale is a product."""

import numpy as np


def as_complex(xy: np.ndarray) -> np.ndarray:
    """Points (..., 2) as complex numbers (...), in the same precision."""
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: np.ndarray) -> np.ndarray:
    """Complex numbers (...) as points (..., 2), in the same precision."""
    return np.stack([points.real, points.imag], axis=-1)
