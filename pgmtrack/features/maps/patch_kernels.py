"""Reading pictures between their pixels: single points, and square patches compared with a template.

Pictures are (frames, rows, columns, channels), at least two pixels each way. A point outside takes the nearest edge's
value. A point in pixels p of the video lies at `zoom * p + shifts[frame]` in its picture.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit

SIDE = 5  # samples along a patch's side
CHANNELS = 4  # of a picture that patches are cut from: three of colour, and the foreground's probability
CUES = 3

# These keep a perfect match, and a flat patch, from scoring without limit. Chosen on the J-HMDB training clips.
COLOUR_FLOOR = 0.02
PATTERN_FLOOR = 0.03
FLAT_VARIANCE = 0.0004
BACKGROUND_SHARE = 0.1  # how much a template's sample counts even if it is surely background

Point = tuple[float, float]

_ONE = np.float32(1)


@fast_jit
def _cell(position: float, length: int) -> tuple[int, np.float32]:
    """The pixel at or before a position, and the way from it to the next."""
    inside = min(max(np.float32(position), np.float32(0)), np.float32(length - 1))
    pixel = min(int(inside), length - 2)
    return pixel, inside - np.float32(pixel)


@fast_jit
def _blend(flat: np.ndarray, at: int, right: int, below: int, across: np.float32, down: np.float32) -> np.float32:
    first, second = np.uint64(at), np.uint64(at + below)  # unsigned, which spares numba's test for a negative index
    top = flat[first] + across * (flat[first + np.uint64(right)] - flat[first])
    bottom = flat[second] + across * (flat[second + np.uint64(right)] - flat[second])
    return top + down * (bottom - top)


@fast_jit
def pixel_between(picture: np.ndarray, a: Point, b: Point, along: float) -> tuple[int, int]:
    """The row and column of one picture that lie nearest to a fraction `along` the way from a to b."""
    column, row = a[0] + along * (b[0] - a[0]), a[1] + along * (b[1] - a[1])
    return min(max(int(row + 0.5), 0), picture.shape[0] - 1), min(max(int(column + 0.5), 0), picture.shape[1] - 1)


@fast_jit
def sample(pictures: np.ndarray, zoom: float, shifts: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The channels (frames, points, channels) at points (frames, points, 2), interpolated."""
    _, rows, columns, channels = pictures.shape
    values = np.empty((len(xy), xy.shape[1], channels), np.float32)
    for frame in range(len(xy)):
        flat = pictures[frame].reshape(-1)
        for point in range(xy.shape[1]):
            column, across = _cell(zoom * xy[frame, point, 0] + shifts[frame, 0], columns)
            row, down = _cell(zoom * xy[frame, point, 1] + shifts[frame, 1], rows)
            for channel in range(channels):
                at = (row * columns + column) * channels + channel
                values[frame, point, channel] = _blend(flat, at, channels, columns * channels, across, down)
    return values


@fast_jit
def compare_patches(
    pictures: np.ndarray, zoom: float, shifts: np.ndarray, xy: np.ndarray, steps: np.ndarray, template: np.ndarray
) -> np.ndarray:
    """How well the patch at each point matches a template (SIDE * SIDE, CHANNELS), as (frames, points, CUES).

    `steps` (frames,) is the complex step between samples, which sets the patch's size and turn. The cues are the
    likeness in colour, in the pattern of light and dark, and in outline.
    """
    _, rows, columns, _ = pictures.shape
    count = SIDE * SIDE
    shares, pattern = np.empty(count, np.float32), np.empty(count, np.float32)
    total, mean, contrast = 0.0, 0.0, count * FLAT_VARIANCE
    for k in range(count):
        total += template[k, 3] + BACKGROUND_SHARE
        mean += template[k, 0] / count
    for k in range(count):
        shares[k], pattern[k] = (template[k, 3] + BACKGROUND_SHARE) / total, template[k, 0] - mean
        contrast += pattern[k] ** 2

    cues = np.empty((len(xy), xy.shape[1], CUES), np.float32)
    dx, dy = np.empty(count, np.float32), np.empty(count, np.float32)
    below = columns * CHANNELS
    for frame in range(len(xy)):
        flat = pictures[frame].reshape(-1)
        for k in range(count):
            offset = steps[frame] * complex(k % SIDE - SIDE // 2, k // SIDE - SIDE // 2)
            dx[k], dy[k] = offset.real, offset.imag
        for point in range(xy.shape[1]):
            x = np.float32(zoom * xy[frame, point, 0] + shifts[frame, 0])
            y = np.float32(zoom * xy[frame, point, 1] + shifts[frame, 1])
            colour = outline = light_sum = light_squares = product = np.float32(0)
            for k in range(count):
                column, across = _cell(x + dx[k], columns)
                row, down = _cell(y + dy[k], rows)
                at = row * below + column * CHANNELS
                light = _blend(flat, at, CHANNELS, below, across, down)
                difference = abs(light - template[k, 0])
                difference += abs(_blend(flat, at + 1, CHANNELS, below, across, down) - template[k, 1])
                difference += abs(_blend(flat, at + 2, CHANNELS, below, across, down) - template[k, 2])
                colour += shares[k] * min(difference, _ONE)
                outline += abs(_blend(flat, at + 3, CHANNELS, below, across, down) - template[k, 3])
                light_sum += light
                light_squares += light * light
                product += light * pattern[k]
            variation = light_squares - light_sum * light_sum / count + count * FLAT_VARIANCE
            cues[frame, point, 0] = -np.log(np.float32(COLOUR_FLOOR + colour))
            cues[frame, point, 1] = -np.log(np.float32(PATTERN_FLOOR + 1 - product / np.sqrt(contrast * variation)))
            cues[frame, point, 2] = -outline / count
    return cues
