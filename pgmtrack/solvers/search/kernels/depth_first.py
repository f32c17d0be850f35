"""Depth-first branch and bound on a cost function network, with soft arc consistency at every node.

It branches only on variables of tables that the favourite states don't satisfy, so what the bound has settled is never
searched. Among those goes first the one that failed last (Lecoutre et al. 2009), and otherwise the one with the fewest
states for the dead ends that its tables have caused (Boussemart et al. 2004).
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import inner_jit, jit
from pgmtrack.solvers.search.kernels.consistency import announce, propagate
from pgmtrack.solvers.search.kernels.network import FREE_VARIABLES, LIVE_TABLES, LOWER, Network, put, undo

PAUSED, FOUND, EXHAUSTED = range(3)
DECISION = np.dtype([("variable", np.int64), ("state", np.int64), ("height", np.int64), ("lower", np.float64)])


class Tree(NamedTuple):
    decisions: np.ndarray  # DECISION, from the root down
    live_tables: np.ndarray  # those that may matter come first
    free_variables: np.ndarray  # those that may have several states left come first
    weights: np.ndarray  # (variables,): room for the sum of each one's tables'
    disputed: np.ndarray  # (variables,): room for whether it is in a table that the favourites don't satisfy
    guide: np.ndarray  # (variables,): the states to try first, or -1
    found: np.ndarray  # (variables,): the last assignment
    values: np.ndarray  # the graph's


@inner_jit
def _restrict(network: Network, index: int, state: int, only: bool) -> bool:
    """Rule out one state of a variable, or all the others. False, if nothing is left under the upper bound."""
    variable, store, least = network.variables[index], network.store, np.inf
    for other in range(variable.size):
        if (other == state) == only:
            least = min(least, store[variable.place + other])
    if store[LOWER] + least >= network.status[0].upper:
        return False
    for other in range(variable.size):
        cost = store[variable.place + other]
        if cost < np.inf:
            put(network, variable.place + other, cost - least if (other == state) == only else np.inf)
    put(network, variable.left, 1 if only else store[variable.left] - 1)
    put(network, LOWER, store[LOWER] + least)
    announce(network, index)
    return True


@inner_jit
def _prune(network: Network, tree: Tree) -> bool:
    """Rule out the states that cost too much, and say if there were any. Each favourite is left at no cost."""
    status, store, free = network.status[0], network.store, tree.free_variables
    count, room, pruned = int(store[FREE_VARIABLES]), status.upper - store[LOWER], False
    for at in range(count - 1, -1, -1):
        variable = network.variables[free[at]]
        favourite = int(store[variable.favourite])
        for state in range(variable.size):
            cost = store[variable.place + state]
            if room <= cost < np.inf:
                put(network, variable.place + state, np.inf)
                put(network, variable.left, store[variable.left] - 1)
                announce(network, free[at])
                pruned = True
            elif cost + status.noise < store[variable.place + favourite]:
                favourite = state
        status.steps += 4 + variable.size
        if favourite != store[variable.favourite]:
            put(network, variable.favourite, favourite)
        if store[variable.left] == 1:
            count -= 1
            free[at], free[count] = free[count], free[at]
    put(network, FREE_VARIABLES, count)
    return pruned


@inner_jit
def _choose(network: Network, tree: Tree) -> int:
    """The variable to branch on, or -1 if the favourites together cost no more than the lower bound."""
    status, store, live = network.status[0], network.store, tree.live_tables
    free, count = tree.free_variables[: int(store[FREE_VARIABLES])], int(store[LIVE_TABLES])
    for index in free:
        tree.weights[index], tree.disputed[index] = 0.0, False
    status.steps += 12 * count
    for at in range(count - 1, -1, -1):
        table = network.tables[live[at]]
        if not store[table.count]:
            count -= 1
            live[at], live[count] = live[count], live[at]
            continue
        cell, cost, slots = table.offset, table.top, network.slots[table.first : table.first + table.arity]
        for slot in slots:
            state = int(store[network.variables[slot.variable].favourite])
            cell, cost = cell + state * slot.stride, cost - store[table.place + slot.entry + state]
            tree.weights[slot.variable] += table.weight
        if cost - tree.values[cell] > status.noise:
            for slot in slots:
                tree.disputed[slot.variable] = True
    put(network, LIVE_TABLES, count)
    chosen, urgency = -1, 0.0
    for index in free:
        if tree.disputed[index] and tree.weights[index] > urgency * store[network.variables[index].left]:
            chosen, urgency = index, tree.weights[index] / store[network.variables[index].left]
    if chosen >= 0 and status.culprit >= 0 and store[network.variables[status.culprit].left] > 1:
        return status.culprit
    return chosen


@jit
def explore(network: Network, tree: Tree, steps: int) -> int:
    """Go on from the present node for about so many steps, or until an assignment is `found` under the upper bound.

    It also pauses when the trail has too little room for another node. With no steps, it only propagates.
    """
    status, store = network.status[0], network.store
    last, feasible = status.steps + steps, True
    while not feasible or status.height + 2 * len(store) <= len(network.trail):
        status.noise = 1e-12 + 4e-15 * store[LOWER]
        feasible = feasible and propagate(network) and store[LOWER] < status.upper
        if feasible and _prune(network, tree):
            continue
        if feasible:
            if status.steps >= last:
                break
            index = _choose(network, tree)
            if index < 0:
                for index in range(len(tree.found)):
                    tree.found[index] = store[network.variables[index].favourite]
                return FOUND
            variable, decision, state = network.variables[index], tree.decisions[status.depth], tree.guide[index]
            if state < 0 or store[variable.place + state] == np.inf:
                state = int(store[variable.favourite])
            decision.variable, decision.state, decision.height = index, state, status.height
            decision.lower = store[LOWER]
            status.depth, status.node = status.depth + 1, status.node + 1
            status.culprit = -1 if index == status.culprit else status.culprit
            feasible = _restrict(network, index, state, True)
        while not feasible:
            if not status.depth:
                return EXHAUSTED
            status.depth, status.failures = status.depth - 1, status.failures + 1
            decision = tree.decisions[status.depth]
            status.culprit = decision.variable if status.culprit < 0 else status.culprit
            undo(network, decision.height)
            feasible = _restrict(network, decision.variable, decision.state, False)
    return PAUSED
