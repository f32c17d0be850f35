"""Marginal MAP: the likeliest states of some variables, with all the others summed over (Dechter 1999).

The sums have to come before the maxima, and that order may be far wider than the best free one, even on a tree.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import inf

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.semiring import SUM
from pgmtrack.graph.variables import ByName
from pgmtrack.jit.interrupts import interruptible
from pgmtrack.solvers.answers import infeasible
from pgmtrack.solvers.budget import MEMORY_LIMIT
from pgmtrack.solvers.elimination.buckets import Elimination, best_order
from pgmtrack.solvers.elimination.junction_tree import require_narrow
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.solving import solve
from pgmtrack.solvers.sums.exact import with_tables
from pgmtrack.solvers.sums.inference import marginals, prepared

_ADVICE = "Ask about fewer variables or clamp some, or take each one's likeliest state from approximate marginals."


@dataclass(frozen=True)
class MarginalMap:
    """The states of the query that are likeliest together.

    Attributes
    ----------
    assignment
        A state index for each variable of the query, or its name. A series or a field has an array of them.
    score
        The log of the sum of `exp(score)` over the assignments that have these states. Less log Z, it is the log of
        their probability.
    """

    assignment: dict[Hashable, int | np.ndarray]
    score: float


@interruptible
def marginal_map(graph: FactorGraph, query: Iterable[Hashable], *, memory_limit: float = MEMORY_LIMIT) -> MarginalMap:
    """The exact best states of some variables, when the others are summed over and not maximised.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    query
        A list of variables or their names, as from `read_query`. Over time, a bare name stands for all its frames.
    memory_limit
        The bytes that messages and copies of tables may take. A wider problem is refused.
    """
    inner, budget = prepared(graph, memory_limit)
    if isinstance(query, str) or hasattr(query, "node") or not isinstance(query, Iterable):
        raise InputError(f"The query is a list of variables, as in [{query!r}].")
    try:
        indices = {getattr(key, "name", key): graph.variables.find(key) for key in query}
    except KeyError as error:
        raise InputError(error.args[0]) from None
    last, states = np.zeros(len(inner.variables), bool), np.zeros(len(inner.variables), np.int64)
    for index in indices.values():
        last[index] = True
    if last[: len(graph.variables)].all():
        best = solve(graph, memory_limit=memory_limit)
        states, total = best.states, best.score
    elif last.sum() == 1:  # any order serves, and no factor has to become a table
        found, only = marginals(graph, memory_limit=memory_limit), int(last.argmax())
        own = found.probabilities[graph.variables.span(only)]
        states[only], total = own.argmax(), found.log_z + float(np.log(own.max()))
    else:
        sliced = slice_evidence(inner)
        order = best_order(sliced.graph, last)
        require_narrow(with_tables(order, sliced.graph), budget, "an exact marginal MAP", _ADVICE)
        elimination = Elimination(pack(sliced.graph, budget), order, semiring=SUM)
        if (ascended := elimination.ascend(budget)) is None or ascended == -inf:
            raise infeasible()
        states, total = sliced.lift(elimination.trace()[0]), ascended
    assignment = {name: states[at] if np.ndim(at) else int(states[at]) for name, at in indices.items()}
    return MarginalMap(ByName(assignment), total)
