"""The methods that `marginals` offers, by name. Every approximation gets the same true bounds on log Z."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import infeasible, rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import find_order
from pgmtrack.solvers.elimination.forest import message_steps
from pgmtrack.solvers.sums.exact import exact_marginals, find_route
from pgmtrack.solvers.sums.gibbs import gibbs
from pgmtrack.solvers.sums.joints import MessageJoints
from pgmtrack.solvers.sums.lower_bounds import lower_bound
from pgmtrack.solvers.sums.marginals import Found, LogZ
from pgmtrack.solvers.sums.propagation import Effort, Propagation
from pgmtrack.solvers.sums.reweighting import Reweighted

_EXACT_STEPS, _EXACT_SWEEPS = 2**28, 100  # "approximate" is exact within so many steps, plus those of so many sweeps
_BOUND_SWEEPS, _BOUND_TOLERANCE = 100, 1e-3  # the bound's error is about the square of the messages'


def _exact(graph: FactorGraph, effort: Effort) -> Found:
    return exact_marginals(find_route(graph), effort.budget)


def _bp(graph: FactorGraph, effort: Effort) -> Found:
    return _of_messages(graph, Propagation(graph, effort.budget).run(effort), "bp", effort)


def _trw(graph: FactorGraph, effort: Effort) -> Found:
    return _of_messages(graph, Reweighted(graph, effort.budget).run(effort), "trw", effort)


def _gibbs(graph: FactorGraph, effort: Effort) -> Found:
    probabilities, converged, joints = gibbs(graph, effort)
    return Found(probabilities, "gibbs", converged, partial(_log_z, graph, probabilities, None, effort.budget), joints)


def _approximate(graph: FactorGraph, effort: Effort) -> Found:
    route, budget = find_route(graph, find_order), effort.budget
    steps = min(_EXACT_STEPS + _EXACT_SWEEPS * message_steps(graph), budget.seconds * _EXACT_STEPS)
    if not route.order or (route.order.steps <= steps and 2 * route.order.memory <= budget.memory):
        return exact_marginals(route, replace(budget, seconds=inf))
    return _bp(graph, effort)


METHODS: dict[str, Callable[[FactorGraph, Effort], Found]] = {
    "exact": _exact,
    "approximate": _approximate,
    "bp": _bp,
    "trw": _trw,
    "gibbs": _gibbs,
}


def _of_messages(graph: FactorGraph, messages: Propagation, method: str, effort: Effort) -> Found:
    probabilities = messages.probabilities()
    log_z = partial(_log_z, graph, probabilities, messages, effort.budget)
    return Found(probabilities, method, messages.converged, log_z, MessageJoints(messages))


def _log_z(graph: FactorGraph, probabilities: np.ndarray, messages: Propagation | None, spent: Budget) -> LogZ:
    """The bounds, and between them the estimate that goes with the messages: the upper bound itself, or Bethe's."""
    budget = Budget(spent.seconds, memory=spent.memory)
    effort = Effort(budget, _BOUND_SWEEPS, _BOUND_TOLERANCE)
    if isinstance(messages, Reweighted):
        upper = estimate = messages.upper_bound()
    else:
        estimate = (messages or Propagation(graph, budget).run(effort)).bethe()
        upper = Reweighted(graph, budget).run(effort).upper_bound()
    if upper == -inf:
        raise infeasible()
    lower = lower_bound(graph, probabilities, budget)
    lower, upper = lower - _rounding(graph, lower), upper + _rounding(graph, upper)
    return LogZ(min(max(estimate, lower), upper), lower, upper)


def _rounding(graph: FactorGraph, bound: float) -> float:
    return rounding(graph) * (1 + abs(bound))
