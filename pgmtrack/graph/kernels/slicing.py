"""Parts of packed tables: some states only, cliques with their nested tables, components, a spanning forest."""

import numpy as np

from pgmtrack.graph.kernels.packed import Packed, with_nested
from pgmtrack.jit.compiling import jit


@jit
def gather_states(packed: Packed, tables: np.ndarray, kept: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Write the tables one after another, each at the states `kept[places[v]:places[v + 1]]` of its variables v."""
    sizes, _, starts, variables, offsets, values = packed
    written = 0
    for table in tables:
        first, last = starts[table], starts[table + 1] - 1
        if last < first:
            out[written], written = values[offsets[table]], written + 1
            continue
        rows = 1
        for slot in range(first, last):
            rows *= places[variables[slot] + 1] - places[variables[slot]]
        for row in range(rows):
            at, stride, rest = offsets[table], sizes[variables[last]], row
            for slot in range(last - 1, first - 1, -1):
                variable = variables[slot]
                rest, state = divmod(rest, places[variable + 1] - places[variable])
                at, stride = at + stride * kept[places[variable] + state], stride * sizes[variable]
            for place in range(places[variables[last]], places[variables[last] + 1]):
                out[written], written = values[at + kept[place]], written + 1


@jit
def gather_cliques(packed: Packed, nested: np.ndarray, cliques: np.ndarray, out: np.ndarray) -> None:
    """Write the cliques one after another, each with its nested tables added. Every one of them must have some."""
    written = 0
    for clique in cliques:
        written += len(with_nested(packed, nested, clique, out[written:]))


@jit
def label_components(count: int, groups: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """The lowest variable of each variable's component, where neighbouring entries of one group are connected."""
    leader = np.empty(count, np.int64)
    for variable in range(count):
        leader[variable] = variable
    for slot in range(1, len(variables)):
        a, b = variables[slot - 1], variables[slot]
        while groups[slot - 1] == groups[slot] and leader[a] != leader[b]:  # Rem's union with splicing
            if leader[a] < leader[b]:
                a, b = b, a
            above, leader[a] = leader[a], leader[b]
            a = above
    for variable in range(count):
        leader[variable] = leader[leader[variable]]
    return leader


@jit
def greedy_forest(count: int, starts: np.ndarray, variables: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Which of the factors in `order` close no cycle with those taken before them (Kruskal)."""
    leader, seen, taken = np.arange(count), np.full(count, -1), np.ones(len(order), np.bool_)
    for index, factor in enumerate(order):
        roots = variables[starts[factor] : starts[factor + 1]].copy()
        for axis, root in enumerate(roots):
            while leader[root] != root:
                leader[root] = leader[leader[root]]
                root = leader[root]
            taken[index] &= seen[root] != index
            roots[axis], seen[root] = root, index
        for root in roots if taken[index] else roots[:0]:
            leader[root] = roots[0]
    return taken
