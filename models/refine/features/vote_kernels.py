"""Points carried through motion fields to nearby frames, and the density of what arrives.

Points are complex numbers. A vote counts weight / (1 + (distance / radius)^2)^2, which needs no exponential.
"""

from typing import Any

import numpy as np

from pgmtrack.jit.compiling import fast_jit, inner_jit


@inner_jit
def _sample(field: np.ndarray, cell: complex) -> complex:
    rows, columns = field.shape
    if rows * columns == 1:  # without a video, all points move alike
        return complex(field[0, 0])
    x, y = min(max(cell.real, 0.0), columns - 1.0), min(max(cell.imag, 0.0), rows - 1.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, columns - 1), min(top + 1, rows - 1)
    upper = field[top, left] + (x - left) * (field[top, right] - field[top, left])
    lower = field[bottom, left] + (x - left) * (field[bottom, right] - field[bottom, left])
    return upper + (y - top) * (lower - upper)


@inner_jit
def _step(
    there: np.ndarray, back: np.ndarray, origin: complex, cell: float, tolerance: float, point: complex
) -> tuple[complex, float]:
    """Where a point goes, and from 0 to 1, how well the way back returns to it."""
    moved = point + _sample(there, (point - origin) * (1 / cell))
    miss = moved + _sample(back, (moved - origin) * (1 / cell)) - point
    return moved, 1 / (1 + (miss.real**2 + miss.imag**2) / tolerance**2)


@fast_jit
def advance(
    fields: np.ndarray, origins: np.ndarray, cell: float, tolerance: float, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points (frames, n) one frame on, and the trust in that. `fields` is (frames - 1, 2 ways, rows, columns)."""
    moved, trust = points.copy(), np.zeros(points.shape, np.float32)
    for t in range(len(fields)):
        for i in range(points.shape[1]):
            moved[t, i], trust[t, i] = _step(fields[t, 0], fields[t, 1], origins[t], cell, tolerance, points[t, i])
    return moved, trust


@fast_jit
def spread(
    fields: np.ndarray,
    origins: np.ndarray,
    cell: float,
    tolerance: float,
    points: np.ndarray,
    weights: np.ndarray,
    fading: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the points (frames, n) of the `len(fading)` frames on either side, carried there, and weights."""
    frames, count = points.shape
    shape = (frames, 2, len(fading), count)
    votes, strengths = np.zeros(shape, np.complex64), np.zeros(shape, np.float32)
    for start in range(frames):
        for way in range(2):
            for i in range(count):
                point, weight = complex(points[start, i]), weights[start, i]
                for lag in range(min(len(fading), start if way else frames - 1 - start) if weight > 0 else 0):
                    end = start - lag - 1 if way else start + lag + 1
                    pair = end if way else end - 1
                    point, trust = _step(
                        fields[pair, way], fields[pair, 1 - way], origins[pair], cell, tolerance, point
                    )
                    weight *= trust
                    votes[end, way, lag, i], strengths[end, way, lag, i] = point, weight * fading[lag]
    return votes.reshape(frames, -1), strengths.reshape(frames, -1)


@fast_jit
def _share(dx: float, dy: float, weight: float, scale: Any) -> Any:
    falloff = np.float32(1) + (dx * dx + dy * dy) * scale
    return weight / (falloff * falloff)


@fast_jit
def densities(x: np.ndarray, y: np.ndarray, weights: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """The density of each frame's votes at its points (frames, n)."""
    # Frames are the innermost loop: there are too few votes or points to fill vector registers.
    xs, ys, shares, at_x, at_y = x.T.copy(), y.T.copy(), weights.T.copy(), points.real.T.copy(), points.imag.T.copy()
    found, scale = np.zeros(at_x.shape, np.float32), np.float32(radius**-2)
    for i in range(len(at_x)):
        for k in range(len(xs)):
            for t in range(len(points)):
                found[i, t] += _share(xs[k, t] - at_x[i, t], ys[k, t] - at_y[i, t], shares[k, t], scale)
    return found.T
