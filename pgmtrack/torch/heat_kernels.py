"""Forward and back over a tree of springs on maps of one size, in odds, with no logarithm for any cell.

A message is two banded matrix products. Whatever would underflow is raised to a floor, and a floor is added for what
the band leaves out, so Z is never too small. The way down tells what share of it the floors may be: the `doubt`.
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.graph.kernels.blurring import multiply
from pgmtrack.graph.kernels.max_plus import larger, largest
from pgmtrack.graph.kernels.sum_product import exponentiate
from pgmtrack.jit.compiling import fast_jit, inner_jit

SPARE = 32  # elements after each array, for two vectors of any width
_EVERY = (-(2**40), 2**40)
_LOG2_E, _LN2_HIGH, _LN2_LOW = np.float32(1.442695), np.float32(0.693359375), np.float32(-2.12194440e-4)
_TERMS = tuple(np.float32(1 / n) for n in (5040, 720, 120, 24, 6, 2, 1, 1))

Shape = tuple[int, int]


class Tree(NamedTuple):
    """A lag is the child's cell less the parent's. The weights along an axis sum to 1, with lag 0 at `middle`."""

    edges: np.ndarray  # (edges, 2): the parent and the child, roots first
    roots: np.ndarray
    weights: np.ndarray  # (edges, x and y, times 1, d or d**2, as they are or turned, lags + SPARE)
    bands: np.ndarray  # (edges, x and y, 2): the lowest and the highest lag that has weight
    middle: int
    floor: float  # of a message or a belief, beside a largest one of 1. It exceeds the weight outside the bands.
    least: float  # of a product of them


@fast_jit
def sweep(
    tree: Tree,
    maps: np.ndarray,  # (examples, variables, cells): scores, which become probabilities
    tops: np.ndarray,  # (examples, variables): the largest scores, all finite
    scales: np.ndarray,  # (variables,): positive, by which the scores count
    shape: Shape,
    wide: np.ndarray | None,  # room for a map, if the weights are in float64
    results: np.ndarray,  # (examples, 2): log Z less the tops and the weights' shifts, and the doubt
    moments: np.ndarray,  # (examples, edges or 0, x and y, 2): the mean d and d**2
) -> None:
    (rows, columns), real, count = shape, tree.weights.dtype.type, maps.shape[1]
    cells, floor, least = rows * columns, real(tree.floor), real(tree.least)
    work = np.zeros((3 * count + 3, cells + SPARE), tree.weights.dtype)
    beliefs, halves, messages, ratios, back, outside = (
        work[:count], work[count:], work[2 * count :], work[-3], work[-2], work[-1],
    )  # fmt: skip
    for example in range(len(maps)):
        log_z = doubt = 0.0
        for v in range(count):
            _odds(maps[example, v], tops[example, v], scales[v], tree.least, wide, beliefs[v])
        for edge in range(len(tree.edges) - 1, -1, -1):
            parent, child = beliefs[tree.edges[edge, 0]], tree.edges[edge, 1]
            own, message = beliefs[child], messages[child]
            top = largest(own[:cells])
            log_z, doubt, inverse = log_z + np.log(np.float64(top)), doubt + (top * floor < count * least), 1 / top
            for cell in range(cells):
                own[cell] = larger(own[cell] * real(inverse), floor)
            _along(tree, edge, 1, 0, 0, own, shape, halves[child])
            _along(tree, edge, 0, 1, 0, halves[child], shape, message)
            for cell in range(cells):
                message[cell] += floor
                parent[cell] = larger(parent[cell] * message[cell], least)
        for root in tree.roots:
            own, total = beliefs[root], 0.0
            for cell in range(cells):
                total += own[cell]
            log_z, doubt = log_z + np.log(total), doubt + cells * count * tree.least / total
            for cell in range(cells):
                own[cell] *= real(1 / total)
        for edge in range(len(tree.edges)):
            parent, child = beliefs[tree.edges[edge, 0]], tree.edges[edge, 1]
            own, message, mass = beliefs[child], messages[child], real(0)
            for cell in range(cells):
                ratios[cell] = larger(parent[cell] / message[cell], floor * real(1e-3))
                mass += ratios[cell]
            doubt += 3 * tree.floor * mass  # the message's own floor, and the belief's two
            _along(tree, edge, 0, 0, 0, ratios, shape, back)
            for power in range(1, 3 if moments.shape[1] else 1):
                _along(tree, edge, 0, 1, power, halves[child], shape, outside)
                moments[example, edge, 0, power - 1] = _dot(ratios, outside, cells)
                _along(tree, edge, 1, 0, power, own, shape, outside)
                moments[example, edge, 1, power - 1] = _dot(back, outside, cells)
            _along(tree, edge, 1, 1, 0, back, shape, outside)
            for cell in range(cells):
                own[cell] *= outside[cell]
        for v in range(count):
            # A masked cell keeps nothing of the floors, since a gradient may multiply it by its huge score.
            source, target, top = beliefs[v], maps[example, v], tops[example, v]
            lowest = real(np.log(tree.least) / scales[v])
            for cell in range(cells):
                target[cell] = source[cell] if target[cell] - top > lowest else real(0)
        results[example, 0], results[example, 1] = log_z, doubt


@inner_jit
def _odds(scores: np.ndarray, top: float, scale: float, least: float, wide: np.ndarray | None, out: np.ndarray) -> None:
    """`exp(scale * (scores - top))`, or `least` if that is more."""
    if wide is not None:
        for cell in range(len(scores)):
            wide[cell] = larger(scale * (np.float64(scores[cell]) - top), np.log(least))
        exponentiate(wide, 0, len(scores), 0.0, out, 0)
        return
    lowest, times, (a, b, c, d, e, f, g, h) = np.float32(np.log(least)), np.float32(scale), _TERMS
    for cell in range(len(scores)):
        x = larger(times * (scores[cell] - top), lowest)
        power = np.floor(x * _LOG2_E + np.float32(0.5))
        x = x - power * _LN2_HIGH - power * _LN2_LOW
        series = ((((((a * x + b) * x + c) * x + d) * x + e) * x + f) * x + g) * x + h
        out[cell] = series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@fast_jit
def _along(
    tree: Tree, edge: int, axis: int, turned: int, power: int, source: np.ndarray, shape: Shape, out: np.ndarray
) -> None:
    """The map times a spring's matrix, or the `turned` one: from the left for y, and from the right for x."""
    (rows, columns), weights, diagonals = shape, tree.weights[edge, axis, power, turned], (tree.middle, -1)
    low, high = tree.bands[edge, axis, 0], tree.bands[edge, axis, 1]
    band = (-high, -low) if turned else (low, high)
    if axis:
        multiply(weights, diagonals, band, source, (0, columns), _EVERY, (rows, rows, columns), out)
    else:
        multiply(source, (0, columns), _EVERY, weights, diagonals, band, (rows, columns, columns), out)


@fast_jit
def _dot(one: np.ndarray, other: np.ndarray, cells: int) -> float:
    total = one.dtype.type(0)
    for cell in range(cells):
        total += one[cell] * other[cell]
    return total
