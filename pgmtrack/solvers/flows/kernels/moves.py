"""The loops of the expansion solver: passes that bound a lattice's score, and the cut that makes one move."""

from typing import NamedTuple

import numpy as np

from pgmtrack.graph.kernels.differences import GENERAL, spread
from pgmtrack.jit.compiling import fast_jit, jit
from pgmtrack.jit.simd import broadcast, greatest, lanes, load, load_first, splat, store, vectors
from pgmtrack.solvers.flows.kernels.max_flow import CHOSEN, Network, augment, plant


class Lattice(NamedTuple):
    """A pairwise graph whose variables have equally many states. Each edge has a slot at both its ends."""

    unary: np.ndarray  # (variables, states), finite
    firsts: np.ndarray  # (variables + 1,): where each variable's slots begin
    others: np.ndarray  # (slots,): the variable at the other end
    edges: np.ndarray  # (slots,)
    uses: np.ndarray  # (slots,): the table, whose first axis is the slot's own variable
    scales: np.ndarray  # (edges,), not negative
    tables: np.ndarray  # (tables, states, states), finite
    widths: np.ndarray  # (tables,), as `widths_of` gives them


@jit
def slots_of(count: int, scopes: np.ndarray, uses: np.ndarray, transposes: np.ndarray) -> tuple[np.ndarray, ...]:
    """A lattice's `firsts`, `others`, `edges` and `uses`, from its edges. `transposes` has each table's."""
    firsts = np.full(count + 2, 0)
    for edge in range(len(scopes)):
        firsts[scopes[edge, 0] + 2] += 1
        firsts[scopes[edge, 1] + 2] += 1
    for variable in range(count):
        firsts[variable + 2] += firsts[variable + 1]
    others, edges = np.empty(2 * len(scopes), np.uint32), np.empty(2 * len(scopes), np.uint32)
    own = np.empty(2 * len(scopes), np.uint32)
    for edge in range(len(scopes)):
        for end in range(2):
            slot = firsts[scopes[edge, end] + 1]
            others[slot], edges[slot] = scopes[edge, 1 - end], edge
            own[slot] = transposes[uses[edge]] if end else uses[edge]
            firsts[scopes[edge, end] + 1] += 1
    return firsts[:-1], others, edges, own


@jit
def no_messages(lattice: Lattice) -> np.ndarray:
    """Zeros, (edges, states), with the states rounded up to whole vectors."""
    edges, each = len(lattice.scales), -(-lattice.unary.shape[1] // lanes(lattice.scales))
    messages = vectors(edges * each, lattice.scales)
    messages[:] = 0
    return messages.reshape(edges, each * lanes(lattice.scales))


@fast_jit
def sweep(lattice: Lattice, messages: np.ndarray, forward: bool, shortfalls: np.ndarray) -> float:
    """One pass of tree-reweighted messages (Kolmogorov 2006). Returns a bound.

    An edge's message is to the end that is visited next. If `shortfalls` has room, it gets how far each state's belief
    is below its variable's best.
    """
    unary, firsts, others, edges, uses, scales, tables, widths = lattice
    (count, size), stride, width, nothing = unary.shape, messages.shape[1], lanes(scales), splat(-np.inf)
    scores, sent, rows = unary.reshape(-1), messages.reshape(-1), tables.reshape(-1)
    belief, given, bound = vectors(stride // width, scales), np.full(2 * size + stride, -np.inf), 0.0
    for position in range(count):
        variable = position if forward else count - 1 - position
        first, stop = np.uint64(firsts[np.uint64(variable)]), np.uint64(firsts[np.uint64(variable + 1)])
        tops, ahead = nothing, 0
        for state in range(0, size, width):
            total = load_first(scores, variable * size + state, size - state, nothing)
            for slot in range(first, stop):
                total = total + load(sent, np.int64(edges[slot]) * stride + state)
            store(belief, state, total)
            tops = max(tops, total)
        top = greatest(tops)
        bound += top
        for state in range(size if len(shortfalls) else 0):
            shortfalls[variable, state] = top - belief[state]
        for slot in range(first, stop):
            ahead += (others[slot] > variable) == forward
        share = 1 / max(ahead, int(np.int64(stop - first)) - ahead)
        for slot in range(first, stop):
            if (others[slot] > variable) != forward:
                continue
            at, scale, use, peaks = np.int64(edges[slot]) * stride, scales[edges[slot]], uses[slot], nothing
            for state in range(0, size, width):
                own = share * (load(belief, state) - splat(top)) - load(sent, at + state)
                store(given, size + state, own)
                peaks = max(peaks, own)
            peak, row = greatest(peaks), np.int64(use) * size * size
            if widths[use] != GENERAL:
                spread(rows, row, size, scale, widths[use], given, peak, sent, at)
                bound += peak + scale * rows[np.uint64(row)]
                continue
            for b in range(0, size, width):
                best = nothing
                for a in range(size):
                    entries = load_first(rows, row + a * size + b, size - b, splat(0.0))
                    best = max(best, broadcast(given, size + a) + scale * entries)
                store(sent, at + b, best - splat(peak))
            bound += peak
    return bound


@fast_jit
def decode(lattice: Lattice, messages: np.ndarray) -> np.ndarray:
    """After a backward pass: each variable's best state, given the states before it and the messages from after it."""
    unary, firsts, others, edges, uses, scales, tables, _ = lattice
    states, size = np.empty(len(unary), np.int64), np.uint64(unary.shape[1])
    belief = np.empty(size)
    for variable in range(len(unary)):
        for state in range(size):
            belief[state] = unary[variable, state]
        for slot in range(firsts[variable], firsts[variable + 1]):
            if others[slot] > variable:
                for state in range(size):
                    belief[state] += messages[edges[slot], state]
            else:
                for state in range(size):
                    belief[state] += scales[edges[slot]] * tables[uses[slot], state, states[others[slot]]]
        best = 0
        for state in range(1, unary.shape[1]):
            best = state if belief[state] > belief[best] else best
        states[variable] = best
    return states


@jit
def expand(lattice: Lattice, states: np.ndarray, label: int, movers: np.ndarray, nodes: np.ndarray) -> int:
    """Give the `label` to the best subset of the `movers`, which do not have it. Returns the cut's visits.

    `nodes` is scratch for each variable, and all -1. If two movers repel, the cut underrates one's moving alone, so a
    move never lowers the score (Rother et al. 2005).
    """
    unary, firsts, others, edges, uses, scales, tables, _ = lattice
    slots = 0
    for node, variable in enumerate(movers):
        nodes[variable] = node
        slots += firsts[variable + 1] - firsts[variable]
    excess, tails, capacities, arc = np.full(len(movers), 0.0), np.empty(slots, np.int32), np.empty(slots), 0
    for node, variable in enumerate(movers):
        own = states[variable]
        excess[node] += unary[variable, label] - unary[variable, own]
        for slot in range(firsts[variable], firsts[variable + 1]):
            other, use, scale = others[slot], uses[slot], scales[edges[slot]]
            stay, alone = scale * tables[use, own, states[other]], scale * tables[use, label, states[other]]
            if nodes[other] < 0:
                excess[node] += alone - stay
            elif other > variable:
                both, opposite = scale * tables[use, label, label], scale * tables[use, own, label]
                coupling = ((both - alone) + (stay - opposite)) / 2
                excess[node] += alone - stay + coupling
                excess[nodes[other]] += opposite - stay + coupling
                if coupling > 0:
                    tails[arc], tails[arc + 1], capacities[arc], capacities[arc + 1] = (
                        node,
                        nodes[other],
                        coupling,
                        coupling,
                    )
                    arc += 2
    network = Network(excess, tails[:arc], capacities[:arc])
    trees = plant(network)
    visits = augment(network, trees, np.int64(2**62))
    for node, variable in enumerate(movers):
        states[variable], nodes[variable] = label if trees.sides[node] == CHOSEN else states[variable], -1
    return visits + len(movers)
