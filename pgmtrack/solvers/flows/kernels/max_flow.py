"""A minimum cut, by two search trees that are repaired after each path and never rebuilt (Boykov and Kolmogorov 2004).

The network scores a choice of nodes: each chosen node earns its `excess`, and each arc from a chosen node to another
costs its capacity. Pushing flow changes no choice's score. Once no more can be pushed, the tree that grows from the
positive nodes is the best choice. Time is about linear on the lattices of vision, though no polynomial bounds it.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.jit.compiling import inner_jit, jit

CHOSEN, FREE, REJECTED = 1, 0, -1  # a node's side
_NONE, _ROOT, _ORPHAN = -1, -2, -3  # in place of an arc or a node
_FRONT, _BACK, _TIME = range(3)  # the entries of `Trees.counters`


class Network(NamedTuple):
    """Arc 2e runs from `tails[2e]` to `tails[2e + 1]`, and arc 2e + 1 runs back."""

    excess: np.ndarray  # (nodes,), float64
    tails: np.ndarray  # (arcs,), int32
    capacities: np.ndarray  # (arcs,), float64


class Trees(NamedTuple):
    """The state of the search. All but `sides` are int32."""

    sides: np.ndarray  # (nodes,), int8
    first: np.ndarray  # (nodes,): the start of a linked list of the arcs that leave a node
    following: np.ndarray  # (arcs,)
    parents: np.ndarray  # (nodes,): the arc from a node to its parent
    checked: np.ndarray  # (nodes,): when its depth was last known
    depths: np.ndarray
    queued: np.ndarray  # (nodes,): the next node that may grow; the last one's is itself
    counters: np.ndarray


@inner_jit
def _activate(queued: np.ndarray, counters: np.ndarray, node: int) -> None:
    if queued[node] == _NONE:
        if counters[_FRONT] == _NONE:
            counters[_FRONT] = node
        else:
            queued[counters[_BACK]] = node
        queued[node] = counters[_BACK] = node


@partial(jit, fastmath={"nnan", "nsz"})  # for `min` and `max` without branches
def plant(network: Network) -> Trees:
    """Push what single arcs can carry, and make a root of each node that has an excess left."""
    excess, tails, capacities = network
    count = len(excess)
    first, following = np.full(count, _NONE, np.int32), np.empty(len(tails), np.int32)
    for edge in range(len(tails) // 2):
        arc, back = np.uint64(2 * edge), np.uint64(2 * edge + 1)
        a, b = np.uint32(tails[arc]), np.uint32(tails[back])
        following[arc], following[back], first[a], first[b] = first[a], first[b], arc, back
        at_a, at_b = excess[a], excess[b]
        flow = max(min(at_a, -at_b, capacities[arc]), 0.0) - max(min(at_b, -at_a, capacities[back]), 0.0)
        excess[a], excess[b] = at_a - flow, at_b + flow
        capacities[arc] -= flow
        capacities[back] += flow
    sides, parents = np.empty(count, np.int8), np.empty(count, np.int32)
    for node in range(count):
        sides[node], parents[node] = int(excess[node] > 0) - int(excess[node] < 0), _ROOT
    queued, counters = np.full(count, _NONE, np.int32), np.full(3, _NONE, np.int32)
    borders = np.full(count, 0, np.int8)
    for edge in range(len(tails) // 2):
        arc, back = np.uint64(2 * edge), np.uint64(2 * edge + 1)
        a, b = np.uint32(tails[arc]), np.uint32(tails[back])
        is_open = ((sides[a] > sides[b]) & (capacities[arc] > 0)) | ((sides[b] > sides[a]) & (capacities[back] > 0))
        borders[a] |= is_open
        borders[b] |= is_open
    for node in range(count):
        if borders[node] & (sides[node] != FREE):
            _activate(queued, counters, node)
    checked, depths = np.full(count, _NONE, np.int32), np.full(count, 1, np.int32)
    return Trees(sides, first, following, parents, checked, depths, queued, counters)


def is_done(trees: Trees) -> bool:
    return bool(trees.counters[_FRONT] == _NONE)


@jit
def augment(network: Network, trees: Trees, allowed: int | np.int64) -> int:
    """Push flow until none can be, or about `allowed` nodes and arcs have been visited. Returns how many were."""
    excess, tails, capacities = network
    sides, first, following, parents, checked, depths, queued, counters = trees
    orphans, visits = np.empty(len(excess) + 1, np.int32), 0  # a ring

    def head(arc: int) -> Any:
        return np.uint32(tails[np.uint32(arc ^ 1)])

    def carrier(arc: int, side: int) -> Any:
        """Of an arc from a parent to its child and the reverse, the one that flow takes in this tree."""
        return np.uint32(arc ^ (side == REJECTED))

    while counters[_FRONT] != _NONE and visits < allowed:
        node = np.uint32(counters[_FRONT])
        side, arc, bridge = sides[node], first[node], _NONE
        visits += 1
        while side != FREE and arc != _NONE:
            if capacities[carrier(arc, side)] > 0:
                other = head(arc)
                if sides[other] == -side:
                    bridge = carrier(arc, side)
                    break
                if sides[other] == FREE or (checked[other] <= checked[node] and depths[other] > depths[node]):
                    if sides[other] == FREE:
                        _activate(queued, counters, other)
                    sides[other], parents[other] = side, arc ^ 1
                    checked[other], depths[other] = checked[node], depths[node] + 1
            arc, visits = following[np.uint32(arc)], visits + 1
        if bridge == _NONE:
            counters[_FRONT], queued[node] = _NONE if queued[node] == node else queued[node], _NONE
            continue

        flow, read, written = capacities[bridge], 0, 0
        for side in (CHOSEN, REJECTED):
            node = np.uint32(tails[carrier(bridge, side)])
            while parents[node] != _ROOT:
                flow, node = min(flow, capacities[carrier(parents[node] ^ 1, side)]), head(parents[node])
                visits += 1
            flow = min(flow, side * excess[node])
        capacities[bridge] -= flow
        capacities[bridge ^ 1] += flow
        for side in (CHOSEN, REJECTED):
            node = np.uint32(tails[carrier(bridge, side)])
            while parents[node] != _ROOT:
                used, parent = carrier(parents[node] ^ 1, side), head(parents[node])
                capacities[used] -= flow
                capacities[used ^ 1] += flow
                if capacities[used] == 0:
                    parents[node], orphans[written], written = _ORPHAN, node, written + 1
                node = parent
            excess[node] -= side * flow
            if excess[node] == 0:
                parents[node], orphans[written], written = _ORPHAN, node, written + 1

        counters[_TIME] += 1
        now = counters[_TIME]
        while read != written:
            node, read = np.uint32(orphans[read]), read + 1 if read < len(excess) else 0
            side, arc, best, least = sides[node], first[node], _NONE, len(excess) + 1
            visits += 1
            while arc != _NONE:  # the nearest neighbour that still has a way to a root
                other = head(arc)
                if sides[other] == side and capacities[carrier(arc ^ 1, side)] > 0:
                    above, depth = other, 0
                    while checked[above] != now and parents[above] >= 0:
                        above, depth = head(parents[above]), depth + 1
                    visits += depth
                    if parents[above] == _ROOT:
                        checked[above], depths[above] = now, 1
                    if parents[above] != _ORPHAN:
                        depth += depths[above]
                        if depth < least:
                            best, least = arc, depth
                        while checked[other] != now:
                            checked[other], depths[other] = now, depth
                            other, depth = head(parents[other]), depth - 1
                arc, visits = following[np.uint32(arc)], visits + 1
            if best != _NONE:
                parents[node], checked[node], depths[node] = best, now, least + 1
                continue
            sides[node], arc = FREE, first[node]
            while arc != _NONE:
                other = head(arc)
                if sides[other] == side:
                    if capacities[carrier(arc ^ 1, side)] > 0:
                        _activate(queued, counters, other)
                    if parents[other] >= 0 and head(parents[other]) == node:
                        parents[other], orphans[written] = _ORPHAN, other
                        written = written + 1 if written < len(excess) else 0
                arc, visits = following[np.uint32(arc)], visits + 1
    return visits
