"""Marginals, the partition function, max-marginals and exact samples, wherever the width allows.

Each is a way up and a way down: over the forest if the graph is one, and otherwise over a junction tree.
"""

from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import Restriction
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.variables import ByVariable
from pgmtrack.jit.interrupts import interruptible, interrupts_held
from pgmtrack.solvers.answers import answer, infeasible
from pgmtrack.solvers.budget import MEMORY_LIMIT, Budget, checked_limit
from pgmtrack.solvers.elimination.buckets import Elimination, best_order
from pgmtrack.solvers.elimination.forest import TreeMessages, span
from pgmtrack.solvers.elimination.junction_tree import require_narrow
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.solving import require_room, require_states

_DRAWN_STATES = 2**24  # weighed in one call of a kernel, which takes a fraction of a second


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(ByVariable):
    """Each variable's probabilities, by name, and the log of the sum of `exp(score)` over all assignments."""

    log_z: float


@interruptible
def marginals(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT) -> Marginals:
    """The probability of every state, where an assignment's is in proportion to `exp(score)`."""
    passes, total, sliced = _way_up(graph, memory_limit, summing=True, two_way=True)
    probabilities = _all_states(graph, sliced, passes.marginals(), 0.0)
    return Marginals(graph.variables, partial(graph.variables.part, probabilities), total)


@interruptible
def log_z(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT) -> float:
    """The log of the sum of `exp(score)` over all assignments, in half the time and memory of `marginals`."""
    return _way_up(graph, memory_limit, summing=True)[1]


@interruptible
def max_marginals(graph: FactorGraph, *, memory_limit: float = MEMORY_LIMIT) -> ByVariable:
    """For every state, the score of the best assignment that has it."""
    passes, total, sliced = _way_up(graph, memory_limit, summing=False, two_way=True)
    scores = _all_states(graph, sliced, np.float64(total) + passes.marginals(), -inf)
    return ByVariable(graph.variables, partial(graph.variables.part, scores))


@interruptible
def sample(graph: FactorGraph, n: int, seed: int | None = 0, *, memory_limit: float = MEMORY_LIMIT) -> list[Solution]:
    """`n` independent assignments, each drawn with probability in proportion to `exp(score)`."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"The number of samples must be a whole number, zero or more, and not {n!r}.")
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"The seed must be a whole number, zero or more, or None, and not {seed!r}.") from None
    passes, total, sliced = _way_up(graph, memory_limit, summing=True)
    draws, batch = np.empty((n, len(graph.variables)), np.int64), 1 + _DRAWN_STATES // (1 + graph.variables.starts[-1])
    for start in range(0, n, batch):
        with interrupts_held():
            draws[start : start + batch] = passes.trace(min(batch, n - start), rng)
    return [answer(graph, states, total) for states in (sliced.lift(draws) if sliced else draws)]


def _way_up(
    graph: FactorGraph, memory: float, summing: bool, two_way: bool = False
) -> tuple[TreeMessages | Elimination, float, Restriction | None]:
    require_states(graph)
    budget, forest, sliced = Budget(memory=checked_limit("memory_limit", memory)), span(graph), None
    require_room(graph, budget)
    if forest.loops:
        sliced = slice_evidence(graph)
        graph, forest = sliced.graph, span(sliced.graph)
    passes: TreeMessages | Elimination
    if forest.loops:
        order = best_order(graph)
        advice = 'Clamp some variables, or find the best assignment alone with solve(graph, "auto").'
        require_narrow(order, budget, "exact marginals or samples", advice, copies=1 + two_way)
        passes = Elimination(pack(graph, budget), order, summing=summing)
        total = passes.ascend(budget)
    else:
        passes = TreeMessages(pack(graph, budget) if summing else graph, forest, summing, two_way)
        total = passes.total()
    if total is None or total == -inf:
        raise infeasible()
    return passes, total, sliced


def _all_states(graph: FactorGraph, sliced: Restriction | None, values: np.ndarray, missing: float) -> np.ndarray:
    """Values of the states that survived slicing, among all the graph's states."""
    if sliced is None:
        return values
    spread = np.full(graph.variables.starts[-1], missing)
    spread[sliced.kept + graph.variables.starts[:-1].repeat(sliced.graph.variables.sizes)] = values
    return spread
