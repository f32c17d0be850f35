"""The ways in to marginals, the partition function, max-marginals and samples."""

from functools import partial
from math import inf
from typing import Any

import numpy as np

from pgmtrack.device.choice import DeviceName, find_device, placed
from pgmtrack.errors import InputError, unknown
from pgmtrack.graph.counters import with_counters
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.variables import ByVariable
from pgmtrack.jit.interrupts import interruptible, interrupts_held
from pgmtrack.solvers.answers import answer
from pgmtrack.solvers.budget import MEMORY_LIMIT, Budget, checked_limit
from pgmtrack.solvers.gaussian.normals import gaussian_marginals, gaussian_samples
from pgmtrack.solvers.solving import require_room, require_states
from pgmtrack.solvers.sums.exact import WayUp, find_route, way_up
from pgmtrack.solvers.sums.marginals import Marginals
from pgmtrack.solvers.sums.methods import METHODS
from pgmtrack.solvers.sums.propagation import Effort
from pgmtrack.solvers.sums.scaled import ScaledForest

_DRAWN_STATES = 2**24  # weighed in one call of a kernel, which takes a fraction of a second


@interruptible
def marginals(
    graph: FactorGraph,
    method: str = "exact",
    *,
    memory_limit: float = MEMORY_LIMIT,
    time_limit: float | None = None,
    sweeps: int | None = None,
    tolerance: float | None = None,
    seed: int | None = 0,
    device: DeviceName = None,
    start: Any = None,
) -> Marginals:
    """The probability of every state, where an assignment's is in proportion to `exp(score)`.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    method
        "exact" refuses a graph that is too wide. The others take any: "bp" (belief propagation), "trw" (its
        tree-reweighted form), "gibbs" (sampling, a forest at a time), and "approximate", which chooses, and is exact
        where that is quick.
    memory_limit
        The bytes that messages and copies of tables may take.
    time_limit, sweeps
        The seconds, and the passes over the graph, after which an approximation stops even if it has not converged.
    tolerance
        When an approximation has converged: for messages, the most that a probability moves in a sweep (1e-6); for
        "gibbs", the largest standard error of one (0.01).
    seed
        For "gibbs". None takes a fresh one.
    device
        As for `solve`.
    start
        For continuous variables with robust terms, where reweighting begins: a solution, or a dictionary of values.

    Returns
    -------
    Marginals
        They say whether they are `exact` and whether they `converged`, and bound log Z.

    Raises
    ------
    InfeasibleError
        If every assignment is forbidden. An approximation may not notice that.
    SolverError
        If the method would need more than `memory_limit`.
    """
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(unknown("method", method, METHODS))
    if sweeps is not None and (not isinstance(sweeps, int | np.integer) or sweeps < 1):
        raise InputError(f"sweeps must be a whole number, one or more, and not {sweeps!r}.")
    if method == "exact" and (time_limit, sweeps, tolerance) != (None, None, None):
        raise InputError(
            'Exact marginals run to the end. With time_limit, sweeps or tolerance, use method="approximate".'
        )
    least, device = None if tolerance is None else checked_limit("tolerance", tolerance), find_device(device)
    if isinstance(graph, GaussianGraph):
        return gaussian_marginals(graph, method, _budget(memory_limit, time_limit), sweeps, least, start)
    if start is not None:
        raise InputError("Only the marginals of continuous variables take a start. Leave it out.")
    inner, budget = prepared(graph, memory_limit, time_limit, device)
    effort = Effort(budget, sweeps, least, _checked(seed))
    options = {"memory_limit": memory_limit, "time_limit": time_limit, "sweeps": sweeps, "tolerance": tolerance}
    again: Any = marginals
    again = partial(again, method=method, seed=seed, device=device, **options)
    return Marginals(graph, METHODS[method](inner, effort), again)


@interruptible
def log_z(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT, device: DeviceName = None) -> float:
    """The exact log of the sum of `exp(score)` over all assignments, in half the time and memory of `marginals`.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    memory_limit
        Bytes that a junction tree may take. A wider graph is refused; `marginals` can bound its log Z.
    device
        As for `solve`.
    """
    device = find_device(device)
    if isinstance(graph, GaussianGraph):
        return gaussian_marginals(graph, "exact", _budget(memory_limit)).log_z
    return _way_up(graph, memory_limit, SUM, device).total


@interruptible
def max_marginals(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT, device: DeviceName = None) -> ByVariable:
    """For every state, the score of the best assignment that has it, by variable.

    Parameters
    ----------
    graph, memory_limit, device
        As for `log_z`.
    """
    up = _way_up(graph, memory_limit, MAX, device, two_way=True)
    scores = up.among_all(np.float64(up.total) + up.passes.marginals(), -inf)
    return ByVariable(graph.variables, partial(graph.variables.part, scores))


@interruptible
def sample(graph: FactorGraph, n: int, seed: int | None = 0, *, memory_limit: float = MEMORY_LIMIT) -> list[Solution]:
    """Independent assignments, each drawn with probability in proportion to `exp(score)`.

    Parameters
    ----------
    graph, memory_limit
        As for `log_z`.
    n
        How many.
    seed
        The same one gives the same assignments. None takes a fresh one.
    """
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"The number of samples must be a whole number, zero or more, and not {n!r}.")
    if isinstance(graph, GaussianGraph):
        return gaussian_samples(graph, n, np.random.default_rng(_checked(seed)), _budget(memory_limit))
    rng, up = np.random.default_rng(_checked(seed)), _way_up(graph, memory_limit, SUM, traced=True)
    assert not isinstance(up.passes, ScaledForest)
    variables = up.graph.variables
    draws, batch = np.empty((n, len(variables)), np.int64), 1 + _DRAWN_STATES // (1 + variables.starts[-1])
    for start in range(0, n, batch):
        with interrupts_held():
            draws[start : start + batch] = up.passes.trace(min(batch, n - start), rng)
    draws = up.sliced.lift(draws) if up.sliced else draws
    return [answer(graph, states, up.total) for states in draws[:, : len(graph.variables)]]


def prepared(
    graph: FactorGraph, memory_limit: float, time_limit: float | None = None, device: DeviceName = None
) -> tuple[FactorGraph, Budget]:
    """The graph, checked, with any constraints as chains of new variables that come last; and its budget."""
    require_states(graph)
    budget = _budget(memory_limit, time_limit)
    require_room(graph, budget)
    return placed(with_counters(graph), find_device(device)), budget


def _budget(memory_limit: float, time_limit: float | None = None) -> Budget:
    return Budget(checked_limit("time_limit", time_limit), memory=checked_limit("memory_limit", memory_limit))


def _way_up(
    graph: FactorGraph, memory_limit: float, semiring: Semiring, device: DeviceName = None, **uses: bool
) -> WayUp:
    inner, budget = prepared(graph, memory_limit, device=device)
    return way_up(find_route(inner), budget, semiring, **uses)


def _checked(seed: int | None) -> int | None:
    if seed is None or (isinstance(seed, int | np.integer) and seed >= 0):
        return seed
    try:
        np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"The seed must be a whole number, zero or more, or None, and not {seed!r}.") from None
    return seed
