"""toulbar2 (Hurley et al. 2016) as a back end. It needs the extra: `pip install "pgmtrack[toulbar2]"`.

toulbar2 minimises costs in fixed point, so its proof holds up to one unit of the last decimal per factor. Large
penalties take digits away from the decimals; the search is then repeated without the entries that its first answer
rules out. The cost that it reports is often offset, and is not used: the assignment is scored afresh.

Its options and its store are global, so one solve runs at a time, with the options reset before and after.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil, floor, inf, log10
from typing import Any

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent, infeasible
from pgmtrack.solvers.budget import SECONDS_PER_STEP, Budget
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import require_memory

_MOST_DECIMALS = 9
_DIGITS = 16  # of a total cost, well inside toulbar2's 64-bit integers
_LONGEST = 10**8  # seconds
_LOCK = threading.Lock()

Costs = list[tuple[list[int], np.ndarray]]  # each table's scope, and how far its entries are below its best


@solver
def toulbar2(graph: FactorGraph, budget: Budget | None = None, vac: int = 0, preprocess: bool = True) -> Solution:
    """The cost function network solver toulbar2, from the extra of that name.

    `vac=1` turns on virtual arc consistency. With many states, turn off variable elimination by `preprocess=False`.
    """
    budget, best, sliced = budget or Budget(), Incumbent(graph), slice_evidence(graph)
    require_memory(2 * sliced.graph.cells.sum(dtype=float), budget)
    costs, ceiling = _costs(sliced.graph)
    worst = sum(table[table < inf].max() for _, table in costs)
    while True:
        decimals = _decimals(worst)
        with _alone() as library:
            network = library.CFN(worst + 1, resolution=decimals, vac=vac)
            if not preprocess:
                network.NoPreprocessing()
            seconds = min(budget.seconds_left, budget.steps * SECONDS_PER_STEP)
            found, finished = _search(network, seconds) if _fill(network, sliced.graph, costs, worst) else (None, True)
            unproved = 0.0 if finished or found is None else found[1] - network.GetDDualBound()
            del network  # which changes the global store too
        if found is None:
            if finished and best.states is None:
                raise infeasible()
            return best.solution()
        best.offer(sliced.lift(np.array(found[0])))
        if finished and decimals == _MOST_DECIMALS:
            best.close()
        best.tighten(best.score + unproved + len(costs) * 10.0**-decimals)
        worst = max(ceiling - best.score, 0.0) + len(costs) * 10.0**-decimals
        if best.closed or not finished or _decimals(worst) <= decimals:
            return best.solution()


def _costs(graph: FactorGraph) -> tuple[Costs, float]:
    """The tables as costs, and the score of a total cost of zero."""
    tables = [(list(factor.scope), np.ravel(factor.table()).astype(np.float64)) for factor in graph]
    ceiling = sum(scores.max() for _, scores in tables)
    if ceiling == -inf:
        raise infeasible()
    return [(scope, scores.max() - scores) for scope, scores in tables if scope], ceiling


def _decimals(worst: float) -> int:
    if worst + 2 > 10**_DIGITS:
        raise SolverError(f'solver "toulbar2" can\'t hold scores {worst:.3g} apart. Write "forbidden" as -inf.')
    return min(_MOST_DECIMALS, floor(_DIGITS - log10(worst + 2)))


@contextmanager
def _alone() -> Iterator[Any]:
    """The module `pytoulbar2`, with its default options and for this thread alone."""
    try:
        import pytoulbar2
    except ImportError:
        raise SolverError('solver "toulbar2" needs its extra: pip install "pgmtrack[toulbar2]".') from None
    with _LOCK:
        pytoulbar2.pytb2.init()
        try:
            yield pytoulbar2
        finally:
            pytoulbar2.pytb2.init()


def _fill(network: Any, graph: FactorGraph, costs: Costs, worst: float) -> bool:
    """Give a network the assignments that cost up to `worst`. False, if it sees at once that there are none."""
    for variable, size in enumerate(graph.variables.sizes.tolist()):
        network.AddVariable(f"v{variable}", range(size))
    try:
        for scope, table in costs:
            network.AddFunction(scope, np.minimum(table, worst + 2).tolist())
    except network.Contradiction:
        return False
    return True


def _search(network: Any, limit: float) -> tuple[Any, bool]:
    """What toulbar2 finds in `limit` seconds of processor time, and whether it finished.

    Only with its timer running does it heed Ctrl-C, and then as if the time were up. It leaves the timer on and
    keeps the signals, which only the main thread can take back.
    """
    main = threading.current_thread() is threading.main_thread()
    seconds = ceil(min(max(limit, 1), _LONGEST)) if main or limit < inf else 0
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if main}
    start = time.process_time()
    try:
        found = network.Solve(timeLimit=seconds)
    finally:
        network.CFN.timerStop()
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    if network.Option.limited and time.process_time() - start < 0.9 * seconds:
        raise KeyboardInterrupt
    return found, not network.Option.limited
