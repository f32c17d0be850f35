"""Messages along runs of packed tables, for max and for sum.

`beliefs` holds one score per state. Every message is shifted to a maximum of zero, so float32 stays accurate along any
chain. An argument that is None takes its branch out of the compiled code: a MAP compiles nothing that sums or samples.
"""

import numpy as np

from pgmtrack.graph.kernels.max_plus import choose, largest, max_message
from pgmtrack.graph.kernels.packed import Packed, with_nested
from pgmtrack.graph.kernels.sum_product import log_sum_message, odds_message
from pgmtrack.jit.compiling import fast_jit, inner_jit, jit

WORK_ROWS = 5  # the rows of `work`, each as long as the largest table:
_MERGED, _BEFORE, _AFTER, _PARTIAL, _OUT = range(WORK_ROWS)

Kept = tuple[np.ndarray, np.ndarray]  # the last message through each slot, and where each slot's begins
Odds = tuple[np.ndarray, np.ndarray, np.ndarray]  # as from `table_odds`, and the work space of `odds_message`
Blend = tuple[np.ndarray, float]  # how much each factor's messages count, and the share of the old one in a new one


@inner_jit
def _joint(packed: Packed, first: int, stop: int, beliefs: np.ndarray, kept: Kept | None, out: np.ndarray) -> int:
    """Write the outer sum of the beliefs at some slots, less the messages that came through them; return its size."""
    out[0], size = 0, 1
    for slot in range(first, stop):
        states, place = (
            np.uint64(packed.sizes[packed.variables[slot]]),
            np.uint64(packed.places[packed.variables[slot]]),
        )
        for cell in range(size - 1, -1, -1):  # backwards, so that no cell is overwritten before it is read
            base, row = out[cell], np.uint64(cell) * states
            if kept is None:
                for state in range(states):
                    out[row + state] = base + beliefs[place + state]
            else:
                messages, at = kept[0], np.uint64(kept[1][slot])
                for state in range(states):
                    out[row + state] = base + _less(beliefs[place + state], messages[at + state])
        size *= int(np.int64(states))
    return size


@fast_jit
def _less(belief: float, sent: float) -> float:
    """A state that the factor forbade stays forbidden, with no -inf taken from -inf."""
    return belief - sent if sent > -np.inf else sent


@fast_jit
def without(belief: np.ndarray, sent: np.ndarray) -> np.ndarray:
    """A belief less a message that was added to it."""
    rest = np.empty_like(belief)
    for state in range(len(rest)):
        rest[state] = _less(belief[state], sent[state])
    return rest


@fast_jit
def _sides(
    packed: Packed, clique: int, axis: int, beliefs: np.ndarray, kept: Kept | None, work: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The joint beliefs of the clique's variables before `axis`, and of those after it."""
    first, before, after = packed.starts[clique], work[_BEFORE], work[_AFTER]
    return (
        before[: _joint(packed, first, first + axis, beliefs, kept, before)],
        after[: _joint(packed, first + axis + 1, packed.starts[clique + 1], beliefs, kept, after)],
    )


@fast_jit
def deliver(
    message: np.ndarray, beliefs: np.ndarray, place: int, factor: int, slot: int, kept: Kept | None, blend: Blend | None
) -> float:
    """Add a message to the beliefs from `place` on, and return its shift. With `blend` it replaces the slot's last."""
    return _deliver(message, beliefs, place, factor, slot, kept, blend)


@inner_jit
def _deliver(
    message: np.ndarray, beliefs: np.ndarray, place: int, factor: int, slot: int, kept: Kept | None, blend: Blend | None
) -> float:
    top, belief = largest(message), beliefs[place:]
    shift = top if top > -np.inf else message.dtype.type(0)
    if kept is None:
        for state in range(len(message)):
            belief[state] += message[state] - shift
        return top
    last = kept[0][kept[1][slot] :]
    if blend is None:
        for state in range(len(message)):
            last[state] = message[state] - shift
            belief[state] += last[state]
        return top
    weight, share = blend[0][factor], 1 - blend[1]
    for state in range(len(message)):
        change = share * _less(message[state] - shift, last[state])
        last[state] += change
        belief[state] += weight * change
    return top


@inner_jit
def _send_in_odds(
    packed: Packed,
    clique: int,
    axis: int,
    beliefs: np.ndarray,
    work: np.ndarray,
    odds: Odds,
    kept: Kept | None,
    blend: Blend | None,
) -> float:
    """One message of `send`, and its shift; or -inf, with nothing sent, if the odds underflow."""
    slot, before, after = packed.starts[clique] + axis, work[_BEFORE], work[_AFTER]
    before = before[: _joint(packed, packed.starts[clique], slot, beliefs, kept, before)]
    after = after[: _joint(packed, slot + 1, packed.starts[clique + 1], beliefs, kept, after)]
    out = work[_OUT][: packed.sizes[packed.variables[slot]]]
    if not odds_message(odds[0], packed.offsets[clique], odds[1][clique], before, after, odds[2], out):
        return -np.inf
    return _deliver(out, beliefs, packed.places[packed.variables[slot]], clique, slot, kept, blend)


@fast_jit
def send(
    packed: Packed,
    nested: np.ndarray,
    sends: np.ndarray,
    beliefs: np.ndarray,
    work: np.ndarray,
    odds: Odds | None,
    kept: Kept | None,
    blend: Blend | None,
) -> float:
    """Add the message of each (clique, axis) in turn to the beliefs at that axis, and return the sum of the shifts.

    It sums if it has the tables' `odds`. If messages are `kept`, a factor's earlier ones are taken out of the beliefs
    that it reads, as the way down needs.
    """
    total = 0.0
    for index in range(len(sends)):
        clique, axis = sends[index, 0], sends[index, 1]
        if odds is not None:
            shift = -np.inf
            if nested[clique] < 0:
                shift = _send_in_odds(packed, clique, axis, beliefs, work, odds, kept, blend)
            if shift > -np.inf:
                total += shift
                continue
        slot = packed.starts[clique] + axis
        variable = packed.variables[slot]
        table, out = with_nested(packed, nested, clique, work[_MERGED]), work[_OUT][: packed.sizes[variable]]
        before, after = _sides(packed, clique, axis, beliefs, kept, work)
        if odds is None:
            max_message(table, before, after, work[_PARTIAL], out)
        else:
            log_sum_message(table, before, after, work[_PARTIAL], out)
        total += _deliver(out, beliefs, packed.places[variable], clique, slot, kept, blend)
    return total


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
        before, after = _sides(packed, clique, axis, beliefs, None, work)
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
