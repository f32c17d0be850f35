"""Many templates on feature maps at once, by Toom-Cook's minimal filtering in two dimensions (Lavin and Gray 2016).

Each 8 x 8 tile of a map is evaluated at eight points per axis. There a correlation is one product over channels, from
which the tile's outputs are interpolated: for 5 x 5 templates, 64 multiplications in place of 400. Templates fill the
lanes of a vector, and larger ones are cut into pieces. In float32 the error is about 1e-5 of a tile's largest response.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pgmtrack.jit.compiling import fast_jit
from pgmtrack.jit.simd import VECTOR_BYTES, broadcast, lanes, load, load_first, splat, store, store_lanes, vectors
from pgmtrack.jit.threads import in_chunks

POINTS = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5)  # and infinity
TILE = 8
LARGEST_PIECE = 6  # a larger one leaves so few outputs per tile that two pieces are cheaper
GROUP = 8  # tiles whose sums stay in registers
BATCH = 4 * GROUP  # tiles that stay in the second-level cache while all templates pass
SHARES = 64  # the parts into which threads divide each map
FEWEST_WEIGHTS = 64  # smaller templates gain nothing from tiles


def correlate(maps: Sequence[np.ndarray], templates: np.ndarray) -> np.ndarray:
    """Maps (frames, rows, columns, channels) and templates (n, ...) to responses (n, frames, places of all maps)."""
    if not maps:
        return np.empty((len(templates), 1, 0), np.float32)
    size = templates.shape[1:3]
    dtype = np.result_type(maps[0].dtype, np.float32)
    shapes = np.maximum(np.array([level.shape[1:3] for level in maps]) - size + 1, 0)
    starts = np.concatenate([[0], shapes.prod(axis=1).cumsum()])
    filled = [index for index in range(len(maps)) if shapes[index].all()]
    out = np.empty((len(templates), len(maps[0]), starts[-1]), dtype)
    if dtype != np.float32 or np.prod(templates.shape[1:]) < FEWEST_WEIGHTS:
        for index in filled:
            out[..., starts[index] : starts[index + 1]] = _directly(maps[index], templates.astype(dtype))
    elif max(size) > LARGEST_PIECE:
        pieces, corners = _cut(templates)
        for index in filled:
            out[..., starts[index] : starts[index + 1]] = _by_pieces(maps[index], pieces, corners, shapes[index])
    else:
        _by_tiles([maps[index] for index in filled], _evaluate_templates(templates), size, out, starts[filled])
    return out


def _directly(level: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """One product per cell of the template, which needs no copy of every window."""
    windows = sliding_window_view(level, templates.shape[1:3], axis=(1, 2))
    cells = np.ndindex(templates.shape[1:3])
    total = sum(np.einsum("nc,fyxc->nfyx", templates[:, i, j], windows[..., i, j]) for i, j in cells)
    return np.reshape(total, (len(templates), len(level), -1))


def _cut(templates: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Equal pieces that sum to the templates, stacked piece by piece, and the first cell of each piece."""
    size = np.array(templates.shape[1:3])
    counts = -(-size // LARGEST_PIECE)
    rows, columns = -(-size // counts)
    rest = templates.copy()
    pieces, corners = [], []
    for i, j in np.ndindex(*counts):
        top, left = min(i * rows, size[0] - rows), min(j * columns, size[1] - columns)
        pieces.append(rest[:, top : top + rows, left : left + columns].copy())
        rest[:, top : top + rows, left : left + columns] = 0  # the last piece may overlap the one before
        corners.append((top, left))
    return np.concatenate(pieces), corners


def _by_pieces(level: np.ndarray, pieces: np.ndarray, corners: list[tuple[int, int]], shape: np.ndarray) -> np.ndarray:
    rows = level.shape[1] - pieces.shape[1] + 1
    responses = correlate([level], pieces).reshape(len(corners), len(pieces) // len(corners), len(level), rows, -1)
    total = sum(r[..., y : y + shape[0], x : x + shape[1]] for r, (y, x) in zip(responses, corners, strict=True))
    return np.reshape(total, (-1, len(level), shape.prod()))


@cache
def _evaluation(rows: int, columns: int) -> np.ndarray:
    """The matrix that takes a template's cells to its values at the 8 x 8 points, with Lagrange's denominators."""
    points = np.array(POINTS)
    denominators = (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    axes = [np.vstack([np.vander(points, n, True) / denominators[:, None], np.eye(n)[-1]]) for n in (rows, columns)]
    return np.kron(*axes).astype(np.float32)


def _evaluate_templates(templates: np.ndarray) -> np.ndarray:
    """Shaped (blocks of templates, points, channels, lanes)."""
    count, rows, columns, channels = templates.shape
    width = VECTOR_BYTES // 4
    blocks = -(-count // width)
    padded = np.zeros((blocks * width, rows * columns * channels), np.float32)
    padded[:count] = templates.reshape(count, rows * columns * channels)
    cells = padded.reshape(blocks, width, rows * columns, channels).transpose(0, 3, 2, 1).copy()
    return _combine(_evaluation(rows, columns), cells).reshape(blocks, TILE * TILE, channels, width)


@fast_jit
def _combine(matrix: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`matrix` times cells (blocks, channels, cells, lanes). BLAS's threads would spin against ours."""
    (blocks, channels, count), width = cells.shape[:3], lanes(cells)
    values = vectors(blocks * len(matrix) * channels, cells)
    for block in range(blocks):
        for point in range(len(matrix)):
            for channel in range(channels):
                first, total = (block * channels + channel) * count, splat(np.float32(0))
                for cell in range(count):
                    total = total + matrix[point, cell] * load(cells, (first + cell) * width)
                store(values, ((block * len(matrix) + point) * channels + channel) * width, total)
    return values


def _by_tiles(
    maps: list[np.ndarray], templates: np.ndarray, size: tuple[int, ...], out: np.ndarray, starts: np.ndarray
) -> None:
    levels = [np.ascontiguousarray(level, np.float32) for level in maps]
    down, across = TILE + 1 - size[0], TILE + 1 - size[1]

    def work(first_share: int, last_share: int) -> None:
        for level, start in zip(levels, starts, strict=True):
            for frame, features in enumerate(level):
                at = frame * out.shape[2] + start
                _correlate_map(features, templates, down, across, out, at, first_share, last_share)

    products = out[0].size / (down * across) * templates.size
    in_chunks(work, SHARES, products / 4)


@fast_jit
def _correlate_map(
    features: np.ndarray,  # (rows, columns, channels)
    templates: np.ndarray,  # from _evaluate_templates
    down: int,  # outputs per tile
    across: int,
    out: np.ndarray,  # (templates, frames, places)
    at: int,  # where the first template's responses to this map begin in `out`
    first_share: int,
    last_share: int,
) -> None:
    width = lanes(features)
    rows, columns = features.shape[0] - (TILE - down), features.shape[1] - (TILE - across)
    per_row = (columns + across - 1) // across
    tiles = (rows + down - 1) // down * per_row
    groups = (tiles + GROUP - 1) // GROUP
    begin, end = groups * first_share // SHARES * GROUP, min(groups * last_share // SHARES * GROUP, tiles)

    depth = (features.shape[2] + width - 1) // width * width
    per_group = TILE * TILE * GROUP * depth
    values = vectors(BATCH // GROUP * per_group // width, out)  # (groups, points, tiles, channels)
    sums = vectors(GROUP * TILE * TILE, out)  # (tiles, points)
    responses = vectors(down * BATCH * across + width, out)  # (rows, the columns of the batch's tiles side by side)
    scratch = vectors(2 * TILE * TILE, out)
    line = BATCH * across * width

    for first in range(begin, end, BATCH):
        count = min(BATCH, end - first)
        for slot in range((count + GROUP - 1) // GROUP * GROUP):
            row, column = divmod(first + slot, per_row)
            target = slot // GROUP * per_group + slot % GROUP * depth
            _evaluate_tile(features, row * down, column * across, values, target, GROUP * depth, scratch)
        for block in range(len(templates)):
            for slot in range(count):
                if slot % GROUP == 0:
                    _multiply(values, slot // GROUP * per_group, depth, templates, block, sums)
                source = slot % GROUP * TILE * TILE * width
                for j in range(TILE):
                    _interpolate(sums, source + j * width, TILE * width, scratch, j * width, TILE * width, down)
                for i in range(down):
                    target = i * line + slot * across * width
                    _interpolate(scratch, i * TILE * width, width, responses, target, width, across)

            stride, used = out.shape[1] * out.shape[2], min(width, len(out) - block * width)
            slot = 0
            while slot < count:  # each run of tiles that lie in one row
                row, column = divmod(first + slot, per_row)
                run = min(count - slot, per_row - column)
                length = min(run * across, columns - column * across)
                for i in range(min(down, rows - row * down)):
                    target = at + block * width * stride + (row * down + i) * columns + column * across
                    store_lanes(responses, i * line + slot * across * width, length, out, target, stride, used, scratch)
                slot += run


@fast_jit
def _evaluate_tile(
    features: np.ndarray, top: int, left: int, values: np.ndarray, at: int, stride: int, scratch: np.ndarray
) -> None:
    """Write one tile's values at the 8 x 8 points, `stride` apart. Cells beyond the map count as zero."""
    rows, columns, channels = features.shape
    width, zero = lanes(features), splat(np.float32(0))
    half = TILE * TILE * width
    for channel in range(0, channels, width):
        for i in range(TILE):
            for j in range(TILE):
                count = channels - channel if top + i < rows and left + j < columns else 0
                cell = load_first(features, ((top + i) * columns + left + j) * channels + channel, count, zero)
                store(scratch, (i * TILE + j) * width, cell)
        for j in range(TILE):
            _evaluate(scratch, j * width, TILE * width, scratch, half + j * width, TILE * width)
        for i in range(TILE):
            _evaluate(scratch, half + i * TILE * width, width, values, at + channel + i * TILE * stride, stride)


@fast_jit
def _evaluate(source: np.ndarray, first: int, step: int, out: np.ndarray, at: int, stride: int) -> None:
    """Eight vectors times the coefficients of each point's Lagrange numerator; opposite points share their sums."""
    d0, d1 = load(source, first), load(source, first + step)
    d2, d3 = load(source, first + 2 * step), load(source, first + 3 * step)
    d4, d5 = load(source, first + 4 * step), load(source, first + 5 * step)
    d6, d7 = load(source, first + 6 * step), load(source, first + 7 * step)
    store(out, at, d6 - d0 + 5.25 * (d2 - d4))
    even, odd = d6 + d2 - 4.25 * d4, d1 + d5 - 4.25 * d3
    store(out, at + stride, even + odd)
    store(out, at + 2 * stride, even - odd)
    even, odd = d6 + 0.25 * d2 - 1.25 * d4, 0.5 * d1 - 2.5 * d3 + 2.0 * d5
    store(out, at + 3 * stride, even + odd)
    store(out, at + 4 * stride, even - odd)
    even, odd = d6 + 4.0 * d2 - 5.0 * d4, 2.0 * d1 - 2.5 * d3 + 0.5 * d5
    store(out, at + 5 * stride, even + odd)
    store(out, at + 6 * stride, even - odd)
    store(out, at + 7 * stride, d7 - d1 + 5.25 * (d3 - d5))


@fast_jit
def _multiply(values: np.ndarray, at: int, depth: int, templates: np.ndarray, block: int, sums: np.ndarray) -> None:
    """At each point, the product over channels of a group of tiles and a block of templates."""
    width, channels = lanes(values), templates.shape[2]
    for point in range(TILE * TILE):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(np.float32(0))
        for channel in range(channels):
            weights = load(templates, ((block * TILE * TILE + point) * channels + channel) * width)
            cell = at + point * GROUP * depth + channel
            s0 = s0 + weights * broadcast(values, cell)
            s1 = s1 + weights * broadcast(values, cell + depth)
            s2 = s2 + weights * broadcast(values, cell + 2 * depth)
            s3 = s3 + weights * broadcast(values, cell + 3 * depth)
            s4 = s4 + weights * broadcast(values, cell + 4 * depth)
            s5 = s5 + weights * broadcast(values, cell + 5 * depth)
            s6 = s6 + weights * broadcast(values, cell + 6 * depth)
            s7 = s7 + weights * broadcast(values, cell + 7 * depth)
        for tile, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            store(sums, (tile * TILE * TILE + point) * width, total)


@fast_jit
def _interpolate(source: np.ndarray, first: int, step: int, out: np.ndarray, at: int, stride: int, count: int) -> None:
    """Output i is the sum of the eight vectors, each times its point to the power i."""
    m1, m2 = load(source, first + step), load(source, first + 2 * step)
    m3, m4 = load(source, first + 3 * step), load(source, first + 4 * step)
    m5, m6 = load(source, first + 5 * step), load(source, first + 6 * step)
    ones, twos, halves = m1 + m2, m3 + m4, m5 + m6
    next_ones, next_twos, next_halves = m1 - m2, 2.0 * (m3 - m4), 0.5 * (m5 - m6)
    total = load(source, first) + ones + twos + halves
    for i in range(count - 1):
        store(out, at + i * stride, total)
        ones, twos, halves, next_ones, next_twos, next_halves = (
            next_ones, next_twos, next_halves, ones, 4.0 * twos, 0.25 * halves,
        )  # fmt: skip
        total = ones + twos + halves
    store(out, at + (count - 1) * stride, total + load(source, first + 7 * step))
