"""Messages across a table that depends only on |a - b| and falls with it: Potts, truncated linear and the like.

Beyond some width such a table is constant, so a message is a few shifted maxima. If it falls in a straight line, one
pass each way does for any width (Felzenszwalb and Huttenlocher 2006). Neither reads more than the table's first row.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit, jit

GENERAL = 0  # in place of a width: the table is of no such kind
_SHIFTS = 5  # with more, the two passes are quicker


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


@fast_jit
def spread(row: np.ndarray, scale: float, width: int, scores: np.ndarray, out: np.ndarray) -> None:
    """`out[b]` is the largest `scores[a] + scale * (row[abs(a - b)] - row[0])`, for scores whose largest is 0."""
    size = np.uint64(len(out))
    floor = scale * (row[min(abs(width), len(row) - 1)] - row[0])
    for b in range(size):
        out[b] = max(scores[b], floor)
    for difference in range(np.uint64(1), np.uint64(max(width, 0))):
        step = scale * (row[difference] - row[0])
        for b in range(size - difference):
            out[b] = max(out[b], scores[b + difference] + step)
        for a in range(size - difference):
            out[a + difference] = max(out[a + difference], scores[a] + step)
    if width < 0:
        step, rising, falling = scale * (row[1] - row[0]), -np.inf, -np.inf
        for a in range(size):
            b = size - np.uint64(1) - a
            rising, falling = max(rising + step, scores[a]), max(falling + step, scores[b])
            out[a] = max(out[a], rising)
            out[b] = max(out[b], falling)
