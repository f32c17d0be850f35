"""Dense sum-product messages, in float64.

In logs, a message is the max-plus one and then an exponential for each entry that comes near it. A table that is used
again and again is exponentiated once, into odds, and a message is then a plain product; it is redone in logs only if
it underflows. Arrays that are said to be padded have room for `PADDING` more elements, which are finite.
"""

import numpy as np

from pgmtrack.graph.kernels.max_plus import largest, pull, push
from pgmtrack.jit.compiling import fast_jit, inner_jit
from pgmtrack.jit.exponentials import exp, log
from pgmtrack.jit.simd import any_greater, broadcast, lane_sum, lanes, load, load_first, splat, store, store_first

NEGLIGIBLE = -45.0  # exp of this, even ten thousand times over, is lost when added to 1
UNDERFLOW = 1e-250  # beside a sum of at least this, the terms that underflowed to zero are too small to show
LOWEST = float(np.finfo(np.float64).min)  # stands for a maximum of -inf, which can't be subtracted
PADDING = 16


@inner_jit
def exponentiate(scores: np.ndarray, at: int, count: int, shift: float, out: np.ndarray, to: int) -> None:
    """Write `exp(scores[at:][:count] - shift)` from `out[to]` on, and zeros up to the end of the last vector."""
    nothing, top = splat(-np.inf), splat(shift)
    for i in range(0, count, lanes(out)):
        store(out, to + i, exp(load_first(scores, at + i, count - i, nothing) - top))


@inner_jit
def take_logs(odds: np.ndarray, at: int, count: int, shift: float, floor: float, out: np.ndarray, to: int) -> bool:
    """Write `log(odds[at:][:count]) + shift` from `out[to]` on, and say whether none of the odds is below `floor`."""
    width, one = lanes(out), splat(1.0)
    least, whole = one, count - count % width
    for i in range(0, whole, width):
        least = min(least, load(odds, at + i))
        store(out, to + i, shift + log(load(odds, at + i)))
    if whole < count:
        rest = load_first(odds, at + whole, count - whole, one)
        least = min(least, rest)
        store_first(out, to + whole, count - whole, shift + log(rest))
    return not any_greater(splat(floor), least)


@fast_jit
def log_push(table: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """`out[j] = logsumexp(scores[i] + table[i, j] for i)`, with the table flat."""
    push(table, scores, out)
    columns, nothing = len(out), splat(-np.inf)
    for j in range(0, columns, lanes(out)):
        top, total = max(LOWEST, load_first(out, j, columns - j, nothing)), splat(0.0)
        for i in range(len(scores)):
            below = broadcast(scores, i) + load_first(table, i * columns + j, columns - j, nothing) - top
            if any_greater(below, splat(NEGLIGIBLE)):
                total = total + exp(below)
        store_first(out, j, columns - j, top + log(total))


@fast_jit
def log_pull(table: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """`out[i] = logsumexp(table[i, j] + scores[j] for j)`, with the table flat."""
    pull(table, scores, out)
    columns, nothing = len(scores), splat(-np.inf)
    for i in range(len(out)):
        top, total = splat(max(LOWEST, out[i])), splat(0.0)
        for j in range(0, columns, lanes(out)):
            row = load_first(table, i * columns + j, columns - j, nothing)
            below = row + load_first(scores, j, columns - j, nothing) - top
            if any_greater(below, splat(NEGLIGIBLE)):
                total = total + exp(below)
        out[i] += np.log(lane_sum(total))


@fast_jit
def log_sum_message(
    table: np.ndarray, before: np.ndarray, after: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """`out[k] = logsumexp(before[a] + table[a, k, b] + after[b] for a, b)`, with the table flat."""
    if len(after) == 1:
        log_push(table, before, out)
        for k in range(len(out)):
            out[k] += after[0]
    else:
        partial = work[: len(before) * len(out)]
        log_pull(table, after, partial)
        log_push(partial, before, out)


@inner_jit
def odds_push(
    table: np.ndarray, at: int, rows: int, columns: int, vector: np.ndarray, start: int, out: np.ndarray, to: int
) -> None:
    """`out[to + j] = sum(vector[start + i] * table[at:][i, j] for i)`. The table and `out` are padded."""
    width = lanes(out)
    for j in range(0, columns, width):
        store(out, to + j, splat(0.0))
    whole = rows - rows % 4
    for i in range(0, whole, 4):
        a, b = broadcast(vector, start + i), broadcast(vector, start + i + 1)
        c, d = broadcast(vector, start + i + 2), broadcast(vector, start + i + 3)
        for j in range(0, columns, width):
            cell = at + i * columns + j
            four = a * load(table, cell) + b * load(table, cell + columns)
            four = four + c * load(table, cell + 2 * columns) + d * load(table, cell + 3 * columns)
            store(out, to + j, load(out, to + j) + four)
    for i in range(whole, rows):
        for j in range(0, columns, width):
            store(out, to + j, load(out, to + j) + broadcast(vector, start + i) * load(table, at + i * columns + j))


@inner_jit
def odds_pull(
    table: np.ndarray, at: int, rows: int, columns: int, vector: np.ndarray, start: int, out: np.ndarray, to: int
) -> None:
    """`out[to + i] = sum(table[at:][i, j] * vector[start + j] for j)`. The table is padded; the vector, with zeros."""
    last = rows - 1
    for a in range(0, rows, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        ta = tb = tc = td = splat(0.0)
        for j in range(0, columns, lanes(out)):
            odds = load(vector, start + j)
            ta, tb = ta + odds * load(table, at + a * columns + j), tb + odds * load(table, at + b * columns + j)
            tc, td = tc + odds * load(table, at + c * columns + j), td + odds * load(table, at + d * columns + j)
        out[np.uint64(to + a)], out[np.uint64(to + b)] = lane_sum(ta), lane_sum(tb)
        out[np.uint64(to + c)], out[np.uint64(to + d)] = lane_sum(tc), lane_sum(td)


@inner_jit
def odds_message(
    odds: np.ndarray, at: int, shift: float, before: np.ndarray, after: np.ndarray, work: np.ndarray, out: np.ndarray
) -> bool:
    """`log_sum_message` for the table `log(odds[at:]) + shift`; or False, if that underflows.

    `odds` is padded, and `work` has room for three padded tables.
    """
    states, room = len(out), len(work) // 3
    first, last = max(LOWEST, largest(before)), max(LOWEST, largest(after))
    if len(after) == 1:
        exponentiate(before, 0, len(before), first, work, room)
        odds_push(odds, at, len(before), states, work, room, work, 0)
    else:
        exponentiate(after, 0, len(after), last, work, room)
        odds_pull(odds, at, len(before) * states, len(after), work, room, work, 2 * room if len(before) > 1 else 0)
        if len(before) > 1:
            exponentiate(before, 0, len(before), first, work, room)
            odds_push(work, 2 * room, len(before), states, work, room, work, 0)
    return min(first, last) > LOWEST and take_logs(work, 0, states, shift + first + last, UNDERFLOW, out, 0)
