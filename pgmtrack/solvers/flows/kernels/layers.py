"""Pairwise tables as a network with a node for each "state i or higher" (Ishikawa 2003; Schlesinger and Flach 2006).

A table is the sum of its first entry, its steps along each axis, and its couplings: the mixed second differences. A
coupling c of two nodes is half of c for each one that is chosen, less half of c if they are cut apart.
"""

import numpy as np

from pgmtrack.graph.groups import own
from pgmtrack.jit.compiling import inner_jit, jit
from pgmtrack.solvers.flows.kernels.max_flow import Network


@inner_jit
def _coupling(tables: np.ndarray, use: int | np.uint64, i: int, j: int, noise: float) -> float:
    """Zero, if it is within the rounding of its four entries."""
    a, b, c, d = tables[use, i - 1, j - 1], tables[use, i - 1, j], tables[use, i, j - 1], tables[use, i, j]
    coupling = (d - c) + (a - b)
    return coupling if abs(coupling) > noise * (abs(a) + abs(b) + abs(c) + abs(d)) else 0.0


@jit
def count_couplings(
    tables: np.ndarray, uses: np.ndarray, scales: np.ndarray, factors: int, noise: float
) -> tuple[int, int]:
    """How many couplings of a group attract, and how many repel."""
    counts = np.full((len(tables), 2), 0)
    for use in range(len(tables)):
        for i in range(1, tables.shape[1]):
            for j in range(1, tables.shape[2]):
                coupling = _coupling(tables, use, i, j, noise)
                counts[use, 0] += coupling > 0
                counts[use, 1] += coupling < 0
    attracting = repelling = 0
    distinct = max(len(uses), len(scales))
    for factor in range(distinct):
        use, scale = own(uses, factor), own(scales, factor)
        attracting += counts[use, int(scale < 0)] * (scale != 0)
        repelling += counts[use, int(scale > 0)] * (scale != 0)
    return attracting * (factors // distinct), repelling * (factors // distinct)


@jit
def _step(before: float, after: float, last_before: float, last_after: float) -> float:
    """A step along one axis, with half of all its couplings: the mean of the step in the first line and the last."""
    return ((after - before) + (last_after - last_before)) / 2


@jit
def add_pairs(
    scopes: np.ndarray,
    tables: np.ndarray,
    uses: np.ndarray,
    scales: np.ndarray,
    noise: float,
    starts: np.ndarray,
    network: Network,
    arc: int,
) -> tuple[int, float]:
    """Write a group's arcs from `arc` on. Returns the next arc, and the score of choosing nothing.

    An arc that repels ends at the negation of its node, which is numbered after all the nodes.
    """
    excess, tails, capacities = network
    rows, columns, constant = tables.shape[1] - 1, tables.shape[2] - 1, 0.0

    def add_edge(tail: int, head: int, weight: float) -> None:
        nonlocal arc, constant
        tails[np.uint64(arc)], tails[np.uint64(arc + 1)] = tail, head + (weight < 0) * len(excess)
        capacities[np.uint64(arc)] = capacities[np.uint64(arc + 1)] = abs(weight)
        arc, constant = arc + 2, constant - min(weight, 0.0)

    def add_table(first: int, second: int, use: np.uint64, scale: float, rows: int, columns: int) -> None:
        table = tables[use]
        for i in range(rows):
            excess[np.uint64(first + i)] += scale * _step(
                table[i, 0], table[i + 1, 0], table[i, columns], table[i + 1, columns]
            )
        for j in range(columns):
            excess[np.uint64(second + j)] += scale * _step(
                table[0, j], table[0, j + 1], table[rows, j], table[rows, j + 1]
            )
            for i in range(rows):
                coupling = _coupling(tables, use, i + 1, j + 1, noise)
                if coupling and scale:
                    add_edge(first + i, second + j, scale * coupling / 2)

    for factor in range(np.uint64(len(scopes))):
        use, scale, (a, b) = np.uint64(own(uses, factor)), own(scales, factor), (scopes[factor, 0], scopes[factor, 1])
        first, second = starts[np.uint64(a)] - a, starts[np.uint64(b)] - b
        constant += scale * tables[use, 0, 0]
        if rows == columns == 1:  # the same, but compiled without loops
            add_table(first, second, use, scale, 1, 1)
        else:
            add_table(first, second, use, scale, rows, columns)
    return arc, constant


@jit
def add_variables(unary: np.ndarray, starts: np.ndarray, reach: float, network: Network, arc: int) -> float:
    """Write the unary scores, and the arcs that keep each variable's nodes in order. Returns the score of no nodes.

    A state more than `reach` below its variable's best is raised to that, which keeps the digits of the others.
    """
    excess, tails, capacities = network
    constant = 0.0
    for variable in range(len(starts) - 1):
        first, stop = starts[variable], starts[variable + 1]
        before = unary[np.uint64(first)]
        top = max(before, unary[np.uint64(stop - 1)])
        for state in range(first + 1, stop - 1):
            top, node = max(top, unary[np.uint64(state)]), state - variable
            tails[arc], tails[arc + 1], capacities[arc], capacities[arc + 1] = node, node - 1, np.inf, 0.0
            arc += 2
        if top == -np.inf:
            return top
        before = max(before, top - reach)
        constant += before
        for state in range(first + 1, stop):
            value = max(unary[np.uint64(state)], top - reach)
            excess[np.uint64(state - variable - 1)] += value - before
            before = value
    return constant
