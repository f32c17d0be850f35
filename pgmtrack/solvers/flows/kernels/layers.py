"""Pairwise tables as a network with a node for each "state i or higher" (Ishikawa 2003; Schlesinger and Flach 2006).

A table is the sum of its first entry, its steps along each axis, and its couplings: the mixed second differences. A
coupling c of two nodes is half of c for each one that is chosen, less half of c if they are cut apart.
"""

import numpy as np

from pgmtrack.jit.compiling import jit
from pgmtrack.solvers.flows.kernels.max_flow import Network


@jit
def _coupling(tables: np.ndarray, use: int, i: int, j: int, noise: float) -> float:
    """Zero, if it is within the rounding of its four entries."""
    a, b, c, d = tables[use, i - 1, j - 1], tables[use, i - 1, j], tables[use, i, j - 1], tables[use, i, j]
    coupling = (d - c) + (a - b)
    return coupling if abs(coupling) > noise * (abs(a) + abs(b) + abs(c) + abs(d)) else 0.0


@jit
def count_couplings(
    tables: np.ndarray, uses: np.ndarray, scales: np.ndarray, factors: int, noise: float
) -> tuple[int, int]:
    """How many couplings of a group attract, and how many repel."""
    own = np.full((len(tables), 2), 0)
    for use in range(len(tables)):
        for i in range(1, tables.shape[1]):
            for j in range(1, tables.shape[2]):
                coupling = _coupling(tables, use, i, j, noise)
                own[use, 0] += coupling > 0
                own[use, 1] += coupling < 0
    if len(uses) == len(scales) == 1 and scales[0] > 0:
        return own[uses[0], 0] * factors, own[uses[0], 1] * factors
    attracting = repelling = 0
    for factor in range(factors):
        use, scale = uses[min(factor, len(uses) - 1)], scales[min(factor, len(scales) - 1)]
        attracting += own[use, int(scale < 0)] * (scale != 0)
        repelling += own[use, int(scale > 0)] * (scale != 0)
    return attracting, repelling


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
    steps, couplings = np.empty(rows + columns), np.empty(rows * columns)
    places, count, known = np.empty((rows * columns, 2), np.int64), 0, -1
    for factor in range(len(scopes)):
        use, scale = uses[min(factor, len(uses) - 1)], scales[min(factor, len(scales) - 1)]
        if use != known:
            count, known = 0, use
            for i in range(rows):
                steps[i] = (
                    tables[use, i + 1, 0] - tables[use, i, 0] + (tables[use, i + 1, columns] - tables[use, i, columns])
                ) / 2
                for j in range(columns):
                    couplings[count], places[count, 0], places[count, 1] = (
                        _coupling(tables, use, i + 1, j + 1, noise) / 2,
                        i,
                        j,
                    )
                    count += couplings[count] != 0
            for j in range(columns):
                steps[rows + j] = (
                    tables[use, 0, j + 1] - tables[use, 0, j] + (tables[use, rows, j + 1] - tables[use, rows, j])
                ) / 2
        a, b = np.uint64(scopes[factor, 0]), np.uint64(scopes[factor, 1])
        first, second = np.uint64(starts[a]) - a, np.uint64(starts[b]) - b
        constant += scale * tables[use, 0, 0]
        i = j = 0
        while i < rows:  # unlike `for`, not unrolled into code that is slow for the one step of two states
            excess[first + np.uint64(i)] += scale * steps[i]
            i += 1
        while j < columns:
            excess[second + np.uint64(j)] += scale * steps[rows + j]
            j += 1
        for index in range(count if scale else 0):
            weight = scale * couplings[index]
            tails[arc] = np.int64(first) + places[index, 0]
            tails[arc + 1] = np.int64(second) + places[index, 1] + (weight < 0) * len(excess)
            capacities[arc] = capacities[arc + 1] = abs(weight)
            constant -= min(weight, 0.0)
            arc += 2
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
        top, state = unary[first], first + 1
        while state < stop:
            top, state = max(top, unary[state]), state + 1
        if top == -np.inf:
            return top
        before, state = max(unary[first], top - reach), first + 1
        constant += before
        while state < stop:
            node, value = state - variable - 1, max(unary[state], top - reach)
            excess[node] += value - before
            if state > first + 1:
                tails[arc], tails[arc + 1], capacities[arc], capacities[arc + 1] = node, node - 1, np.inf, 0.0
                arc += 2
            before, state = value, state + 1
    return constant
