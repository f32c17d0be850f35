"""Loopy belief propagation (Pearl 1988): the messages of a tree, sent again and again until they come to rest.

A sweep goes through the variables forward and then back, so each slot of a factor gets about one message. Messages are
damped only once they swing. With weights below one on the factors, the same sweeps are those of `reweighting`.
"""

from copy import copy
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.semiring import SUM
from pgmtrack.solvers.answers import infeasible
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import Forest, Messages, span
from pgmtrack.solvers.elimination.kernels.odds import log_totals
from pgmtrack.solvers.rewrites.packing import require_memory
from pgmtrack.solvers.sums.kernels.loops import add_messages

SWEEPS, TOLERANCE = 500, 1e-6
_DAMPINGS = (0.0, 0.5, 0.75, 0.9)  # the share of the old message in a new one, in the order tried
_PATIENCE = 30  # sweeps without a new lowest change, after which the damping grows
_HEAD_START = 100.0  # added to the beliefs in a start, for one sweep
_MERGED_CELLS = 2**23  # a factor with more entries keeps its own messages, rather than be added to those nested in it


@dataclass(frozen=True)
class Effort:
    """When an approximation stops, and how it draws. None leaves `sweeps` and `tolerance` to the method."""

    budget: Budget
    sweeps: int | None = None
    tolerance: float | None = None
    seed: int | None = 0


def cliques_of(graph: FactorGraph) -> tuple[Forest, np.ndarray]:
    """The factors that send messages, and a forest that says which others are added to them."""
    forest, count = span(graph), len(graph.tables)
    for index, factor in enumerate(graph.factors):
        members = list(forest.members(count + index))
        if np.prod(factor.shape, dtype=float) > _MERGED_CELLS:
            forest.nested[members] = -1
    return forest, forest.cliques(graph)


def slots_of(graph: FactorGraph, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each (factor, axis) of some factors, as `Messages.send` takes them, and its variable."""
    starts, variables = graph.scopes
    arities = starts[factors + 1] - starts[factors]
    owners, axes = factors.repeat(arities), np.arange(arities.sum()) - (arities.cumsum() - arities).repeat(arities)
    return np.column_stack([owners, axes]), variables[starts[owners] + axes]


class Propagation(Messages):
    """A belief is a variable's own scores plus its messages, each times the weight of its factor."""

    def __init__(self, graph: FactorGraph, budget: Budget, weights: np.ndarray | None = None) -> None:
        forest, cliques = cliques_of(graph)
        sends, targets = slots_of(graph, cliques)
        require_memory(2.0 * graph.variables.sizes[targets].sum(dtype=float) + len(graph.tables.values), budget)
        super().__init__(graph, forest, cliques, SUM, kept=True)
        self.weights = np.ones(len(graph.cells)) if weights is None else weights
        self.converged = self.swings = False
        self._unaries, firsts = self.beliefs.copy(), np.flatnonzero(sends[:, 1] == 0)
        arities, order = np.diff(firsts, append=len(sends)), targets.argsort(kind="stable")
        lowest, highest = (end.reduceat(targets, firsts).repeat(arities) for end in (np.minimum, np.maximum))
        forward, back = order[(targets > lowest)[order]], order[(targets < highest)[order]][::-1]
        self._sweep = sends[np.concatenate([forward, back])]

    def run(self, effort: Effort, start: np.ndarray | None = None) -> Self:
        """Sweep until no probability moves by more than the tolerance, or the effort is spent.

        The first sweep favours the assignment `start`, which leads to a resting point near it if there is one.
        """
        if start is not None:
            self.beliefs[self.graph.variables.starts[:-1] + start] += _HEAD_START
        tolerance = TOLERANCE if effort.tolerance is None else effort.tolerance
        before, level, least, waited = self.probabilities(), 0, inf, 0
        for sweep in range(effort.sweeps or SWEEPS):
            if self.shift + self.send(self._sweep, blend=(self.weights, _DAMPINGS[level])) == -inf:
                raise infeasible()
            self._refresh()
            after = self.probabilities()
            change, before = np.abs(after - before).max(initial=0) / (1 - _DAMPINGS[level]), after
            self.converged = bool(change <= tolerance) and (start is None or sweep > 0)
            if self.converged or effort.budget.over:
                break
            least, waited = (change, 0) if change < least else (least, waited + 1)
            if waited > _PATIENCE and level + 1 < len(_DAMPINGS):
                level, least = level + 1, inf
        self.swings = level > 0 and not self.converged
        if self.totals().min(initial=0) == -inf:
            raise infeasible()
        return self

    def _refresh(self) -> None:
        """Add the beliefs up anew, so that no rounding gathers in them."""
        assert self.kept is not None
        self.beliefs[:] = self._unaries
        graph = self.graph
        add_messages(graph.variables.starts, graph.scopes, self.cliques, self.weights, self.kept, self.beliefs)

    def totals(self) -> np.ndarray:
        """The log-sum-exp of each variable's beliefs."""
        return log_totals(self.beliefs, self.graph.variables.starts, np.arange(len(self.graph.variables)))

    def trial(self, sends: np.ndarray) -> tuple[float, np.ndarray]:
        """The shifts and `totals` that sending these at full weight would give. Nothing changes."""
        assert self.kept is not None
        other = copy(self)
        other.beliefs, other.kept = self.beliefs.copy(), (self.kept[0].copy(), self.kept[1])
        return self.shift + other.send(sends, blend=(np.ones(len(self.weights)), 0.0)), other.totals()

    def bethe(self) -> float:
        """The Bethe estimate of log Z: that of each clique alone, less those of the variables that it counts twice.

        Messages that swing estimate nothing, and give -inf.
        """
        sends, targets = slots_of(self.graph, self.cliques)
        shifts, totals = self.trial(sends[sends[:, 1] == 0])
        if self.swings or totals.min(initial=0) == -inf:
            return -inf
        return float(shifts + totals.sum() - totals[targets[sends[:, 1] > 0]].sum())
