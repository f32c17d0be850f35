"""The best choice of a state for each variable, under nested limits on how many may take each key.

This is a minimum-cost flow, found by successive shortest paths (Ahuja, Magnanti and Orlin 1993, section 9.7). Each
variable sends one unit to the key of its state, and each key passes its units up a tree to the root. Only keys are
nodes: a step from one to another moves a variable between them. With one unit a key it is the Hungarian method, and a
search ends at the first free key, so sparse problems take about linear time.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import jit


class Limits(NamedTuple):
    """A tree of keys, each after its children. The root is the number of keys, and has no limit."""

    parents: np.ndarray
    least: np.ndarray  # the fewest units that may pass through each key
    most: np.ndarray
    firsts: np.ndarray  # a key that has n units scores `gains[firsts[key] + n]` more for the next
    gains: np.ndarray  # falling, for each key


@jit
def transport(
    starts: np.ndarray, scores: np.ndarray, keys: np.ndarray, limits: Limits
) -> tuple[np.ndarray, np.ndarray]:
    """Each variable's state among all states, or some -1 if nothing is feasible; and each key's premium.

    `keys` has a key, or the root, for each state. With its key's premium added, each chosen state is its variable's
    best, and an assignment through another state falls short of the optimum by at least their difference.
    """
    parents, least, most, firsts, gains = limits
    count, root = len(starts) - 1, len(parents)
    chosen, following, preceding = np.full(count, -1), np.full(count, -1), np.full(count, -1)
    holders = np.full(root + 1, -1)  # the first of a linked list of the variables at each key
    children, siblings = np.full(root + 1, -1), np.full(root + 1, -1)
    premiums, loads, wanted = np.zeros(root + 1), least.copy(), np.full(root + 1, 0)
    wanted[root] = count
    for key in range(root - 1, -1, -1):  # each key starts by borrowing its least load from its parent
        wanted[key] += least[key]
        wanted[parents[key]] -= least[key]
        premiums[key] = premiums[parents[key]] + (gains[firsts[key] + least[key]] if least[key] < most[key] else 0.0)
        siblings[key], children[parents[key]] = children[parents[key]], key

    open_at, reached_at = np.full(root + 1, np.inf), np.zeros(root + 1)  # the first is -inf once a key is settled
    came_from, movers, moved_to = np.full(root + 1, -1), np.full(root + 1, -1), np.full(root + 1, -1)
    touched, heap = np.full(root + 1, -1), [(0.0, 0)]
    seen, end, limit = 0, -1, np.inf

    def note(key: int, distance: float, origin: int, variable: int, state: int) -> None:
        nonlocal seen, end, limit
        if open_at[key] == np.inf:
            touched[seen] = key
            seen += 1
        open_at[key] = reached_at[key] = distance
        came_from[key], movers[key], moved_to[key] = origin, variable, state
        if wanted[key] > 0:
            end, limit = key, distance

    def reach(key: int, distance: float, origin: int, variable: int, state: int) -> None:
        """Go to a key and on up the tree, since an early end spares most of the heap's work."""
        while distance < limit and distance < open_at[key]:
            note(key, distance, origin, variable, state)
            if distance < limit:
                heappush(heap, (distance, key))
            if key == root or loads[key] == most[key]:
                break
            distance += max(premiums[key] - premiums[parents[key]] - gains[firsts[key] + loads[key]], 0.0)
            key, origin, variable = parents[key], key, -1

    def move(variable: int, base: float, origin: int) -> None:
        for state in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
            key = np.uint64(keys[state])
            distance = base - scores[state] - premiums[key]
            if (distance < limit) & (distance < open_at[key]):
                reach(keys[state], distance, origin, variable, int(np.int64(state)))

    source = 0  # the variables, and then the keys that lent more than they have had back
    while source < count + root + 1:
        if source >= count and wanted[source - count] >= 0:
            source += 1
            continue
        heap.clear()
        seen, end, limit = 0, -1, np.inf
        if source < count:
            move(source, 0.0, -1)
        else:
            reach(source - count, 0.0, -1, -1, -1)
        while heap and heap[0][0] < limit:
            distance, key = heappop(heap)
            if distance > open_at[key]:
                continue
            open_at[key] = -np.inf
            variable, child = holders[key], children[key]
            while variable >= 0:
                move(variable, distance + scores[chosen[variable]] + premiums[key], key)
                variable = following[variable]
            while child >= 0:
                if loads[child] > least[child]:
                    back = gains[firsts[child] + loads[child] - 1] + premiums[key] - premiums[child]
                    reach(child, distance + max(back, 0.0), key, -1, -1)
                child = siblings[child]
        if end < 0:
            chosen[:] = -1
            break
        for index in range(seen):
            premiums[touched[index]] += min(reached_at[touched[index]] - limit, 0.0)
            open_at[touched[index]] = np.inf

        wanted[end] -= 1
        key = end
        while key >= 0:
            origin, variable = came_from[key], movers[key]
            if variable >= 0:
                if preceding[variable] >= 0:
                    following[preceding[variable]] = following[variable]
                elif origin >= 0:
                    holders[origin] = following[variable]
                if following[variable] >= 0:
                    preceding[following[variable]] = preceding[variable]
                if holders[key] >= 0:
                    preceding[holders[key]] = variable
                preceding[variable], following[variable], holders[key] = -1, holders[key], variable
                chosen[variable] = moved_to[key]
            elif origin < 0:
                wanted[key] += 1
            elif origin < key:
                loads[origin] += 1
            else:
                loads[key] -= 1
            key = origin
        source += source < count
    return chosen, premiums
