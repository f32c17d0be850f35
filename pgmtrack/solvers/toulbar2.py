"""toulbar2 (Hurley et al. 2016) as a back end. It needs the extra: `pip install "pgmtrack[toulbar2]"`.

toulbar2 minimises costs in fixed point, so its proof holds up to one unit of the last decimal per factor. The cost that
it reports is often offset, and is not used: the assignment is scored afresh.
"""

import time
from math import ceil, inf, log10
from typing import Any

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import score
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import answer, infeasible
from pgmtrack.solvers.budget import SECONDS_PER_STEP, Budget
from pgmtrack.solvers.reductions import require_memory, slice_evidence
from pgmtrack.solvers.registry import solver

_MOST_DECIMALS = 9
_DIGITS = 16  # of a total cost, well inside toulbar2's 64-bit integers


@solver
def toulbar2(graph: FactorGraph, budget: Budget | None = None, vac: int = 0, preprocess: bool = True) -> Solution:
    """The cost function network solver toulbar2, from the extra of that name.

    `vac=1` turns on virtual arc consistency. With many states, turn off variable elimination by `preprocess=False`.
    """
    budget, sliced = budget or Budget(), slice_evidence(graph)
    require_memory(2 * sliced.graph.cells.sum(dtype=float), budget)
    network = build_network(sliced.graph, vac, preprocess)
    limit, start = min(budget.seconds_left, budget.steps * SECONDS_PER_STEP), time.perf_counter()
    seconds = max(1, ceil(limit)) if limit < inf else 0  # it counts in whole seconds, and 0 is no limit
    found = network.Solve(timeLimit=seconds)
    finished = not seconds or time.perf_counter() - start < seconds
    if found is None:
        if finished:
            raise infeasible()
        return answer(graph, np.zeros(len(graph.variables), np.int64))
    states = sliced.lift(np.array(found[0]))
    return answer(graph, states, None if finished else score(graph, states) + found[1] - network.GetDDualBound())


def build_network(graph: FactorGraph, vac: int, preprocess: bool) -> Any:
    """The graph as a `pytoulbar2.CFN`, with each table's best entry at cost zero."""
    try:
        import pytoulbar2
    except ImportError:
        raise SolverError('solver "toulbar2" needs its extra: pip install "pgmtrack[toulbar2]".') from None
    tables = [(list(factor.scope), np.ravel(factor.table()).astype(np.float64)) for factor in graph]
    if any(scores.max() == -inf for _, scores in tables):
        raise infeasible()
    spread = sum(scores.max() - scores[scores > -inf].min() for _, scores in tables)
    decimals = min(_MOST_DECIMALS, _DIGITS - ceil(log10(spread + 2)))
    if decimals < 0:
        raise SolverError(f'solver "toulbar2" can\'t hold scores {spread:.3g} apart. Write "forbidden" as -inf.')
    network = pytoulbar2.CFN(spread + 1, resolution=decimals, vac=vac)
    if not preprocess:
        network.NoPreprocessing()
    for variable, size in enumerate(graph.variables.sizes.tolist()):
        network.AddVariable(f"v{variable}", range(size))
    try:
        for scope, scores in tables:
            if scope:
                network.AddFunction(scope, np.minimum(scores.max() - scores, spread + 2).tolist())
    except network.Contradiction:
        raise infeasible() from None
    return network
