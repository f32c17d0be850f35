"""The ways in to marginals, the partition function, max-marginals and samples."""

from functools import partial
from math import inf

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.counters import with_counters
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.semiring import MAX, SUM
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.variables import ByVariable
from pgmtrack.jit.interrupts import interruptible, interrupts_held
from pgmtrack.solvers.answers import answer
from pgmtrack.solvers.budget import MEMORY_LIMIT, Budget, checked_limit
from pgmtrack.solvers.solving import require_room, require_states
from pgmtrack.solvers.sums.exact import exact_marginals, way_up
from pgmtrack.solvers.sums.marginals import Marginals
from pgmtrack.solvers.sums.scaled import ScaledForest

_DRAWN_STATES = 2**24  # weighed in one call of a kernel, which takes a fraction of a second


@interruptible
def marginals(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT) -> Marginals:
    """The probability of every state, where an assignment's is in proportion to `exp(score)`."""
    found = exact_marginals(*prepared(graph, memory_limit))
    return Marginals(graph, found, partial(marginals, memory_limit=memory_limit))


@interruptible
def log_z(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT) -> float:
    """The exact log of the sum of `exp(score)` over all assignments, in half the time and memory of `marginals`.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    memory_limit
        Bytes that a junction tree may take. A wider graph is refused; `marginals` can bound its log Z.
    """
    return way_up(*prepared(graph, memory_limit), SUM).total


@interruptible
def max_marginals(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT) -> ByVariable:
    """For every state, the score of the best assignment that has it, by variable.

    Parameters
    ----------
    graph, memory_limit
        As for `log_z`.
    """
    up = way_up(*prepared(graph, memory_limit), MAX, two_way=True)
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
    rng, up = _generator(seed), way_up(*prepared(graph, memory_limit), SUM, traced=True)
    assert not isinstance(up.passes, ScaledForest)
    variables = up.graph.variables
    draws, batch = np.empty((n, len(variables)), np.int64), 1 + _DRAWN_STATES // (1 + variables.starts[-1])
    for start in range(0, n, batch):
        with interrupts_held():
            draws[start : start + batch] = up.passes.trace(min(batch, n - start), rng)
    draws = up.sliced.lift(draws) if up.sliced else draws
    return [answer(graph, states, up.total) for states in draws[:, : len(graph.variables)]]


def prepared(graph: FactorGraph, memory_limit: float) -> tuple[FactorGraph, Budget]:
    """The graph, checked, with any constraints as chains of new variables that come last; and its budget."""
    require_states(graph)
    budget = Budget(memory=checked_limit("memory_limit", memory_limit))
    require_room(graph, budget)
    return with_counters(graph), budget


def _generator(seed: int | None) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"The seed must be a whole number, zero or more, or None, and not {seed!r}.") from None
