"""A spring's sums: a map of scores is exponentiated, multiplied by one matrix from the left and one from the right.

Between grids of one resolution the matrices are constant along diagonals, and only the band of diagonals that can show
in float64 is used. A map whose result underflows, or comes near what the band left out, is redone in logs.
"""

import numpy as np

from pgmtrack.graph.kernels.max_plus import larger, largest
from pgmtrack.graph.kernels.sum_product import LOWEST, PADDING, UNDERFLOW, exponentiate, log_push, take_logs
from pgmtrack.jit.compiling import fast_jit, inner_jit
from pgmtrack.jit.simd import broadcast, lanes, load, splat, store

_DIGITS = 30.0  # what the band leaves out is at most exp(-30) of any result
_EVERY = 2**40  # a band that leaves nothing out
_BLOCK_CELLS = 2**12  # of the right matrix of `log_product`, exponentiated at a time

Layout = tuple[int, int]  # entry (i, j) of a flat matrix is at origin + i * stride + j
Band = tuple[int, int]  # the lowest and highest j - i of a matrix's entries that count


@inner_jit
def multiply(
    left: np.ndarray,
    left_layout: Layout,
    left_band: Band,
    right: np.ndarray,
    right_layout: Layout,
    right_band: Band,
    shape: tuple[int, int, int],
    out: np.ndarray,
) -> None:
    """The product of (rows, inner) and (inner, columns), four rows by two vectors at a time. All arrays are padded."""
    rows, inner, columns = shape
    width = lanes(out)
    for i in range(0, rows, 4):
        i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
        a, b = left_layout[0] + i * left_layout[1], left_layout[0] + i1 * left_layout[1]
        c, d = left_layout[0] + i2 * left_layout[1], left_layout[0] + i3 * left_layout[1]
        # From the right, so that what a row's last vectors spill into the next row is overwritten.
        for j in range((columns - 1) // (2 * width) * 2 * width, -1, -2 * width):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(out.dtype.type(0))
            first = max(0, i + left_band[0], j - right_band[1])
            for k in range(first, min(inner, i + 4 + left_band[1], j + 2 * width - right_band[0])):
                at = right_layout[0] + k * right_layout[1] + j
                low, high = load(right, at), load(right, at + width)
                a0, a1 = a0 + broadcast(left, a + k) * low, a1 + broadcast(left, a + k) * high
                b0, b1 = b0 + broadcast(left, b + k) * low, b1 + broadcast(left, b + k) * high
                c0, c1 = c0 + broadcast(left, c + k) * low, c1 + broadcast(left, c + k) * high
                d0, d1 = d0 + broadcast(left, d + k) * low, d1 + broadcast(left, d + k) * high
            _store_pair(out, i * columns + j, a0, a1)
            _store_pair(out, i1 * columns + j, b0, b1)
            _store_pair(out, i2 * columns + j, c0, c1)
            _store_pair(out, i3 * columns + j, d0, d1)


@inner_jit
def _store_pair(out: np.ndarray, at: int, low: np.ndarray, high: np.ndarray) -> None:
    store(out, at, low)
    store(out, at + lanes(out), high)


@fast_jit
def log_product(left: np.ndarray, right: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """`out[i, j] = logsumexp(left[i, k] + right[k, j] for k)`, for the columns from `start` to `stop`."""
    (rows, inner), columns, every = left.shape, right.shape[1], (-_EVERY, _EVERY)
    span = min(max(_BLOCK_CELLS // max(inner, 1), 64), columns + 1)
    weights, shifts = np.empty(rows * inner + PADDING), np.empty(rows)
    for i in range(rows):
        shifts[i] = max(LOWEST, largest(left[i]))
        exponentiate(left, i * inner, inner, shifts[i], weights, i * inner)
    block, odds, sums = np.empty(inner * span), np.zeros(inner * span + PADDING), np.empty(rows * span + PADDING)
    for first in range(start, stop, span):
        count = min(span, stop - first)
        for k in range(inner):
            source, target = right[k][first:], block[k * count :]
            for j in range(count):
                target[j] = source[j]
        top = max(LOWEST, largest(block[: inner * count]))
        exponentiate(block, 0, inner * count, top, odds, 0)
        multiply(weights, (0, inner), every, odds, (0, count), every, (rows, inner, count), sums)
        for i in range(rows):
            if not take_logs(sums, i * count, count, top + shifts[i], UNDERFLOW, out, i * columns + first):
                log_push(block, left[i], out[i][first : first + count])


@fast_jit
def _lay_costs(
    rows: int, columns: int, lattice: tuple[float, float, float], curve: np.ndarray, by_diagonal: bool
) -> tuple[np.ndarray, Layout]:
    """`curve[0] * d + curve[1] * d**2` for `d = offset + u * row + v * column`, and how it is laid out."""
    offset, u, v = lattice
    layout = (0, columns)
    if by_diagonal and u == -v:
        layout, offset, rows, columns = (rows - 1, -1), offset + u * (rows - 1), 1, rows + columns - 1
    costs = np.empty(rows * columns)
    for i in range(rows):
        row = costs[i * columns :]
        for j in range(columns):
            d = offset + u * i + v * j
            row[j] = (curve[0] + curve[1] * d) * d
    return costs, layout


@fast_jit
def _weights(costs: np.ndarray, layout: Layout, depth: float) -> tuple[np.ndarray, float, Band]:
    """The exponentials, their shift, and the band outside which they are below `exp(-depth)`."""
    weights, top = np.zeros(len(costs) + PADDING), largest(costs)
    exponentiate(costs, 0, len(costs), top, weights, 0)
    if layout[1] >= 0:
        return weights, top, (-_EVERY, _EVERY)
    low, high = 0, len(costs) - 1
    while costs[low] < top - depth:
        low += 1
    while costs[high] < top - depth:
        high -= 1
    return weights, top, (low - layout[0], high - layout[0])


@fast_jit
def _shortfall(costs: np.ndarray, sources: int) -> float:
    """How far below the best cost the best source of an outermost output is, if the costs lie by diagonal."""
    return largest(costs) - min(largest(costs[:sources]), largest(costs[len(costs) - sources :]))


@fast_jit
def blur(
    scores: np.ndarray,  # (maps, places)
    out: np.ndarray,  # (maps, places)
    starts: np.ndarray,  # (2, levels + 1): of `out`, and of `scores`
    shapes: np.ndarray,  # (2, levels, 2)
    lattices: np.ndarray,  # (x and y, levels, 3): the displacement is offset + u * the output's cell + v * the source's
    curves: np.ndarray,  # (maps, 5): the coefficients of 1, dx, dx**2, dy and dy**2
    start: int,
    stop: int,
) -> None:
    """For each place, the log-sum-exp of the scores on its level plus the curve; of the maps from `start` to `stop`."""
    room = 0
    for level in range(shapes.shape[1]):
        room = max(room, max(shapes[0, level, 0], shapes[1, level, 0]) * max(shapes[0, level, 1], shapes[1, level, 1]))
    odds, half, every = np.zeros(room + PADDING), np.zeros(room + PADDING), (-_EVERY, _EVERY)
    for index in range(start, stop):
        for level in range(shapes.shape[1]):
            rows, columns, height, width = (
                shapes[0, level, 0],
                shapes[0, level, 1],
                shapes[1, level, 0],
                shapes[1, level, 1],
            )
            source = scores[index][starts[1, level] : starts[1, level + 1]]
            target, curve = out[index][starts[0, level] : starts[0, level + 1]], curves[index]
            top, bottom = -np.inf, np.inf
            for cell in range(len(source)):
                top, bottom = larger(top, source[cell]), -larger(-bottom, -source[cell])
            if top + curve[0] == -np.inf or not len(target):
                target[:] = -np.inf
                continue
            y = (lattices[1, level, 0], lattices[1, level, 1], lattices[1, level, 2])
            x = (lattices[0, level, 0], lattices[0, level, 2], lattices[0, level, 1])  # from the right, so transposed
            down, down_layout = _lay_costs(rows, height, y, curve[3:], True)
            across, across_layout = _lay_costs(width, columns, x, curve[1:], True)
            lowest = top - bottom + _shortfall(down, height) + _shortfall(across, width)  # no result should be lower
            depth = lowest + _DIGITS + np.log(len(source))
            left, left_shift, left_band = _weights(down, down_layout, depth + 1)
            right, right_shift, right_band = _weights(across, across_layout, depth + 1)
            exponentiate(source, 0, len(source), top, odds, 0)
            multiply(left, down_layout, left_band, odds, (0, width), every, (rows, height, width), half)
            multiply(half, (0, width), every, right, across_layout, right_band, (rows, width, columns), odds)
            shift, floor = top + curve[0] + left_shift + right_shift, max(UNDERFLOW, np.exp(-lowest - 1))
            if not take_logs(odds, 0, len(target), shift, floor, target, 0):
                across = _lay_costs(width, columns, x, curve[1:], False)[0]
                for row in range(rows):
                    log_push(source, down[down_layout[0] + row * down_layout[1] :][:height], half[:width])
                    for column in range(width):
                        half[column] += curve[0]
                    log_push(across, half[:width], target[row * columns : (row + 1) * columns])
