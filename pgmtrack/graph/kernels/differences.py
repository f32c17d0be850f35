"""Messages across a table that depends only on |a - b| and falls with it: Potts, truncated linear and the like.

Beyond some width such a table is constant, so a message is a few shifted maxima. If it falls in a straight line, one
pass each way does for any width (Felzenszwalb and Huttenlocher 2006). Neither reads more than the table's first row.
"""

import numpy as np

from pgmtrack.jit.compiling import inner_jit, jit
from pgmtrack.jit.simd import lanes, load, splat, store

GENERAL = 0  # in place of a width: the table is of no such kind
_SHIFTS = 8  # with more, the two passes are quicker


@jit
def width_of(row: np.ndarray) -> int:
    """The difference from which a first row is constant, negated if it falls in a line until then; or `GENERAL`."""
    width, is_linear = 1, True
    for difference in range(1, len(row)):
        if not -np.inf < row[difference] <= row[difference - 1]:
            return GENERAL
        if row[difference] < row[difference - 1]:
            width = difference
    for difference in range(2, width + 1):
        line = max(row[0] + difference * (row[1] - row[0]), row[width])
        is_linear &= abs(row[difference] - line) <= 4e-16 * difference * (abs(row[0]) + abs(row[1]))
    return -width if is_linear and width > _SHIFTS else width


@jit
def widths_of(tables: np.ndarray) -> np.ndarray:
    """`width_of` for square tables, or `GENERAL` for those that depend on more than |a - b|."""
    widths = np.empty(len(tables), np.int64)
    for index in range(len(tables)):
        table, is_banded = tables[index], True
        for a in range(len(table)):
            for b in range(len(table)):
                is_banded &= table[a, b] == table[0, abs(a - b)]
        widths[index] = width_of(table[0]) if is_banded else GENERAL
    return widths


@inner_jit
def spread(
    rows: np.ndarray,
    row: int,
    size: int,
    scale: float,
    width: int,
    scores: np.ndarray,
    top: float,
    out: np.ndarray,
    at: int,
) -> None:
    """Write from `out[at]` on the message across `scale` times a table, less the message's largest entry.

    The table's first row begins at `rows[row]`. The incoming `scores`, whose largest is `top`, begin at index `size`,
    with -inf on both sides. Both they and `out` have room to be read and written in whole vectors.
    """
    first, peak = np.uint64(row), splat(top)
    floor = splat(scale * (rows[first + np.uint64(min(abs(width), size - 1))] - rows[first]))
    for b in range(0, size, lanes(out)):
        best = load(scores, size + b)
        for difference in range(1, width):
            step = scale * (rows[first + np.uint64(difference)] - rows[first])
            best = max(best, step + max(load(scores, size + b - difference), load(scores, size + b + difference)))
        store(out, at + b, max(best - peak, floor))
    if width < 0:
        step, rising, falling = scale * (rows[row + 1] - rows[row]), -np.inf, -np.inf
        for a in range(size):
            up, down = np.uint64(at + a), np.uint64(at + size - 1 - a)
            rising, falling = max(rising + step, out[up]), max(falling + step, out[down])
            out[up] = rising
            out[down] = max(out[down], falling)


@jit
def max_message(row: np.ndarray, width: int, scores: np.ndarray, top: float) -> np.ndarray:
    """`spread` for one table, and scores without margins."""
    size = len(row)
    given, out = np.full(3 * size + lanes(row), -np.inf), np.empty(size + lanes(row))
    for state in range(size):
        given[size + state] = scores[state]
    spread(row, 0, size, 1.0, width, given, top, out, 0)
    return out[:size]
