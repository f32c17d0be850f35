"""Tree-reweighted belief propagation, and its upper bound on log Z (Wainwright, Jaakkola and Willsky 2005).

The scores are the mean of those of some spanning forests, each of which holds its factors magnified. As log Z is
convex, the mean of the forests' is a bound. Messages move scores between the forests and leave that mean as it is, so
the bound is true wherever they stop, and lowest where they converge.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import greedy_forest
from pgmtrack.graph.semiring import SUM
from pgmtrack.graph.summed import Summed
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import span_slots
from pgmtrack.solvers.sums.propagation import Propagation, cliques_of

_FEWEST_FORESTS = 8  # more would spread the weights only a little more evenly


class Reweighted(Propagation):
    """Each factor's weight is the share of the forests that hold it."""

    def __init__(self, graph: FactorGraph, budget: Budget) -> None:
        forest, cliques = cliques_of(graph)
        self._forests, weights = _cover(graph, cliques), np.ones(len(graph.cells))
        weights[cliques] = np.bincount(np.concatenate(self._forests), minlength=len(weights))[cliques]
        weights[cliques] /= len(self._forests)
        for clique in cliques[forest.nested[cliques] >= 0].tolist():
            weights[list(forest.members(clique))] = weights[clique]
        magnified, self._slack = _magnify(graph, 1 / weights)
        super().__init__(magnified, budget, weights)

    def upper_bound(self) -> float:
        totals, arities = [], np.diff(self.graph.scopes[0])
        for cliques in self._forests:
            steps, _, roots = span_slots(self.graph, np.bincount(cliques, minlength=len(arities)).repeat(arities))
            shifts, beliefs = self.trial(steps[::-1].copy())
            totals.append(shifts + beliefs[roots].sum())
        return float(np.mean(totals)) + self._slack


def _cover(graph: FactorGraph, cliques: np.ndarray) -> list[np.ndarray]:
    """Spanning forests that hold every clique between them. Each prefers the cliques that the others hold least."""
    forests, uses, rng = list[np.ndarray](), np.zeros(len(cliques)), np.random.default_rng(0)
    while len(forests) < _FEWEST_FORESTS or not uses.all():
        order = (uses + rng.random(len(uses))).argsort()
        taken = order[greedy_forest(len(graph.variables), *graph.scopes, cliques[order])]
        uses[taken] += 1
        forests.append(cliques[taken])
    return forests


def _magnify(graph: FactorGraph, powers: np.ndarray) -> tuple[FactorGraph, float]:
    """The graph with each factor times its power; and what the bound gains for those that have to stay as they are."""
    tables, factors, slack = graph.tables, [], 0.0
    # Tables go on sharing their values where their powers are equal.
    kinds = np.unique(powers[: len(tables)], return_inverse=True)[1]
    _, stored, copy_of = np.unique(kinds * len(tables.values) + tables.offsets, return_index=True, return_inverse=True)
    cells = graph.cells[stored]
    offsets = cells.cumsum() - cells
    values = tables.values[np.arange(cells.sum()) + (tables.offsets[stored] - offsets).repeat(cells)]
    magnified = Tables(tables.starts, tables.variables, offsets[copy_of], values * powers[stored].repeat(cells))
    for factor, power in zip(graph.factors, powers[len(tables) :].tolist(), strict=True):
        if power != 1 and hasattr(factor, "times"):
            factor = factor.times(power)
        elif power != 1 and SUM in getattr(factor, "semirings", ()):
            slack += (1 - 1 / power) * factor.bound()  # power * score <= score + (power - 1) * bound
        elif power != 1:
            factor = _Magnified(factor, power)
        factors.append(factor)
    return replace(graph, tables=magnified, factors=tuple(factors)), slack


class _Magnified(Summed):
    """A factor times a power, by its entries."""

    def __init__(self, whole: Factor, power: float) -> None:
        super().__init__([whole])
        self.power = power

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return np.multiply(super().entries(states), self.power, dtype=np.float64)

    def table(self) -> np.ndarray:
        return np.multiply(super().table(), self.power, dtype=np.float64)

    def bound(self) -> float:
        return self.power * super().bound()
