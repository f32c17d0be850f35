"""Exact sums and max-marginals: a way up and a way down a forest, or else a junction tree.

The junction tree's memory is predicted first, and a graph that is too wide is refused before any is spent.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import Restriction
from pgmtrack.graph.semiring import SUM, Semiring
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables
from pgmtrack.solvers.answers import infeasible
from pgmtrack.solvers.budget import MEMORY_LIMIT, Budget
from pgmtrack.solvers.elimination.buckets import Elimination, Order, best_order, find_order
from pgmtrack.solvers.elimination.forest import Forest, TreeMessages, span
from pgmtrack.solvers.elimination.junction_tree import require_narrow
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import pack, require_memory
from pgmtrack.solvers.sums.joints import BucketJoints, Joints, MessageJoints, ScaledJoints, SlicedJoints
from pgmtrack.solvers.sums.marginals import Found
from pgmtrack.solvers.sums.scaled import ScaledForest, ascend_in_odds

_NUMBERS_PER_STATE = 4  # a belief, a message each way and a probability
_PART, _HOPELESS_BYTES = 4000, 2.0**55  # variables that are ordered alone, and the memory that settles it
_SECONDS_PER_STEP, _SILENT_SECONDS = 1e-9, 30  # of one way through a junction tree; a longer run is announced
_ADVICE = (
    'Use marginals(graph, method="approximate"), or --method approximate in the shell, which also bounds log Z. Or '
    'clamp some variables, or find the best assignment alone with solve(graph, "auto").'
)


@dataclass(frozen=True, eq=False)
class WayUp:
    """The messages toward the roots, of the graph itself or of what was left when its evidence was sliced out."""

    graph: FactorGraph
    passes: ScaledForest | TreeMessages | Elimination
    total: float  # the best score, or log Z
    sliced: Restriction | None

    def among_all(self, values: np.ndarray, missing: float) -> np.ndarray:
        """Values of the states that survived slicing, among all the graph's states."""
        if self.sliced is None:
            return values
        starts = self.graph.variables.starts
        spread = np.full(starts[-1], missing)
        spread[self.sliced.kept + starts[:-1].repeat(self.sliced.graph.variables.sizes)] = values
        return spread


@dataclass(frozen=True, eq=False)
class Route:
    """The forest or the order of elimination, of the graph itself or of what is left once evidence is sliced out."""

    graph: FactorGraph
    sliced: Restriction | None
    forest: Forest
    order: Order | None  # None, if there is no cycle

    @property
    def inner(self) -> FactorGraph:
        return self.sliced.graph if self.sliced else self.graph


def find_route(graph: FactorGraph, ordering: Callable[[FactorGraph], Order] = best_order) -> Route:
    inner, forest, sliced = graph, span(graph), None
    if forest.loops and (restricted := slice_evidence(graph)).graph is not graph:
        inner, forest, sliced = restricted.graph, span(restricted.graph), restricted
    if not forest.loops:
        return Route(graph, sliced, forest, None)
    order = _hopeless_part(inner, forest, _PART // 4) or _hopeless_part(inner, forest, _PART) or ordering(inner)
    return Route(graph, sliced, forest, with_tables(order, inner))


def _hopeless_part(graph: FactorGraph, forest: Forest, part: int) -> Order | None:
    """An order that begins with a neighbourhood of a large graph, if that alone is far too wide; else None."""
    (starts, variables), sizes = graph.scopes, graph.variables.sizes
    if len(sizes) < 4 * part:
        return None
    near = np.unique(variables[starts[forest.steps[:part, 0], None] + np.arange(2)])  # the steps are breadth first
    slots = np.flatnonzero(np.isin(variables, near))
    own_starts = np.unique(slots.searchsorted(starts))
    scopes = Tables(
        own_starts, near.searchsorted(variables[slots]), np.zeros(len(own_starts) - 1, np.int64), np.empty(0)
    )
    order = find_order(FactorGraph(Variables(range(len(near)), sizes[near]), scopes))
    if order.memory < _HOPELESS_BYTES:
        return None
    return replace(order, variables=np.concatenate([near[order.variables], np.delete(np.arange(len(sizes)), near)]))


def way_up(route: Route, budget: Budget, semiring: Semiring, two_way: bool = False, traced: bool = False) -> WayUp:
    """Messages that can go back down if they are `two_way`, and from which assignments can be `traced`."""
    passes: ScaledForest | TreeMessages | Elimination
    if semiring is SUM:  # as for a best assignment, a lower limit than the default is for tables
        states = float(route.inner.variables.starts[-1])
        require_memory(states * (_NUMBERS_PER_STATE if two_way else 1), Budget(memory=max(budget.memory, MEMORY_LIMIT)))
    if route.order:
        require_narrow(route.order, budget, "exact marginals or samples", _ADVICE, copies=1 + two_way)
        if (seconds := (1 + two_way) * route.order.steps * _SECONDS_PER_STEP) > _SILENT_SECONDS:
            print(
                f"An exact answer will take about {seconds:,.0f} s. Ctrl-C stops. {_ADVICE}",
                file=sys.stderr,
                flush=True,
            )
        passes = Elimination(pack(route.inner, budget), route.order, semiring=semiring)
        total = passes.ascend(budget)
    elif semiring is SUM and not traced and (scaled := ascend_in_odds(route.inner, route.forest)):
        passes, total = scaled, scaled.log_z
    else:
        passes = TreeMessages(route.inner, route.forest, semiring, two_way)
        total = passes.total()
    if total is None or total == -inf:
        raise infeasible()
    return WayUp(route.graph, passes, total, route.sliced)


def with_tables(order: Order, graph: FactorGraph) -> Order:
    """The order with the memory of the factors that a junction tree writes out as tables."""
    return replace(order, memory=order.memory + 8 * graph.cells[len(graph.tables) :].sum(dtype=float))


def exact_marginals(route: Route, budget: Budget) -> Found:
    up = way_up(route, budget, SUM, two_way=True)
    probabilities = up.passes.marginals()
    joints: Joints
    match up.passes:
        case ScaledForest():
            joints = ScaledJoints(up.passes)
        case TreeMessages():
            joints = MessageJoints(up.passes)
        case Elimination():
            joints = BucketJoints(up.passes)
    if up.sliced:
        joints = SlicedJoints(joints, up.sliced, route.graph.variables.sizes, probabilities)
    return Found(up.among_all(probabilities, 0.0), "exact", True, up.total, joints)
