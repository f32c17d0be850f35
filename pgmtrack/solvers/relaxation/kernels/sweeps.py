"""Block ascent on the dual of the local polytope, one variable at a time, for tables of any order.

A vector of Lagrange multipliers is added to a table and subtracted from one of its variables, which leaves every
assignment's score as it was. The sum of the maxima of all tables and variables is then a bound. A visit takes the
max-marginals of some tables, and hands shares of their sum out again (Kolmogorov 2015). A state that is ruled out is
-inf in every vector.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from pgmtrack.graph.kernels.max_plus import largest, max_message, outer_sum, pull, push
from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import fast_jit

WORK_ROWS = 5  # the rows of `work`, each as long as the largest table or variable:
_BEFORE, _AFTER, _PARTIAL, _OUT, _SUM = range(WORK_ROWS)

# Small tables end before the processor has learnt to fetch them ahead, so a graph larger than the cache would wait on
# memory for each. The start of each is asked for a few visits early.
_AHEAD, _FETCHED_CELLS, _LINE_CELLS = 3, 128, 8


class Multipliers(NamedTuple):
    """The state of the dual. Only tables of two or more variables take part."""

    firsts: np.ndarray  # (variables + 1,): variable v has the slots `slots[firsts[v]:firsts[v + 1]]`
    slots: np.ndarray
    owners: np.ndarray  # (slots,): each slot's table
    shapes: np.ndarray  # (slots,): its number of states
    places: np.ndarray  # (slots,): where its vector begins in `vectors`
    vectors: np.ndarray
    unary: np.ndarray  # (states,): the unary scores
    kept: np.ndarray  # (states,): those, less the multipliers
    beliefs: np.ndarray  # (states,): what they kept at the last visit, before handing shares out


def _prefetch_line(typing: Any, array: Any, index: Any) -> Any:
    """Ask for an element to be brought into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every level, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])

    return types.none(array, types.intp), generate


_prefetch: Any = intrinsic(_prefetch_line)


@fast_jit
def _message(
    table: np.ndarray, vectors: np.ndarray, places: np.ndarray, shape: np.ndarray, axis: int, work: np.ndarray
) -> np.ndarray:
    """The best of a table plus its other variables' multipliers, for each state at `axis`."""
    out = work[_OUT][: shape[axis]]
    before = outer_sum(vectors, places[:axis], shape[:axis], work[_BEFORE])
    max_message(
        table, before, outer_sum(vectors, places[axis + 1 :], shape[axis + 1 :], work[_AFTER]), work[_PARTIAL], out
    )
    return out


@fast_jit
def sweep(
    packed: Packed,
    multipliers: Multipliers,
    order: np.ndarray,
    takes: np.ndarray,
    shares: np.ndarray,
    margin: float,
    work: np.ndarray,
) -> float:
    """Visit the variables in order, and return the sum of the maxima of what they keep.

    Per slot, `takes` says whether to take and `shares` what fraction to hand out. A state that ends more than `margin`
    below its variable's best is ruled out.
    """
    sizes, state_places, starts, _, offsets, values = packed
    firsts, slots, owners, shapes, places, vectors, unary, kept, beliefs = multipliers
    bound, message, total = 0.0, work[_OUT], work[_SUM]
    for position, variable in enumerate(order):
        coming = order[min(position + _AHEAD, len(order) - 1)]
        for index in range(firsts[coming], firsts[coming + 1]):
            if takes[slots[index]]:
                for cell in range(0, min(sizes[coming] ** 2, _FETCHED_CELLS), _LINE_CELLS):
                    _prefetch(values, offsets[owners[slots[index]]] + cell)
        size, place = np.uint64(sizes[variable]), np.uint64(state_places[variable])
        for state in range(size):
            total[state] = 0
        for index in range(firsts[variable], firsts[variable + 1]):
            slot = slots[index]
            at = np.uint64(places[slot])
            if takes[slot]:
                first, stop, table = starts[owners[slot]], starts[owners[slot] + 1], values[offsets[owners[slot]] :]
                if stop - first > 2:
                    _message(table, vectors, places[first:stop], shapes[first:stop], slot - first, work)
                elif slot == first:
                    pull(table, vectors[places[slot + 1] : places[slot + 1] + shapes[slot + 1]], message[:size])
                else:
                    push(table, vectors[places[first] : places[first] + shapes[first]], message[:size])
                for state in range(size):
                    vectors[at + state] = -message[state] if message[state] > -np.inf else -np.inf
            for state in range(size):
                total[state] += vectors[at + state]
        top = -np.inf
        for state in range(size):
            total[state] = unary[place + state] - total[state] if total[state] > -np.inf else -np.inf
            top = max(top, total[state])
        if top == -np.inf:
            return top
        for state in range(size):
            if total[state] == -np.inf or total[state] < top - margin:
                total[state] = unary[place + state] = -np.inf
            beliefs[place + state] = total[state]
        left = 1.0
        for index in range(firsts[variable], firsts[variable + 1]):
            at, share = np.uint64(places[slots[index]]), shares[slots[index]]
            left -= share
            for state in range(size):  # the maximum stays with the variable, so the multipliers stay small
                vectors[at + state] = (
                    vectors[at + state] + share * (total[state] - top) if total[state] > -np.inf else -np.inf
                )
        for state in range(size):
            kept[place + state] = top + max(left, 0.0) * (total[state] - top) if total[state] > -np.inf else -np.inf
        bound += top
    return bound


@fast_jit
def decode(packed: Packed, multipliers: Multipliers, order: np.ndarray, work: np.ndarray) -> np.ndarray:
    """An assignment, greedily, in the reverse of the last sweep's order: each state the best given those before it."""
    sizes, state_places, starts, variables, offsets, values = packed
    firsts, slots, owners, shapes, places, vectors, _, kept, _ = multipliers
    states, total, pinned = np.full(len(sizes), -1), work[_SUM], np.empty(len(vectors))
    for variable in order:
        size = np.uint64(sizes[variable])
        for state in range(size):
            total[state] = kept[np.uint64(state_places[variable]) + state]
        for index in range(firsts[variable], firsts[variable + 1]):
            slot = slots[index]
            first, stop, offset = starts[owners[slot]], starts[owners[slot] + 1], offsets[owners[slot]]
            at, known = np.uint64(places[slot]), 0
            for other in range(first, stop):
                known += states[variables[other]] >= 0
            if known == stop - first - 1:
                cell = stride = 0
                for other in range(first, stop):
                    cell = cell * shapes[other] + max(states[variables[other]], 0)
                    stride = stride * shapes[other] + (other == slot)
                for state in range(size):
                    total[state] += vectors[at + state] + values[np.uint64(offset + cell) + state * np.uint64(stride)]
            elif known:
                for other in range(first, stop):
                    for value in range(shapes[other]):
                        allowed = states[variables[other]] < 0 or states[variables[other]] == value
                        pinned[places[other] + value] = vectors[places[other] + value] if allowed else -np.inf
                message = _message(values[offset:], pinned, places[first:stop], shapes[first:stop], slot - first, work)
                for state in range(size):
                    total[state] += vectors[at + state] + message[state]
        states[variable] = 0
        for value in range(sizes[variable]):
            if total[value] > total[states[variable]]:
                states[variable] = value
    return states


@fast_jit
def add_multipliers(
    packed: Packed, multipliers: Multipliers, tables: np.ndarray, out: np.ndarray, overwrite: bool, peaks: np.ndarray
) -> None:
    """Write each table plus its multipliers to `out`, in turn or each over the last, and its maximum to `peaks`."""
    written = 0
    for index in range(len(tables)):
        first, stop = packed.starts[tables[index]], packed.starts[tables[index] + 1]
        target = outer_sum(
            multipliers.vectors, multipliers.places[first:stop], multipliers.shapes[first:stop], out[written:]
        )
        source = packed.values[packed.offsets[tables[index]] :]
        for cell in range(len(target)):
            target[cell] += source[cell]
        peaks[index] = largest(target)
        written += 0 if overwrite else len(target)
