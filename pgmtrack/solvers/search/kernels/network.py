"""A graph as a cost function network: a cost is how far an entry is below its table's best score, and is minimised.

A table is a list of its allowed tuples. A tuple that is ruled out moves behind the live ones, so restoring a count
brings it back (Ullmann 2007). Everything else that a search must undo lies in one array, the `store`.
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import inner_jit, jit

# The store begins with a cost that every assignment has, and the lengths of `live_tables` and `free_variables`.
LOWER, LIVE_TABLES, FREE_VARIABLES, HEADER = range(4)

VARIABLE = np.dtype(
    [
        ("place", np.int32),  # of its states' costs in the store, which are inf once ruled out
        ("size", np.int32),
        ("left", np.int32),  # the place of the number of states that are not ruled out
        ("favourite", np.int32),  # the place of the state of no cost that it would take
        ("first", np.int32),  # its slots are `incident[first:stop]`
        ("stop", np.int32),
        ("suspect", np.int32),  # whether it is among the `suspects`
        ("spent", np.int32),  # the last node at which its tables had nothing to add to the lower bound
    ]
)
TABLE = np.dtype(
    [
        ("first", np.int32),  # its slots are `slots[first : first + arity]`, by rising variable
        ("arity", np.int32),
        ("place", np.int32),  # in the store, of the cost that has been moved out for each state of each slot
        ("width", np.int32),  # the number of those, which are its entries
        ("count", np.int32),  # the place of its number of live tuples, which is 0 once it can't matter
        ("start", np.int32),  # of its tuples, in `costs` and `order`
        ("rows", np.int64),  # where their entries begin in `entries`
        ("offset", np.int64),  # in the graph's values
        ("top", np.float64),  # its best score
        ("weight", np.float64),  # 1, plus the dead ends that it has caused
    ]
)
SLOT = np.dtype([("table", np.int32), ("variable", np.int32), ("entry", np.int32), ("stride", np.int32)])
STATUS = np.dtype(
    [
        ("upper", np.float64),  # only assignments that cost less are wanted
        ("noise", np.float64),  # a cost up to this is rounding
        ("height", np.int64),  # of the trail
        ("node", np.int64),
        ("steps", np.int64),
        ("direction", np.int64),  # 1 if costs flow toward the first variable, and -1 toward the last
        ("suspects", np.int64),
        ("depth", np.int64),
        ("culprit", np.int64),  # the variable whose choice failed last, or -1
        ("failures", np.int64),
    ]
)
CHANGE = np.dtype([("place", np.int64), ("value", np.float64)])


class Network(NamedTuple):
    status: np.ndarray  # (1,) STATUS
    variables: np.ndarray  # VARIABLE
    tables: np.ndarray  # TABLE
    slots: np.ndarray  # SLOT
    incident: np.ndarray  # slots, by variable
    costs: np.ndarray  # (tuples,)
    entries: np.ndarray  # for each tuple and slot, an entry of its table
    order: np.ndarray  # (tuples,): each table's, numbered from 0, the live ones first
    store: np.ndarray
    unaries: np.ndarray  # for the place of each entry, that of its state
    supports: np.ndarray  # for the place of each entry, the tuple through it that last cost nothing
    saved: np.ndarray  # for each place, the last node at which it went on the trail
    trail: np.ndarray  # CHANGE
    changed: np.ndarray  # one bit for each variable whose tables need a look, in the order of their turns
    suspects: np.ndarray  # variables whose favourites may cost something
    work: np.ndarray  # room for one table's tuples and, three times, its entries


@inner_jit
def put(network: Network, place: int, value: float) -> None:
    """Write to the store, so that `undo` can take it back."""
    status = network.status[0]
    if network.saved[place] != status.node:
        network.saved[place], change = status.node, network.trail[status.height]
        change.place, change.value = place, network.store[place]
        status.height += 1
    network.store[place] = value


@inner_jit
def undo(network: Network, height: int) -> None:
    status = network.status[0]
    for index in range(status.height - 1, height - 1, -1):
        network.store[network.trail[index].place] = network.trail[index].value
    status.height = height
    status.node += 1


@jit
def list_tuples(packed: Packed, network: Network) -> None:
    """Fill in each table's best score and tuples, given the layout."""
    values, store, entries = packed.values, network.store, network.entries
    for table in network.tables:
        cells, table.top, count, arity = 1, -np.inf, 0, table.arity
        for slot in network.slots[table.first : table.first + arity]:
            variable = network.variables[slot.variable]
            cells *= variable.size
            for state in range(variable.size):
                network.unaries[table.place + slot.entry + state] = variable.place + state
        for cell in range(cells):
            table.top = max(table.top, values[table.offset + cell])
        for cell in range(cells):
            if values[table.offset + cell] > -np.inf:
                network.costs[table.start + count] = table.top - values[table.offset + cell]
                network.order[table.start + count] = count
                for axis in range(arity):
                    slot = network.slots[table.first + axis]
                    own = np.uint32(cell) // np.uint32(slot.stride) % np.uint32(network.variables[slot.variable].size)
                    entries[table.rows + count * arity + axis] = slot.entry + np.int64(own)
                count += 1
        store[table.count] = count
