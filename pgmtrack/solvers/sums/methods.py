"""The methods that `marginals` offers, by name. Every approximation gets the same true bounds on log Z."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.semiring import SUM
from pgmtrack.solvers.answers import infeasible, rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import Order, best_order, find_order
from pgmtrack.solvers.elimination.forest import message_steps
from pgmtrack.solvers.sums.exact import exact_marginals, find_route
from pgmtrack.solvers.sums.gibbs import gibbs
from pgmtrack.solvers.sums.joints import MessageJoints, MixedJoints
from pgmtrack.solvers.sums.lower_bounds import lower_bound, short_search
from pgmtrack.solvers.sums.marginals import Found, LogZ
from pgmtrack.solvers.sums.propagation import Effort, Propagation
from pgmtrack.solvers.sums.reweighting import Reweighted

_EXACT_STEPS, _EXACT_SWEEPS = 2**28, 100  # "approximate" is exact within so many steps, plus those of so many sweeps
_TOLERANCE = 1e-4  # of "approximate", far below the error of the messages themselves
_RESTARTED_STEPS = 2**19  # in a graph whose sweep takes more, modes are local, and one restart says little of them
_BETTER_ORDER = 16  # the factor in steps that trying more orders may gain
_DOUBTED = 0.1  # a probability, as a share of its variable's highest
_SLIGHT = 10.0  # a mode whose log Z is this far below the best one's is dropped
_BOUND_SWEEPS, _BOUND_TOLERANCE = 100, 1e-3  # the bound's error is about the square of the messages'


def _exact(graph: FactorGraph, effort: Effort) -> Found:
    return exact_marginals(find_route(graph), effort.budget)


def _bp(graph: FactorGraph, effort: Effort) -> Found:
    return _of_messages(graph, Propagation(graph, effort.budget).run(effort), "bp", effort)


def _trw(graph: FactorGraph, effort: Effort) -> Found:
    return _of_messages(graph, Reweighted(graph, effort.budget).run(effort), "trw", effort)


def _gibbs(graph: FactorGraph, effort: Effort, start: np.ndarray | None = None) -> Found:
    probabilities, converged, joints = gibbs(graph, effort, start)
    return Found(probabilities, "gibbs", converged, partial(_log_z, graph, probabilities, None, effort.budget), joints)


def _approximate(graph: FactorGraph, effort: Effort) -> Found:
    """Exact if that is quick, and otherwise messages; or samples near the best assignment, if messages don't rest.

    Messages rest in one mode. To find others, they start again from each variable's runner-up state; and, if that
    ends elsewhere, from the best assignment.
    """
    budget = effort.budget
    steps = min(_EXACT_STEPS + _EXACT_SWEEPS * message_steps(graph), budget.seconds * _EXACT_STEPS)
    route = find_route(graph, partial(_promising_order, steps))
    if not route.order or (route.order.steps <= steps and 2 * route.order.memory <= budget.memory):
        return exact_marginals(route, replace(budget, seconds=inf))
    effort = replace(effort, tolerance=_TOLERANCE) if effort.tolerance is None else effort
    runs = [Propagation(graph, budget).run(effort)]
    variables, found = graph.variables, runs[0].probabilities()
    others = variables.favourites(np.where(found == variables.totals(found).repeat(variables.sizes), -1, found))
    if message_steps(graph) <= _RESTARTED_STEPS and not budget.over and _doubts(graph, found, others):
        runs.append(Propagation(graph, budget).run(effort, others))
    is_settled = all(run.converged for run in runs) and np.abs(runs[-1].probabilities() - found).max() < _DOUBTED
    best = None if is_settled or budget.over else short_search(graph, budget)
    if best is not None and not budget.over and _doubts(graph, found, best):
        runs.append(Propagation(graph, budget).run(effort, best))
    if resting := [run for run in runs if run.converged]:
        return _weighed(graph, resting, effort)
    if best is None or budget.over or effort.sweeps:
        return _of_messages(graph, runs[0], "bp", effort)
    return _gibbs(graph, replace(effort, tolerance=None), best)


def _promising_order(steps: float, graph: FactorGraph) -> Order:
    first = find_order(graph)
    return best_order(graph) if steps / _BETTER_ORDER < first.steps < steps * _BETTER_ORDER else first


def _doubts(graph: FactorGraph, probabilities: np.ndarray, states: np.ndarray) -> bool:
    """Whether the marginals all but rule out some of these states, which may then belong to another mode."""
    variables = graph.variables
    return bool((probabilities[variables.starts[:-1] + states] < _DOUBTED * variables.totals(probabilities)).any())


def _weighed(graph: FactorGraph, runs: list[Propagation], effort: Effort) -> Found:
    """Resting points far apart are modes, and count by their estimates of Z. Of near ones the likelier counts alone."""
    modes, found, estimates = list[Propagation](), list[np.ndarray](), list[float]()
    for estimate, run in sorted(((run.bethe(), run) for run in runs), key=lambda pair: -pair[0]):
        own = run.probabilities()
        is_apart = all(np.abs(own - other).max() > 1 - _DOUBTED for other in found)
        # The joint of a large factor is never written out, and so can't be mixed.
        if not modes or (is_apart and estimate > estimates[0] - _SLIGHT and not run.unpacked):
            modes, found, estimates = [*modes, run], [*found, own], [*estimates, estimate]
    if len(modes) == 1:
        return _of_messages(graph, modes[0], "bp", effort)
    total = float(SUM.total(np.array(estimates)))
    weights, log_z = np.exp(np.array(estimates) - total), partial(_log_z, graph, found[0], total, effort.budget)
    return Found(weights @ np.array(found), "bp", True, log_z, MixedJoints([*map(MessageJoints, modes)], weights))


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


def _log_z(graph: FactorGraph, probabilities: np.ndarray, messages: Propagation | float | None, spent: Budget) -> LogZ:
    """The bounds, and between them an estimate: the one given, that of the messages, or else that of new ones."""
    budget = Budget(spent.seconds, memory=spent.memory)
    effort = Effort(budget, _BOUND_SWEEPS, _BOUND_TOLERANCE)
    if isinstance(messages, Reweighted):
        upper = estimate = messages.upper_bound()
    else:
        messages = Propagation(graph, budget).run(effort) if messages is None else messages
        estimate = messages.bethe() if isinstance(messages, Propagation) else messages
        upper = Reweighted(graph, budget).run(effort).upper_bound()
    if upper == -inf:
        raise infeasible()
    lower = lower_bound(graph, probabilities, budget)
    lower, upper = lower - _rounding(graph, lower), upper + _rounding(graph, upper)
    return LogZ(min(max(estimate, lower), upper), lower, upper)


def _rounding(graph: FactorGraph, bound: float) -> float:
    return rounding(graph) * (1 + abs(bound))
