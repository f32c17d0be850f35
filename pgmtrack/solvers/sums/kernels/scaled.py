"""The two passes of `ScaledForest`. Each variable's odds, and each message, take a whole number of vectors."""

import numpy as np

from pgmtrack.graph.kernels.max_plus import largest
from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.graph.kernels.sum_product import UNDERFLOW, exponentiate, odds_pull, odds_push
from pgmtrack.jit.compiling import fast_jit, inner_jit
from pgmtrack.jit.simd import any_greater, broadcast, lane_sum, lanes, load, load_first, splat, store, store_first

_SMALL = 1e-50  # a running product is moved into its logarithm below this, and above its inverse

Padded = tuple[np.ndarray, np.ndarray]  # vectors, and where each begins


@inner_jit
def _ends(packed: Packed, table: int, axis: int) -> tuple[int, int]:
    """The parent and the child."""
    return packed.variables[packed.starts[table] + axis], packed.variables[packed.starts[table] + 1 - axis]


@fast_jit
def lay_out(packed: Packed, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each variable's odds begin, and each table's message. Both end with the room that all take."""
    width, sizes = lanes(packed.values), packed.sizes
    places, slots = np.empty(len(sizes) + 1, np.int64), np.empty(len(packed.offsets) + 1, np.int64)
    places[0] = room = 0
    for variable in range(len(sizes)):
        places[variable + 1] = places[variable] + (sizes[variable] + width - 1 & -width)
    for step in range(len(steps)):
        slots[steps[step, 0]] = room
        room += sizes[_ends(packed, steps[step, 0], steps[step, 1])[0]] + width - 1 & -width
    slots[-1] = room
    return places, slots


@inner_jit
def _total(odds: np.ndarray, places: np.ndarray, variable: int) -> float:
    total = splat(0.0)
    for i in range(places[variable], places[variable + 1], lanes(odds)):
        total = total + load(odds, i)
    return lane_sum(total)


@fast_jit
def ascend(
    packed: Packed,
    steps: np.ndarray,
    roots: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray],
    scores: np.ndarray,
    beliefs: Padded,
    messages: Padded,
) -> float:
    """Fill the beliefs and messages from the unary `scores`, and return log Z; or -inf, if a message underflows."""
    (weights, shifts), (odds, places), (sent, slots), sizes = tables, beliefs, messages, packed.sizes
    logs, product, one, floor = 0.0, 1.0, splat(1.0), splat(UNDERFLOW)
    for variable in range(len(sizes)):
        top = largest(scores[packed.places[variable] : packed.places[variable + 1]])
        if top == -np.inf:
            return top
        exponentiate(scores, packed.places[variable], sizes[variable], top, odds, places[variable])
        logs += top
    for step in range(len(steps) - 1, -1, -1):
        table, axis = steps[step, 0], steps[step, 1]
        parent, child = _ends(packed, table, axis)
        at, states = slots[table], sizes[parent]
        if axis:
            odds_push(weights, packed.offsets[table], sizes[child], states, odds, places[child], sent, at)
        else:
            odds_pull(weights, packed.offsets[table], states, sizes[child], odds, places[child], sent, at)
        total = _total(odds, places, child)
        least, scale, to = one, splat(1 / total), places[parent]
        for i in range(0, states, lanes(odds)):
            message = load_first(sent, at + i, states - i, one)
            least = min(least, message)
            store(odds, to + i, load(odds, to + i) * message * scale)
        if any_greater(floor, least):
            return -np.inf
        logs, product = logs + shifts[table], product * total
        if not _SMALL < product < 1 / _SMALL:
            logs, product = logs + np.log(product), 1.0
    for root in roots:
        total = _total(odds, places, root)
        logs += np.log(total) if total >= UNDERFLOW else -np.inf
    return logs + np.log(product)


@fast_jit
def descend(
    packed: Packed,
    steps: np.ndarray,
    roots: np.ndarray,
    weights: np.ndarray,
    beliefs: Padded,
    messages: Padded,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write every state's probability, and turn each message into its parent's probabilities divided by it."""
    (odds, places), (sent, slots), sizes = beliefs, messages, packed.sizes
    width, zero, one = lanes(odds), splat(0.0), splat(1.0)
    for root in roots:
        scale = 1 / _total(odds, places, root)
        for state in range(sizes[root]):
            out[packed.places[root] + state] = scale * odds[places[root] + state]
    for step in range(len(steps)):
        table, axis = steps[step, 0], steps[step, 1]
        parent, child = _ends(packed, table, axis)
        at, states, given = slots[table], sizes[child], sizes[parent]
        for i in range(0, given, width):
            above = load_first(out, packed.places[parent] + i, given - i, zero)
            store(sent, at + i, above / load_first(sent, at + i, given - i, one))
        if axis:
            odds_pull(weights, packed.offsets[table], states, given, sent, at, work, 0)
        else:
            odds_push(weights, packed.offsets[table], given, states, sent, at, work, 0)
        to, own, whole = packed.places[child], places[child], states & -width
        for i in range(0, whole, width):
            store(out, to + i, load(odds, own + i) * load(work, i))
        if whole < states:
            store_first(out, to + whole, states - whole, load(odds, own + whole) * load(work, whole))


@fast_jit
def pool_run(
    packed: Packed, steps: np.ndarray, scopes: np.ndarray, beliefs: Padded, messages: Padded, out: np.ndarray
) -> int:
    """If the scopes are those of consecutive tables that share their values, as over time, return the first; else -1.

    Adds the outer products of what comes in at their two ends to `out`, whose rows are padded.
    """
    starts, (odds, places), (ratios, slots) = packed.starts, beliefs, messages
    first, found = 0, 0
    while first + len(scopes) < len(starts) and not _spans(packed, first, scopes[0, 0], scopes[0, 1]):
        first += 1
    for step in range(len(steps) if first + len(scopes) < len(starts) else 0):
        table, axis = steps[step, 0], steps[step, 1]
        if not first <= table < first + len(scopes):
            continue
        found += 1
        a, b = scopes[table - first, 0], scopes[table - first, 1]
        if not _spans(packed, table, a, b) or packed.offsets[table] != packed.offsets[first]:
            return -1
        if axis:
            _add_outer(odds, places[a], ratios, slots[table], out)
        else:
            _add_outer(ratios, slots[table], odds, places[b], out)
    return first if found == len(scopes) else -1


@inner_jit
def _spans(packed: Packed, table: int, a: int, b: int) -> bool:
    return packed.starts[table + 1] - packed.starts[table] == 2 and _ends(packed, table, 0) == (a, b)


@inner_jit
def _add_outer(left: np.ndarray, left_at: int, right: np.ndarray, right_at: int, out: np.ndarray) -> None:
    rows, columns = out.shape
    for j in range(0, columns, lanes(out)):
        part = load(right, right_at + j)
        for i in range(rows):
            store(out, i * columns + j, load(out, i * columns + j) + broadcast(left, left_at + i) * part)
