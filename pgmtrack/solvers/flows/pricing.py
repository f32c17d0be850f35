"""A count over many variables, replaced by a price on each condition that holds (a Lagrangian relaxation).

The graph without the count is often a cut or a tree. Its best score at any price bounds the whole, and that bound is
convex in the price, so a few solves find its lowest point (Eisner and Severance 1976). There the count jumps past the
wanted one, and a mixture of the two answers meets it.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from pgmtrack.graph.count import Count
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.solvers.answers import Incumbent, tolerance
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.rewrites.rewrite import Search

_FEWEST_VARIABLES = 256  # with fewer, a chain of counters is quick
_MOST_PRICES, _GROWTH = 50, 4
_SOLVE_STEPS_PER_STATE = 2000  # that one price may take, so that a hard rest leaves time for the others


class _Trial(NamedTuple):
    """The best that one price gives, which is a tangent to the bound."""

    price: float
    value: float
    slope: int  # how far the count falls short of the one that its own score prefers
    states: np.ndarray


@dataclass(frozen=True, eq=False)
class Pricing:
    graph: FactorGraph
    count: Count

    @classmethod
    def of(cls, graph: FactorGraph) -> "Pricing | None":
        """None, unless the graph has just one large count."""
        large = [own for own in graph.constraints if isinstance(own, Count) and len(own.sizes) >= _FEWEST_VARIABLES]
        return cls(graph, large[0]) if len(large) == 1 else None

    @property
    def steps(self) -> float:
        return float(_SOLVE_STEPS_PER_STATE * self.graph.variables.starts[-1])

    def solve(self, search: Search, best: Incumbent, budget: Budget) -> None:
        """`search` solves the graph at one price."""
        ends: dict[bool, _Trial] = {}  # by whether the price is too high
        price = 0.0
        for _ in range(_MOST_PRICES):
            trial = self._try(price, search, best, budget)
            if trial is None or not trial.slope or best.closed:
                return
            if len(ends) == 2 and trial.value <= _tangent(ends[False], price) + tolerance(trial.value):
                break
            ends[trial.slope > 0] = trial
            if budget.over:
                break
            if len(ends) < 2:
                price = _GROWTH * price or -float(np.sign(trial.slope))
            else:
                price = (_tangent(ends[True], 0) - _tangent(ends[False], 0)) / (ends[False].slope - ends[True].slope)
        if len(ends) == 2:
            self._mix(ends[True].states, ends[False].states, self._wanted(ends[False].price), best)

    def _wanted(self, price: float) -> int:
        return int((self.count.scores + price * np.arange(len(self.count.scores))).argmax())

    def _try(self, price: float, search: Search, best: Incumbent, budget: Budget) -> _Trial | None:
        graph, count = self.graph, self.count
        charges = [FactorGroup(count.variables[own.scopes], -price * own.tables, own.uses) for own in count.conditions]
        factors = tuple(factor for factor in graph.factors if factor is not count)
        inner = Incumbent(replace(graph, tables=graph.tables.with_groups(charges), factors=factors))
        with budget.capped(self.steps):
            search(inner, budget)
        wanted = self._wanted(price)
        refund = count.scores[wanted] + price * wanted
        best.tighten((inner.score if inner.closed else inner.bound) + refund if refund > -inf else -inf)
        if inner.states is None:
            return None
        best.offer(inner.states)
        budget.report(best.gap, len(graph.variables))
        return _Trial(price, inner.score + refund, wanted - count.total(inner.states), inner.states)

    def _mix(self, few: np.ndarray, many: np.ndarray, wanted: int, best: Incumbent) -> None:
        """Offer the answer with too few, after its first variables have taken over enough from the other."""

        def mixed(first: int) -> np.ndarray:
            return np.append(many[:first], few[first:])

        best.offer(mixed(bisect_left(range(len(few)), wanted, key=lambda first: self.count.total(mixed(first)))))


def _tangent(trial: _Trial, price: float) -> float:
    return trial.value + trial.slope * (price - trial.price)
