"""Boxes of any graph, each solved by any exact solver (Lawler 1972).

A pose has up to one child per variable. Bounds on the states keep most children from being solved: exact max-marginals
if the graph is narrow, and otherwise those that the dual gives for the whole graph.
"""

from dataclasses import replace
from functools import cached_property
from math import inf

import numpy as np

from pgmtrack.errors import InfeasibleError, SolverError
from pgmtrack.graph.counters import with_counters
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import Restriction, restrict
from pgmtrack.graph.scoring import score
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.answers import Incumbent, rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import find_order
from pgmtrack.solvers.elimination.forest import span
from pgmtrack.solvers.flows.assignment import Flow
from pgmtrack.solvers.n_best.boxes import Box
from pgmtrack.solvers.registry import Solver
from pgmtrack.solvers.relaxation.ascent import Ascent
from pgmtrack.solvers.relaxation.optimistic import has_costly
from pgmtrack.solvers.search.conditioning import has_many_states
from pgmtrack.solvers.solving import solve_within
from pgmtrack.solvers.sums.inference import max_marginals

NARROW_STEPS = 2**18  # per variable: max-marginals then cost less than the children that they save
DUAL_PASSES = 30


class Unproved(Exception):
    """The time ran out in the solve of a box."""

    def __init__(self, solution: Solution | None) -> None:
        self.solution = solution  # the best so far, if the box held every assignment


class SolverSpace:
    """A `Space` of all the graph's states."""

    def __init__(self, graph: FactorGraph, solver: Solver, floor: float, budget: Budget) -> None:
        self.graph, self.solver, self.floor, self.budget = graph, solver, floor, budget
        self.starts = graph.variables.starts
        self.kept = np.arange(self.starts[-1]) - self.starts[:-1].repeat(graph.variables.sizes)

    @cached_property
    def _narrow(self) -> bool:
        graph = self.graph
        if has_costly(graph):
            return False
        return not span(graph).loops or find_order(graph).steps <= NARROW_STEPS * len(graph.variables)

    def _first_bounds(self) -> np.ndarray:
        suits_dual = not (has_costly(self.graph) or self._narrow or has_many_states(self.graph, span(self.graph)))
        return _dual_bounds(self.graph) if suits_dual else np.full(len(self.kept), inf)

    def _part(self, mask: np.ndarray) -> Restriction:
        return restrict(self.graph, mask)

    def _bounds(self, part: FactorGraph, states: np.ndarray) -> np.ndarray | None:
        """Bounds on the states of a part, if they come cheaply."""
        return np.concatenate(list(max_marginals(part).values())) if self._narrow else None

    def whole(self) -> Box | None:
        states, bounds = np.arange(len(self.kept), dtype=np.uint32), self._first_bounds()
        return self.narrow(Box(inf, states, states, self.starts, bounds), bounds > -inf)

    def narrow(self, box: Box, keep: np.ndarray) -> Box | None:
        states, mask = box.states[keep], np.zeros(len(self.kept), bool)
        mask[states] = True
        if not self.graph.variables.count(mask).all():
            return None
        part = self._part(mask)
        try:
            solution = solve_within(part.graph, self.solver, self.budget, None, {})
        except InfeasibleError:
            return None
        chosen = part.lift(solution.states)
        if not solution.optimal and self.budget.over:
            is_first = box.score == inf and solution.score >= self.floor and solution.score > -inf
            raise Unproved(replace(solution, graph=self.graph, states=chosen) if is_first else None)
        if not solution.optimal:
            raise SolverError('N-best needs a solver that proves its answers, and this one did not. Use solver="auto".')
        value, best = score(self.graph, chosen), (chosen + self.starts[:-1]).astype(np.uint32)
        if value < self.floor:
            return None
        if not len(states) or (bounds := self._bounds(part.graph, states)) is None:
            bounds = box.bounds[keep]
        bounds = np.minimum(bounds + rounding(self.graph) * (1 + abs(value)), value)
        bounds[states.searchsorted(best)] = value
        alive = (bounds >= self.floor) & (bounds > -inf)
        return Box(value, best, states[alive], states[alive].searchsorted(self.starts), bounds[alive])


class ConstrainedSpace(SolverSpace):
    """A box only forbids states, so that constraints stay whole. For an assignment this is Murty's method (1968)."""

    def _first_bounds(self) -> np.ndarray:
        if Flow.of(self.graph) or has_costly(tables := with_counters(self.graph)):
            return np.full(len(self.kept), inf)
        return _dual_bounds(tables)[: len(self.kept)]

    def _part(self, mask: np.ndarray) -> Restriction:
        graph, each = self.graph, np.arange(len(self.starts))
        forbidding = Tables(each, each[:-1], self.starts[:-1], np.where(mask, 0, -inf))
        tables = Tables.join([graph.tables.ungrouped, forbidding], graph.dtype).with_groups(graph.tables.groups)
        return Restriction(replace(graph, tables=tables), self.kept)

    def _bounds(self, part: FactorGraph, states: np.ndarray) -> np.ndarray | None:
        return flow.ceilings()[states] if (flow := Flow.of(part)) else None


def _dual_bounds(graph: FactorGraph) -> np.ndarray:
    """For every state, the dual's bound less how far the state is from its variable's favourite."""
    ascent, budget, variables = Ascent(graph), Budget(), graph.variables
    ascent.lower(Incumbent(graph), budget, DUAL_PASSES)
    degrees = np.bincount(ascent.graph.scopes[1], minlength=len(variables))
    if ascent.bound == -inf or not ascent.spread(budget):
        return np.full(variables.starts[-1], -inf)
    # A variable has kept one share of its preferences, and given one to each of its factors.
    behind = ascent.multipliers.kept - variables.totals(ascent.multipliers.kept).repeat(variables.sizes)
    return ascent.bound + behind * (1 + degrees).repeat(variables.sizes)
