"""The steps of a bucket elimination, up and down, for max and for sum.

A clique's table is never built. It is added up one row at a time: a row spans the message's last axes, and each input
reaches it through a list of offsets that is worked out once per step.
"""

import numpy as np

from pgmtrack.graph.kernels.max_plus import larger
from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.graph.kernels.sum_product import LOWEST, PADDING
from pgmtrack.jit.compiling import fast_jit
from pgmtrack.jit.exponentials import exp, log
from pgmtrack.jit.simd import lane_sum, lanes, load, load_first, splat, store, where_greater
from pgmtrack.solvers.elimination.kernels.buckets import Buckets

_ROW_CELLS = 256  # long enough to hide the work per row, short enough for the offsets to stay in the first cache
_CONSTANT, _CONTIGUOUS, _SCATTERED = range(3)  # how an input lies along a row


@fast_jit
def _lay_out(pool: Packed, inputs: np.ndarray, scope: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The number of axes outside a row; and per input its strides (the eliminated axis last), offsets and manner."""
    sizes, _, starts, variables, _, _ = pool
    outer, width = len(scope), 1
    while outer and (width == 1 or width * sizes[scope[outer - 1]] <= _ROW_CELLS):
        outer, width = outer - 1, width * sizes[scope[outer - 1]]
    strides = np.zeros((len(inputs), len(scope) + 1), np.int64)
    offsets, manners = np.empty((len(inputs), width), np.uint64), np.empty(len(inputs), np.int64)
    for i in range(len(inputs)):
        stride = 1
        for slot in range(starts[inputs[i] + 1] - 1, starts[inputs[i]] - 1, -1):
            axis = 0
            while axis < len(scope) and scope[axis] != variables[slot]:
                axis += 1
            strides[i, axis], stride = stride, stride * sizes[variables[slot]]
        offsets[i, 0], filled, constant, contiguous = 0, 1, True, True
        for axis in range(len(scope) - 1, outer - 1, -1):
            constant, contiguous = constant and strides[i, axis] == 0, contiguous and strides[i, axis] == filled
            for cell in range(filled, filled * sizes[scope[axis]]):
                offsets[i, cell] = offsets[i, cell - filled] + np.uint64(strides[i, axis])
            filled *= sizes[scope[axis]]
        manners[i] = _CONSTANT if constant else _CONTIGUOUS if contiguous else _SCATTERED
    return outer, strides, offsets, manners


@fast_jit
def _add_up(values: np.ndarray, bases: np.ndarray, offsets: np.ndarray, manners: np.ndarray, row: np.ndarray) -> bool:
    """Fill the row with the sum of the inputs, unless one that is constant along it forbids it all."""
    constant, width = 0.0, offsets.shape[1]
    for i in range(len(bases)):
        if manners[i] == _CONSTANT:
            constant += values[bases[i]]
    if constant == -np.inf:
        return False
    for j in range(width):
        row[j] = constant
    for i in range(len(bases)):
        base = np.uint64(bases[i])
        if manners[i] == _CONTIGUOUS:
            for j in range(width):
                row[j] += values[base + np.uint64(j)]
        elif manners[i] == _SCATTERED:
            for j in range(width):
                row[j] += values[base + offsets[i, j]]
    return True


@fast_jit
def _accumulate(row: np.ndarray, top: np.ndarray, mass: np.ndarray, width: int, summing: bool) -> None:
    """Add a row to running maxima, and to the running sums `mass`, which are in units of `exp(top)`. All are padded."""
    for j in range(0, width, lanes(row)):
        new, old = load(row, j), load(top, j)
        store(top, j, max(new, old))
        if summing:
            small, total = exp(min(new, old) - max(LOWEST, max(new, old))), load(mass, j)
            store(mass, j, where_greater(new, old, 1.0 + total * small, total + small))


@fast_jit
def _weigh(row: np.ndarray, message: np.ndarray, marginal: np.ndarray, width: int, summing: bool) -> float:
    """Turn a row into the clique's marginals, given those of the message's scope, and return their sum or maximum."""
    if summing:
        sums, zero, nothing = splat(0.0), splat(0.0), splat(-np.inf)
        for j in range(0, width, lanes(row)):
            below = load_first(row, j, width - j, nothing) - max(LOWEST, load_first(message, j, width - j, zero))
            store(row, j, load_first(marginal, j, width - j, zero) * exp(below))
            sums = sums + load(row, j)
        return lane_sum(sums)
    total = -np.inf
    for j in range(width):
        row[j] = marginal[j] + (row[j] - message[j]) if marginal[j] > -np.inf else -np.inf
        total = larger(total, row[j])
    return total


@fast_jit
def _spread(row: np.ndarray, base: int, offsets: np.ndarray, manner: int, summing: bool, entries: np.ndarray) -> None:
    """Pass a row of a clique's marginals on to the entries of an input."""
    at = np.uint64(base)
    if not summing:
        for j in range(len(offsets)):
            entries[at + offsets[j]] = larger(entries[at + offsets[j]], row[j])
    elif manner == _CONTIGUOUS:
        for j in range(len(offsets)):
            entries[at + np.uint64(j)] += row[j]
    else:
        for j in range(len(offsets)):
            entries[at + offsets[j]] += row[j]


@fast_jit
def eliminate(
    pool: Packed,
    buckets: Buckets,
    steps: np.ndarray,
    share: tuple[float, float],
    summing: bool,
    down: tuple[np.ndarray, np.ndarray, np.ndarray] | None,
) -> None:
    """Do the steps, or of each the `share` of its rows between two fractions. The pool holds tables, then messages.

    On the way up this writes the messages. `down` is the marginals of entries and of states, as probabilities or as
    scores below the best, and where each input's entries begin, or -1 if they are not wanted. Each step then passes the
    marginals of its message on to its inputs and its variable.
    """
    sizes, places, starts, variables, addresses, values = pool
    tables = len(addresses) - len(buckets.eliminated)
    for step in steps:
        variable, inputs = buckets.eliminated[step], buckets.inputs[buckets.firsts[step] : buckets.firsts[step + 1]]
        scope = variables[starts[tables + step] : starts[tables + step + 1]]
        outer, strides, offsets, manners = _lay_out(pool, inputs, scope)
        width, rows = offsets.shape[1], 1
        for axis in range(outer):
            rows *= sizes[scope[axis]]
        row, top, mass = np.zeros(width + PADDING), np.zeros(width + PADDING), np.zeros(width + PADDING)
        bases = np.empty(len(inputs), np.int64)
        for index in range(int(rows * share[0]), int(rows * share[1])):
            for i in range(len(inputs)):
                bases[i] = addresses[inputs[i]] - strides[i, -1]
            rest = index
            for axis in range(outer - 1, -1, -1):
                rest, state = divmod(rest, sizes[scope[axis]])
                for i in range(len(inputs)):
                    bases[i] += state * strides[i, axis]
            message = values[addresses[tables + step] + index * width :]
            if down is None:
                top[:], mass[:] = -np.inf, 1.0
            for state in range(places[variable], places[variable + 1]):
                for i in range(len(inputs)):
                    bases[i] += strides[i, -1]
                if not _add_up(values, bases, offsets, manners, row):
                    continue
                if down is None:
                    _accumulate(row, top, mass, width, summing)
                    continue
                entries, states, targets = down
                total = _weigh(row, message, entries[targets[tables + step] + index * width :], width, summing)
                states[state] = states[state] + total if summing else max(states[state], total)
                for i in range(len(inputs) if total != (0.0 if summing else -np.inf) else 0):
                    base = bases[i] - addresses[inputs[i]] + targets[inputs[i]]
                    if targets[inputs[i]] >= 0 and summing and manners[i] == _CONSTANT:
                        entries[base] += total
                    elif targets[inputs[i]] >= 0:
                        _spread(row, base, offsets[i], manners[i], summing, entries)
            if down is None:
                for j in range(0, width if summing else 0, lanes(top)):
                    store(top, j, load(top, j) + log(load(mass, j)))
                for j in range(width):
                    message[j] = top[j]
