"""Soft arc consistency: costs move between tables and variables, and on into a lower bound, without changing any sum.

This is existential directional arc consistency (de Givry et al. 2005), for tables of any order. Every live entry has a
support: a tuple through it that costs nothing, with the costs of the variables that come later counted in. Each
variable has a favourite state with such a tuple in every table, all other variables counted in. Only the tables around
a change are looked at, and most looks find that the last supports still hold.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from pgmtrack.jit.compiling import inner_jit
from pgmtrack.solvers.search.kernels.network import LOWER, Network, put

_LEAST_GAIN = 1e-4  # of the room under the upper bound: gathering smaller gains again and again would never end
_PATIENCE = 64  # looks per variable at one node, after which only states that are ruled out cause more


@inner_jit
def announce(network: Network, variable: int) -> None:
    """Have a variable's tables looked at. The variable furthest from where the costs flow has its turn first."""
    turn = len(network.variables) - 1 - variable if network.status[0].direction > 0 else variable
    network.changed[turn >> 6] |= 1 << (turn & 63)


@inner_jit
def _suspect(network: Network, index: int) -> None:
    status, variable = network.status[0], network.variables[index]
    if not variable.suspect and variable.spent != status.node:
        variable.suspect, network.suspects[status.suspects] = 1, index
        status.suspects += 1


@inner_jit
def _revise(network: Network, index: int, lead: int, eager: bool) -> bool:
    """Add a table's variables' costs to it, and hand them back: first all that can go to the axis `lead`, and then to
    each axis in order. False, if no tuple is left.
    """
    status, table, store, work = network.status[0], network.tables[index], network.store, network.work
    arity, width, place = table.arity, table.width, table.place
    order, costs, entries = network.order[table.start :], network.costs[table.start :], network.entries[table.rows :]
    least, rest = width, 2 * width  # where they begin in `work`, behind what each entry adds to its tuples
    for entry in range(width):
        work[entry] = store[network.unaries[place + entry]] - store[place + entry]
        work[least + entry] = np.inf
    count, at, room, lowest = int(store[table.count]), 0, status.upper - store[LOWER], np.inf
    status.steps += 40 + 3 * count * arity
    while at < count:
        row = order[at]
        cost = costs[row]
        for axis in range(arity):
            cost += work[entries[row * arity + axis]]
        if cost < room:
            work[rest + at], lowest, at = cost, min(lowest, cost), at + 1
        else:
            count -= 1
            order[at], order[count] = order[count], row
    if not count:
        table.weight += 1
        return False
    if lowest > 0:
        put(network, LOWER, store[LOWER] + lowest)

    combinations, highest = 1, 0.0
    for turn in range(-1, arity):
        axis = lead if turn < 0 else turn if status.direction > 0 else arity - 1 - turn
        if turn >= 0 and axis == lead:
            continue
        for at in range(count):
            row = order[at]
            entry = entries[row * arity + axis]
            if work[rest + at] < work[least + entry]:
                work[least + entry], network.supports[place + entry] = work[rest + at], row
        highest = 0.0
        for at in range(count):
            work[rest + at] -= work[least + entries[order[at] * arity + axis]]
            highest = max(highest, work[rest + at])
        slot = network.slots[table.first + axis]
        variable = network.variables[slot.variable]
        for state in range(variable.size):
            old, moved = store[variable.place + state], work[least + slot.entry + state]
            if old == np.inf:
                continue
            new = moved - lowest if turn < 0 else moved
            if moved == np.inf:
                put(network, variable.left, store[variable.left] - 1)
                announce(network, slot.variable)
            else:
                if moved != old:
                    put(network, place + slot.entry + state, moved - work[slot.entry + state])
                if eager and old <= status.noise < new:
                    announce(network, slot.variable)
            if new != old:
                put(network, variable.place + state, new)
        combinations *= int(store[variable.left])
    count *= count < combinations or highest > 0
    if count != store[table.count]:
        put(network, table.count, count)
    return True


@inner_jit
def _is_free(network: Network, index: int, row: int, start: int, stop: int) -> bool:
    """Whether a tuple is possible and costs nothing, with its states' costs from the axis `start` up to `stop`."""
    table, store = network.tables[index], network.store
    cost = network.costs[table.start + row]
    for axis in range(table.arity):
        place = table.place + network.entries[table.rows + row * table.arity + axis]
        unary = store[network.unaries[place]]
        cost += (unary if start <= axis < stop or unary == np.inf else 0.0) - store[place]
    return abs(cost) <= network.status[0].noise


@inner_jit
def _is_supported(network: Network, index: int) -> bool:
    """Whether every live entry of a table still has its support."""
    status, table, store = network.status[0], network.tables[index], network.store
    status.steps += 10 + table.width * table.arity
    for axis in range(table.arity):
        slot = network.slots[table.first + axis]
        variable = network.variables[slot.variable]
        start = axis + 1 if status.direction > 0 else 0
        stop = table.arity if status.direction > 0 else axis
        for state in range(variable.size):
            if store[variable.place + state] < np.inf:
                row = network.supports[table.place + slot.entry + state]
                if row < 0 or not _is_free(network, index, row, start, stop):
                    return False
    return True


@inner_jit
def _look(network: Network, index: int, eager: bool) -> bool:
    """Restore one table's supports, and note the variables whose favourites have lost theirs."""
    table, store = network.tables[index], network.store
    lead = 0 if network.status[0].direction > 0 else table.arity - 1
    if not (_is_supported(network, index) or _revise(network, index, lead, eager)):
        return False
    free = 0
    for slot in network.slots[table.first : table.first + table.arity]:
        variable = network.variables[slot.variable]
        if store[variable.left] > 1:
            free += 1
            if not variable.suspect:
                row = network.supports[table.place + slot.entry + int(store[variable.favourite])]
                if row < 0 or not _is_free(network, index, row, 0, table.arity):
                    _suspect(network, slot.variable)
    if free < 2 and store[table.count]:
        put(network, table.count, 0)
    return True


@inner_jit
def _is_unopposed(network: Network, index: int, state: int) -> bool:
    """Whether a state costs nothing, and has a tuple in each table that costs nothing with all its states' costs."""
    status, variable, store = network.status[0], network.variables[index], network.store
    if store[variable.place + state] > status.noise:
        return False
    for position in range(variable.first, variable.stop):
        slot = network.slots[network.incident[position]]
        table, entry = network.tables[slot.table], slot.entry + state
        row, count = network.supports[table.place + entry], int(store[table.count])
        status.steps += 8
        if not count or (row >= 0 and _is_free(network, slot.table, row, 0, table.arity)):
            continue
        status.steps += 2 * count
        for row in network.order[table.start : table.start + count]:
            through = network.entries[table.rows + row * table.arity + network.incident[position] - table.first]
            if through == entry and _is_free(network, slot.table, row, 0, table.arity):
                network.supports[table.place + entry] = row
                break
        else:
            return False
    return True


@inner_jit
def _gather(network: Network, index: int, eager: bool) -> bool:
    """Find a variable a favourite. If every state is opposed, its tables' costs add up to a higher lower bound."""
    status, variable, store = network.status[0], network.variables[index], network.store
    for shift in range(variable.size):
        state = int(store[variable.favourite]) + shift
        state -= variable.size * (state >= variable.size)
        if _is_unopposed(network, index, state):
            if shift:
                put(network, variable.favourite, state)
            return True
    before = store[LOWER]
    for position in network.incident[variable.first : variable.stop]:
        table = network.tables[network.slots[position].table]
        if store[table.count] and not _revise(network, network.slots[position].table, position - table.first, eager):
            return False
    if store[LOWER] - before <= _LEAST_GAIN * min(status.upper - before, before) + status.noise:
        variable.spent = status.node
    announce(network, index)
    return True


@inner_jit
def propagate(network: Network) -> bool:
    """Follow up the announced changes. False, if nothing is left under the upper bound."""
    status, store, changed, count = network.status[0], network.store, network.changed, len(network.variables)
    feasible, patience = True, _PATIENCE * count
    while feasible:
        word = 0
        while word < len(changed) and not changed[word]:
            word += 1
        if word < len(changed):
            turn = 64 * word + trailing_zeros(changed[word])  # type: ignore[call-arg]
            changed[word] &= changed[word] - 1
            index, patience = count - 1 - turn if status.direction > 0 else turn, patience - 1
            variable = network.variables[index]
            status.steps += 10 + word + variable.stop - variable.first
            for position in network.incident[variable.first : variable.stop]:
                table = network.slots[position].table
                if store[network.tables[table].count] and not _look(network, table, patience > 0):
                    feasible = False
                    break
            if store[variable.place + int(store[variable.favourite])] > status.noise:
                _suspect(network, index)
        elif status.suspects:
            status.suspects -= 1
            index = network.suspects[status.suspects]
            network.variables[index].suspect = 0
            feasible = patience <= 0 or _gather(network, index, True)
        else:
            return True
    for word in range(len(changed)):
        changed[word] = 0
    for index in network.suspects[: status.suspects]:
        network.variables[index].suspect = 0
    status.suspects = 0
    return False
