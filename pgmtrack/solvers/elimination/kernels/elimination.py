"""The steps of a bucket elimination, up and down, for max and for sum.

A clique's table is never built. It is added up one row at a time: a row spans the message's last axes, and each input
reaches it through a list of offsets that is worked out once per step.
"""

import numpy as np

from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import fast_jit
from pgmtrack.solvers.elimination.kernels.buckets import Buckets

_ROW_CELLS = 256  # long enough to hide the work per row, short enough for the offsets to stay in the first cache
_NEGLIGIBLE = -40.0  # exp of less than this is lost when added to 1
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
    constant = 0.0
    for i in range(len(bases)):
        if manners[i] == _CONSTANT:
            constant += values[bases[i]]
    if constant == -np.inf:
        return False
    for j in range(len(row)):
        row[j] = constant
    for i in range(len(bases)):
        base = np.uint64(bases[i])
        if manners[i] == _CONTIGUOUS:
            for j in range(len(row)):
                row[j] += values[base + np.uint64(j)]
        elif manners[i] == _SCATTERED:
            for j in range(len(row)):
                row[j] += values[base + offsets[i, j]]
    return True


@fast_jit
def _accumulate(row: np.ndarray, top: np.ndarray, mass: np.ndarray, summing: bool) -> None:
    """Add a row to running maxima, and to the running sums `mass`, which are in units of `exp(top)`."""
    for j in range(len(row) if summing else 0):
        if row[j] > -np.inf:
            below = -abs(row[j] - top[j])
            small = np.exp(below) if below > _NEGLIGIBLE else 0.0
            mass[j] = mass[j] * small + 1 if row[j] > top[j] else mass[j] + small
    for j in range(len(row)):
        top[j] = row[j] if row[j] > top[j] else top[j]


@fast_jit
def _weigh(row: np.ndarray, message: np.ndarray, marginal: np.ndarray, summing: bool) -> float:
    """Turn a row into the clique's marginals, given those of the message's scope, and return their sum or maximum."""
    total = 0.0 if summing else -np.inf
    for j in range(len(row)):
        if summing:
            row[j] = marginal[j] * np.exp(row[j] - message[j]) if marginal[j] > 0 and row[j] > -np.inf else 0.0
            total += row[j]
        else:
            row[j] = marginal[j] + (row[j] - message[j]) if marginal[j] > -np.inf else -np.inf
            total = max(total, row[j])
    return total


@fast_jit
def eliminate(
    pool: Packed,
    buckets: Buckets,
    steps: np.ndarray,
    share: tuple[float, float],
    summing: bool,
    down: tuple[np.ndarray, np.ndarray] | None,
) -> None:
    """Do the steps, or of each the `share` of its rows between two fractions. The pool holds tables, then messages.

    On the way up this writes the messages. `down` is (marginals of the pool's entries, marginals of the states), as
    probabilities or as scores below the best: each step then passes its message's on to its inputs and its variable.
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
        row, mass, bases = np.empty(width), np.empty(width), np.empty(len(inputs), np.int64)
        for index in range(int(rows * share[0]), int(rows * share[1])):
            for i in range(len(inputs)):
                bases[i] = addresses[inputs[i]] - strides[i, -1]
            rest, at = index, addresses[tables + step] + index * width
            for axis in range(outer - 1, -1, -1):
                rest, state = divmod(rest, sizes[scope[axis]])
                for i in range(len(inputs)):
                    bases[i] += state * strides[i, axis]
            message = values[at : at + width]
            if down is None:
                message[:], mass[:] = -np.inf, 1.0
            for state in range(places[variable], places[variable + 1]):
                for i in range(len(inputs)):
                    bases[i] += strides[i, -1]
                if not _add_up(values, bases, offsets, manners, row):
                    continue
                if down is None:
                    _accumulate(row, message, mass, summing)
                    continue
                entries, states = down
                total = _weigh(row, message, entries[at:], summing)
                states[state] = states[state] + total if summing else max(states[state], total)
                for i in range(len(inputs)):
                    for j in range(width if inputs[i] >= tables and total != (0.0 if summing else -np.inf) else 0):
                        cell = np.uint64(bases[i]) + offsets[i, j]
                        entries[cell] = entries[cell] + row[j] if summing else max(entries[cell], row[j])
            for j in range(width if summing and down is None else 0):
                if mass[j] != 1:
                    message[j] += np.log(mass[j])
