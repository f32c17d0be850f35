"""Lower bounds on log Z. The expected score plus the entropy of any distribution is one (Jordan et al. 1999).

Two kinds are tried. A mean field takes the variables as independent, and needs the tables. The other holds the surest
variables fixed and sums the forest that is left, which needs only messages, and suits hard constraints.
"""

from contextlib import suppress
from math import inf

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import restrict
from pgmtrack.graph.scoring import score, unary_scores
from pgmtrack.graph.semiring import SUM
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import message_steps
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.solving import solve
from pgmtrack.solvers.sums.exact import find_route, way_up
from pgmtrack.solvers.sums.kernels.loops import induced_forest, mean_field_sweep
from pgmtrack.solvers.sums.kernels.scopes import by_variable
from pgmtrack.solvers.sums.propagation import cliques_of

_WRITTEN_CELLS = 2**24  # of factors that are no tables; with more, there is no mean field
_SWEEPS, _GAIN = 50, 1e-4  # a mean field stops after so many sweeps, or once one gains this little per variable
_SEARCH_STEPS, _SEARCH_PASSES = 1e8, 20


def lower_bound(graph: FactorGraph, probabilities: np.ndarray, budget: Budget) -> float:
    """The best of the bounds, from approximate marginals and from a good assignment; -inf if none is feasible."""
    variables, bounds, starts = graph.variables, [-inf], [probabilities]
    members = by_variable(len(variables), *graph.scopes, cliques_of(graph)[1])
    free = induced_forest(len(graph.cells), *members, variables.totals(probabilities).argsort(kind="stable"))
    for states in (variables.favourites(probabilities), short_search(graph, budget)):
        if states is not None and score(graph, states) > -inf:
            held = np.zeros(len(probabilities), bool)
            held[variables.starts[:-1] + states] = True
            rest = restrict(graph, held | free.repeat(variables.sizes)).graph
            bounds.append(way_up(find_route(rest), budget, SUM).total)
            starts.append(held)
    if graph.cells[len(graph.tables) :].sum(dtype=float) <= _WRITTEN_CELLS:
        packed = pack(graph, Budget())
        bounds += [_mean_field(packed, start.astype(np.float64)) for start in starts]
    return max(bounds)


def short_search(graph: FactorGraph, budget: Budget) -> np.ndarray | None:
    """The best assignment that a fraction of a second, or a few passes over a large graph, can find."""
    steps = _SEARCH_STEPS + _SEARCH_PASSES * message_steps(graph)
    with suppress(SolverError):
        return solve(graph, "auto", max(budget.seconds_left, 0), step_limit=steps, memory_limit=budget.memory).states
    return None


def _mean_field(graph: FactorGraph, probabilities: np.ndarray) -> float:
    count, bound = len(graph.variables), -inf
    members = by_variable(count, *graph.scopes, np.arange(len(graph.tables)))
    work = np.empty((4, max(graph.cells.max(initial=1), graph.variables.sizes.max(initial=1))))
    for _ in range(_SWEEPS):
        before, bound = bound, mean_field_sweep(graph.packed, *members, probabilities, work)
        if not bound > before + _GAIN * count:
            break
    return bound + unary_scores(graph)[1]
