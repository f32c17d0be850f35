"""Histograms of oriented gradients, in the variant of Felzenszwalb et al. (2010, section 6). Linear in pixels."""

import numpy as np

from pgmtrack.jit.compiling import fast_jit

CHANNELS = 32  # 18 signed directions, 9 unsigned ones, 4 energies, and one that marks cells outside the image
DIRECTIONS = 18
BORDERS = tuple(np.tan(np.radians([10, 30, 50, 70])).astype(np.float32))  # between the directions of one quadrant
CLIP = np.float32(0.2)
ENERGY_SCALE = np.float32(0.2357)  # 1 / sqrt(18)


@fast_jit
def histograms(planes: np.ndarray, cell: int, rows: int, columns: int) -> np.ndarray:
    """The gradients of an image (colours, height, width), summed by direction into cells, with a spare ring of them."""
    colours, height, width = planes.shape
    cells = np.zeros((rows + 2, columns + 2, DIRECTIONS), np.float32)
    voters = columns * cell - 2  # the pixels of a row that vote, from the second on
    known = min(voters, width - 2)
    dx, dy, strength = np.empty(voters, np.float32), np.empty(voters, np.float32), np.empty(voters, np.float32)
    direction, slot, right = np.empty(voters, np.uint32), np.empty(voters, np.uint32), np.empty(voters, np.float32)
    for x in range(voters):
        column = (x + 1.5) / cell + 0.5
        slot[x], right[x] = int(column) * DIRECTIONS, column - int(column)

    for y in range(1, rows * cell - 1):
        source = min(y, height - 2)
        for x in range(voters):
            dx[x] = dy[x] = 0
        for colour in range(colours):
            plane = planes[colour]
            _keep_stronger(
                plane[source, 2:], plane[source, :known], dx, plane[source + 1, 1:], plane[source - 1, 1:], dy
            )
        for x in range(known, voters):
            dx[x], dy[x] = dx[known - 1], dy[known - 1]
        _to_polar(dx, dy, strength, direction)

        row = (y + 0.5) / cell + 0.5
        below = np.float32(row - int(row))
        upper, lower = cells[int(row)].reshape(-1), cells[int(row) + 1].reshape(-1)
        for x in range(voters):
            near = slot[x] + direction[x]
            far = near + np.uint32(DIRECTIONS)
            to_right = strength[x] * right[x]
            to_left = strength[x] - to_right
            upper[near] += to_left - to_left * below
            upper[far] += to_right - to_right * below
            lower[near] += to_left * below
            lower[far] += to_right * below
    return cells


@fast_jit
def _keep_stronger(
    right: np.ndarray, left: np.ndarray, dx: np.ndarray, below: np.ndarray, above: np.ndarray, dy: np.ndarray
) -> None:
    """Replace (dx, dy) by one colour's central differences, where those are larger."""
    for x in range(len(left)):
        across, down, old_x, old_y = right[x] - left[x], below[x] - above[x], dx[x], dy[x]
        stronger = across * across + down * down > old_x * old_x + old_y * old_y
        dx[x], dy[x] = across if stronger else old_x, down if stronger else old_y


@fast_jit
def _to_polar(dx: np.ndarray, dy: np.ndarray, strength: np.ndarray, direction: np.ndarray) -> None:
    """Each gradient's length, and the nearest of the directions that run from +x towards +y."""
    for x in range(len(dx)):
        across, down = dx[x], dy[x]
        strength[x] = np.sqrt(across * across + down * down)
        run, rise = abs(across), abs(down)
        steep = (rise > BORDERS[0] * run) + (rise > BORDERS[1] * run)
        steep += (rise > BORDERS[2] * run) + (rise > BORDERS[3] * run)
        downwards = steep if across >= 0 else DIRECTIONS // 2 - steep
        upwards = DIRECTIONS // 2 + steep if across <= 0 else DIRECTIONS - steep
        nearest = downwards if down >= 0 else upwards
        direction[x] = nearest if nearest < DIRECTIONS else 0


@fast_jit
def normalise(cells: np.ndarray, out: np.ndarray, padding: int) -> None:
    """Write the features of all but the image's outer ring of cells into `out`, inside its `padding`."""
    rows, columns = cells.shape[0] - 2, cells.shape[1] - 2
    energy = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            total = np.float32(0)
            for k in range(DIRECTIONS // 2):
                total += (cells[y + 1, x + 1, k] + cells[y + 1, x + 1, k + DIRECTIONS // 2]) ** 2
            energy[y, x] = total
    scale = np.empty((rows - 1, columns - 1), np.float32)
    for y in range(rows - 1):
        for x in range(columns - 1):
            block = energy[y, x] + energy[y, x + 1] + energy[y + 1, x] + energy[y + 1, x + 1]
            scale[y, x] = np.float32(1) / np.sqrt(block + np.float32(1e-4))

    half = np.float32(0.5)
    for y in range(rows - 2):
        source, target = cells[y + 2, 2:], out[y + padding, padding:]
        for x in range(columns - 2):
            a, b, c, d = scale[y + 1, x + 1], scale[y, x + 1], scale[y + 1, x], scale[y, x]
            sum_a = sum_b = sum_c = sum_d = np.float32(0)
            for k in range(DIRECTIONS):
                h = source[x, k]
                ha, hb, hc, hd = min(h * a, CLIP), min(h * b, CLIP), min(h * c, CLIP), min(h * d, CLIP)
                target[x, k] = half * (ha + hb + hc + hd)
                sum_a, sum_b, sum_c, sum_d = sum_a + ha, sum_b + hb, sum_c + hc, sum_d + hd
            for k in range(DIRECTIONS // 2):
                h = source[x, k] + source[x, k + DIRECTIONS // 2]
                target[x, DIRECTIONS + k] = half * (
                    min(h * a, CLIP) + min(h * b, CLIP) + min(h * c, CLIP) + min(h * d, CLIP)
                )
            target[x, 27], target[x, 28] = ENERGY_SCALE * sum_a, ENERGY_SCALE * sum_b
            target[x, 29], target[x, 30] = ENERGY_SCALE * sum_c, ENERGY_SCALE * sum_d
            target[x, 31] = 0
