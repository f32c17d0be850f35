"""The ten channels of Dollar et al. (2009): colour, gradient magnitude and six orientations. Linear in pixels."""

import numpy as np

from pgmtrack.jit.compiling import fast_jit

ORIENTATIONS = 6
CHANNELS = 4 + ORIENTATIONS
_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-6)
_QUARTER = np.float32(ORIENTATIONS / 2)  # a right angle, in bins
_SLOPE, _BOW = np.float32(ORIENTATIONS / 4), np.float32(0.273 * ORIENTATIONS / np.pi)  # arctan, to 0.25 degrees


@fast_jit
def gradients(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's gradient length, and its orientation in bins from +x towards +y. Both are 0 in the outer columns."""
    height, width = plane.shape
    length, angle = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    for y in range(height):
        above, below = plane[max(y - 1, 0), 1:], plane[min(y + 1, height - 1), 1:]
        _polar(plane[y, 2:], plane[y], below, above, length[y, 1:], angle[y, 1:])
        length[y, 0] = length[y, -1] = angle[y, 0] = angle[y, -1] = 0
    return length, angle


@fast_jit
def _polar(
    right: np.ndarray, left: np.ndarray, below: np.ndarray, above: np.ndarray, length: np.ndarray, angle: np.ndarray
) -> None:
    for x in range(len(right)):
        across, down = right[x] - left[x], below[x] - above[x]
        run, rise = abs(across), abs(down)
        ratio = min(run, rise) / (max(run, rise) + _TINY)
        turn = ratio * (_SLOPE + _BOW * (_ONE - ratio))
        turn = _QUARTER - turn if rise > run else turn
        angle[x] = _QUARTER + _QUARTER - turn if across * down < _ZERO else turn
        length[x] = np.sqrt(across * across + down * down)


@fast_jit
def sum_cells(planes: np.ndarray, length: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """The sums (rows, columns, 10) over cells of 2 x 2 pixels. A gradient is shared between its two nearest bins."""
    rows, columns = length.shape[0] // 2, length.shape[1] // 2
    out, sums = np.empty((rows, columns, CHANNELS), np.float32), np.empty((CHANNELS, 2 * columns), np.float32)
    for row in range(rows):
        sums[:] = 0
        for y in range(2 * row, 2 * row + 2):
            for colour in range(3):
                _add(planes[colour, y], sums[colour])
            _add(length[y], sums[3])
            for k in range(ORIENTATIONS):
                _add_share(length[y], angle[y], np.float32(k), sums[4 + k])
        target = out[row]
        for column in range(columns):
            for channel in range(CHANNELS):
                target[column, channel] = sums[channel, 2 * column] + sums[channel, 2 * column + 1]
    return out


@fast_jit
def _add(values: np.ndarray, sums: np.ndarray) -> None:
    for x in range(len(sums)):
        sums[x] += values[x]


@fast_jit
def _add_share(length: np.ndarray, angle: np.ndarray, centre: np.float32, sums: np.ndarray) -> None:
    for x in range(len(sums)):
        away = abs(angle[x] - centre)
        sums[x] += length[x] * max(_ONE - min(away, _QUARTER + _QUARTER - away), _ZERO)
