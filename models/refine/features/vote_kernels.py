"""Points carried through motion fields to nearby frames, and the density of what arrives.

Points are complex numbers. A vote counts weight / (1 + (distance / radius)^2)^2, which needs no exponential.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit, inner_jit

TILE = 1024  # points whose sums stay in the cache
UNSURE = 0.2  # a weight that votes for no place, so that a few faint votes count little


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
def densities(votes: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """The share of the votes (x y weight, n, frames, joints) that lies near each point (x y, m, frames, joints)."""
    shape, scale = points.shape[1:], np.float32(radius**-2)
    cast, at = votes.reshape(3, votes.shape[1], -1), points.reshape(2, len(points[0]), -1)
    found = np.zeros(at.shape[1:], np.float32)
    # Frames and joints are the innermost loop: there are too few votes or points to fill vector registers.
    for start in range(0, found.shape[1], TILE):
        tile = slice(start, start + TILE)
        total = np.full(len(found[0, tile]), UNSURE, np.float32)
        for k in range(cast.shape[1]):
            x, y, weights = cast[0, k, tile], cast[1, k, tile], cast[2, k, tile]
            for t in range(len(total)):
                total[t] += weights[t]
            for i in range(len(found)):
                sums, at_x, at_y = found[i, tile], at[0, i, tile], at[1, i, tile]
                for t in range(len(sums)):
                    dx, dy = x[t] - at_x[t], y[t] - at_y[t]
                    falloff = np.float32(1) + (dx * dx + dy * dy) * scale
                    sums[t] += weights[t] / (falloff * falloff)
        for i in range(len(found)):
            for t in range(len(total)):
                found[i, start + t] /= total[t]
    return found.reshape(shape)
