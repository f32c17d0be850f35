"""The pairs of states at which a spring scores well, among lists of states. Time is the pairs that share a level."""

import numpy as np

from pgmtrack.graph.kernels.springs import locate
from pgmtrack.jit.compiling import fast_jit
from pgmtrack.jit.simd import any_greater, lanes, load, load_first, splat, store


@fast_jit
def pairs_above(
    states: np.ndarray,
    needs: np.ndarray,
    others: np.ndarray,  # ascending
    incoming: np.ndarray,  # float64, one for each of the others
    most: int,
    starts: np.ndarray,
    shapes: np.ndarray,
    lattices: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    """Each (i, j) at which the spring plus `incoming[j]` exceeds `needs[i]`, by rising i. Stops after `most`.

    The last four arguments are as in `springs.entries`.
    """
    types, levels, width = coefficients.shape[1], shapes.shape[1], lanes(incoming)
    xs, ys, runs = np.zeros(len(others) + width), np.zeros(len(others) + width), np.zeros(types * levels + 1, np.int64)
    for j in range(len(others)):
        kind, level, row, column = locate(others[j], starts[1], shapes[1])
        xs[j], ys[j] = lattices[0, level, 2] * column, lattices[1, level, 2] * row
        runs[kind * levels + level + 1] += 1
    for run in range(types * levels):
        runs[run + 1] += runs[run]

    pairs, count = np.empty((8 * len(states) + len(others) + width, 2), np.int32), 0
    nothing, scores = splat(-np.inf), np.empty(width)
    for i in range(len(states)):
        if count > most:
            break
        if count + len(others) + width > len(pairs):
            larger = np.empty((2 * len(pairs), 2), np.int32)
            for pair in range(count):
                larger[pair, 0], larger[pair, 1] = pairs[pair, 0], pairs[pair, 1]
            pairs = larger
        own, level, row, column = locate(states[i], starts[0], shapes[0])
        x = lattices[0, level, 0] + lattices[0, level, 1] * column
        y = lattices[1, level, 0] + lattices[1, level, 1] * row
        for kind in range(types):
            constant, need = coefficients[own, kind, 0], splat(needs[i])
            by_x, by_xx = coefficients[own, kind, 1], coefficients[own, kind, 2]
            by_y, by_yy = coefficients[own, kind, 3], coefficients[own, kind, 4]
            stop = runs[kind * levels + level + 1]
            for first in range(runs[kind * levels + level], stop, width):
                dx, dy = x + load(xs, first), y + load(ys, first)
                spring = constant + (by_x + by_xx * dx) * dx + (by_y + by_yy * dy) * dy
                offered = spring + load_first(incoming, first, stop - first, nothing)
                if any_greater(offered, need):
                    store(scores, 0, offered)
                    for lane in range(width):
                        pairs[count, 0], pairs[count, 1] = i, first + lane
                        count += scores[lane] > needs[i]
    return pairs[:count]
