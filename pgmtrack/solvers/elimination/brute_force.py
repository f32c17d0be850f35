"""Exact MAP by scoring every assignment: the reference for tiny graphs. Time and memory are their number."""

from math import log10

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import answer
from pgmtrack.solvers.registry import solver

_MAX_ASSIGNMENTS = 2**24


@solver(lazy=False, constraints=True)
def brute_force(graph: FactorGraph) -> Solution:
    """Enumeration, for up to 16 million assignments."""
    sizes = graph.variables.sizes
    digits = float(np.log10(sizes).sum())
    if digits > log10(_MAX_ASSIGNMENTS) + 1e-9:
        raise SolverError(
            f'solver "brute_force" takes up to {_MAX_ASSIGNMENTS:,} assignments, and this graph has about '
            f'10^{digits:.0f}, at 8 bytes each. Use solver="auto".'
        )
    free = np.flatnonzero(sizes > 1)  # NumPy has too few axes to give one to every one-state variable
    grids = dict(zip(free.tolist(), np.ix_(*map(np.arange, sizes[free])), strict=True))
    only = np.zeros((1,) * max(len(free), 1), np.int64)
    scores = np.zeros(sizes[free] if len(free) else 1)
    for factor in graph:
        scores += factor.entries([grids.get(variable, only) for variable in factor.scope])
    states = np.zeros(len(sizes), np.int64)
    states[free] = np.unravel_index(scores.argmax(), scores.shape)[: len(free)]
    return answer(graph, states, bound=None)
