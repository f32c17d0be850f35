"""Messages along runs of packed tables in a forest, for max and for sum.

`beliefs` holds one score per state. Every message is shifted to a maximum of zero, so float32 stays accurate along any
chain. An argument that is None takes its branch out of the compiled code: a MAP compiles nothing that sums or samples.
"""

import numpy as np

from pgmtrack.graph.kernels.max_plus import choose, largest, max_message, outer_sum
from pgmtrack.graph.kernels.packed import Packed, with_nested
from pgmtrack.graph.kernels.sum_product import exponentiate, sum_message
from pgmtrack.jit.compiling import fast_jit, jit

WORK_ROWS = 5  # the rows of `work`, each as long as the largest table:
_MERGED, _BEFORE, _AFTER, _PARTIAL, _OUT = range(WORK_ROWS)


@fast_jit
def _sides(
    packed: Packed, clique: int, axis: int, beliefs: np.ndarray, work: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The joint beliefs of the clique's variables before `axis`, and of those after it."""
    scope = packed.variables[packed.starts[clique] : packed.starts[clique + 1]]
    places, shape = np.empty(len(scope), np.int64), np.empty(len(scope), np.int64)
    for i in range(len(scope)):
        places[i], shape[i] = packed.places[scope[i]], packed.sizes[scope[i]]
    before = outer_sum(beliefs, places[:axis], shape[:axis], work[_BEFORE])
    return before, outer_sum(beliefs, places[axis + 1 :], shape[axis + 1 :], work[_AFTER])


@fast_jit
def send(
    packed: Packed,
    nested: np.ndarray,
    sends: np.ndarray,
    beliefs: np.ndarray,
    work: np.ndarray,
    exps: np.ndarray | None,
    kept: tuple[np.ndarray, np.ndarray] | None,
) -> float:
    """Add the message of each (clique, axis) in turn to the beliefs at that axis, and return the sum of the shifts.

    It sums if there is room for a table's `exps`. `kept` is (messages, where each slot's begins): a factor's earlier
    messages are then taken out of the beliefs that it reads, as the way down needs.
    """
    total, exponentiated, shift = 0.0, -1, 0.0
    for index in range(len(sends)):
        clique, axis = sends[index, 0], sends[index, 1]
        slot = packed.starts[clique] + axis
        variable = packed.variables[slot]
        table, out = with_nested(packed, nested, clique, work[_MERGED]), work[_OUT][: packed.sizes[variable]]
        before, after = _sides(packed, clique, axis, beliefs, work)
        if kept is not None:
            _take_out(packed, packed.starts[clique], slot, kept, work[_PARTIAL], before)
            _take_out(packed, slot + 1, packed.starts[clique + 1], kept, work[_PARTIAL], after)
        if exps is None:
            max_message(table, before, after, work[_PARTIAL], out)
        else:
            if nested[clique] >= 0 or exponentiated != packed.offsets[clique]:  # the steps of a chain share one table
                shift = exponentiate(table, exps)
                exponentiated = packed.offsets[clique] if nested[clique] < 0 else -1
            sum_message(table, exps, shift, before, after, out)
        top, target = largest(out), beliefs[packed.places[variable] :]
        total += top
        for state in range(len(out)):
            out[state] = out[state] - top if top > -np.inf else top
            target[state] += out[state]
        if kept is not None:
            message = kept[0][kept[1][slot] :]
            for state in range(len(out)):
                message[state] = out[state]
    return total


@fast_jit
def _take_out(
    packed: Packed, first: int, stop: int, kept: tuple[np.ndarray, np.ndarray], work: np.ndarray, joint: np.ndarray
) -> None:
    sent = outer_sum(kept[0], kept[1][first:stop], packed.sizes[packed.variables[first:stop]], work)
    for cell in range(len(joint)):
        if sent[cell] > -np.inf:  # where the factor forbade a state, it does so again whatever it is told
            joint[cell] -= sent[cell]


@fast_jit
def trace(
    packed: Packed,
    nested: np.ndarray,
    steps: np.ndarray,
    beliefs: np.ndarray,
    work: np.ndarray,
    states: np.ndarray,
    rng: np.random.Generator | None,
) -> None:
    """Extend each row of `states` from each step's parent to its other variables: the best, or with `rng` a draw."""
    for index in range(len(steps)):
        clique, axis = steps[index, 0], steps[index, 1]
        parent = packed.variables[packed.starts[clique] + axis]
        table = with_nested(packed, nested, clique, work[_MERGED])
        before, after = _sides(packed, clique, axis, beliefs, work)
        for row in range(len(states)):
            rest = choose(table, before, after, packed.sizes[parent], states[row, parent], rng)
            for slot in range(packed.starts[clique + 1] - 1, packed.starts[clique] - 1, -1):
                variable = packed.variables[slot]
                if variable != parent:
                    rest, states[row, variable] = divmod(rest, packed.sizes[variable])


@jit
def less_totals(beliefs: np.ndarray, places: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each state's belief less its variable's total."""
    below = np.empty_like(beliefs)
    for variable in range(len(totals)):
        source, target = beliefs[places[variable] : places[variable + 1]], below[places[variable] :]
        for state in range(len(source)):
            target[state] = source[state] - totals[variable]
    return below
