"""Exact MAP on any packed graph, by methods that take turns in rounds of growing effort.

A round eliminates exactly if that is cheap enough. Otherwise it lowers the dual, tightens it on short cycles, and
searches under soft arc consistency and under mini-buckets, while annealing finds the scores that they must beat. Effort
triples, so no graph takes much longer than the best of the methods would have alone.

What is done, and in which order, depends on steps alone: never on the limits, the clock or the number of threads. So a
longer solve repeats a shorter one before it goes on, and its answer is no worse.
"""

from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from math import inf
from typing import NamedTuple

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import kept_cells, restrict
from pgmtrack.jit.threads import ahead
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import MOST_ORDERS, Order, find_order, ordering_steps
from pgmtrack.solvers.elimination.junction_tree import eliminate_exactly
from pgmtrack.solvers.relaxation.ascent import Ascent, merge_nested
from pgmtrack.solvers.relaxation.cycles import Cycles
from pgmtrack.solvers.rewrites.components import Components
from pgmtrack.solvers.search.annealing import Annealing
from pgmtrack.solvers.search.mini_buckets import search_buckets
from pgmtrack.solvers.search.propagation import Propagation
from pgmtrack.solvers.search.small_variables import SmallVariables

FIRST_EFFORT = 150_000  # steps, which take about as long as the Python around a round
_GROWTH = 3
_EXACT_SHARE = 6  # multiples of a round's effort, as below


class Shares(NamedTuple):
    """The steps of each method, as multiples of a round's effort. They were set on the public UAI instances."""

    orders: float
    buckets: float
    cycles: float
    propagation: float
    annealing: float


_NEARLY_NARROW = Shares(orders=3, buckets=5, cycles=0.3, propagation=0.3, annealing=0.3)
_WIDE = Shares(orders=3, buckets=0.5, cycles=3, propagation=12, annealing=3)
_HARD = Shares(orders=0.2, buckets=0.5, cycles=3, propagation=4, annealing=8)  # wide, and not proved in _HARD_EFFORT
_HARD_EFFORT = 3e6
_SIMPLIFIED_STEPS = 2.0**24  # a narrower graph is solved in the time that rewriting it would take
_WIDE_STEPS, _WIDE_PAIRWISE_STEPS = 2.0**38, 2.0**30  # of an elimination; the other bounds are tighter on pairs
_SHORTEST = Shares(orders=0, buckets=2e5, cycles=3e6, propagation=2e5, annealing=3e6)  # turns that repay setting up
_PASSES = 20  # nor does a turn repay it, if it is shorter than so many passes over the tables
_HEADWAY = 0.1  # of the gap, in one turn
_PROPAGATED_CELLS, _BYTES_PER_CELL = 2**22, 64
_MANY_VARIABLES = 10_000
_WAIT_SECONDS = 0.1
_THREAD_STEPS = 2**24  # annealing's turn has a thread of its own from this length


def eliminates_at_once(order: Order, budget: Budget, effort: float = FIRST_EFFORT) -> bool:
    return order.steps <= _EXACT_SHARE * effort and order.memory <= budget.memory


def _is_wide(graph: FactorGraph, order: Order) -> bool:
    return order.steps > (_WIDE_STEPS if graph.tables.arities.max(initial=0) > 2 else _WIDE_PAIRWISE_STEPS)


def search(best: Incumbent, budget: Budget, order: Order | None = None, effort: float = FIRST_EFFORT) -> None:
    """The `Search` of a packed graph. However small the budget, there is a bound and a try at an assignment."""
    if order is None and len(best.graph.variables) > _MANY_VARIABLES and best.bound < inf:
        _anneal_first(best, budget)
        if best.closed or budget.over:
            return
    order = order or find_order(best.graph)
    if eliminates_at_once(order, budget, effort):
        eliminate_exactly(best, best.graph, order, budget)
        if best.closed:
            return
    worthwhile = order.steps > _SIMPLIFIED_STEPS
    if worthwhile and (small := SmallVariables.accept(best.graph, order, _is_wide(best.graph, order))):
        for core in small.apply(best, budget):
            search(core, budget, small.rest, effort)
    elif worthwhile and (components := Components.accept(best.graph)):
        for part in components.apply(best, budget):
            search(part, budget, effort=effort)
    else:
        Portfolio(best, budget, order).run(effort)


def _anneal_first(best: Incumbent, budget: Budget) -> None:
    """Get a good answer for a large graph, in about the time that finding an order will take."""
    if _BYTES_PER_CELL * len(best.graph.tables.values) <= budget.memory:
        annealing = Annealing(best.graph)
        with budget.capped(ordering_steps(best.graph)):
            annealing.run(best.states, budget, partial(budget.report, best.gap, len(best.graph.variables)))
        if annealing.best.states is not None:
            best.offer(annealing.best.states)


class Portfolio:
    """The methods at work on one graph, each begun when its turn is first long enough."""

    def __init__(self, best: Incumbent, budget: Budget, order: Order) -> None:
        self.best, self.budget, graph = best, budget, best.graph
        self.order, self.orders, self.merged = order, 1, merge_nested(graph)
        self.ascent = Ascent(self.merged)
        self.pass_steps, self.tightened = self.ascent.steps, False
        self.buckets_lead = False
        self.cycles: Cycles | None = None
        self.propagation: Propagation | None = None
        self.annealing: Annealing | None = None

    @property
    def done(self) -> bool:
        return self.best.closed or self.budget.over

    def run(self, effort: float) -> None:
        best, budget = self.best, self.budget
        effort = max(effort, 4 * self.ascent.steps)
        while True:
            self.ascent.ascend(best, budget, max(1, int(effort / (2 * self.ascent.steps))))
            if self.done:
                return
            equivalent, alive = self.ascent.whole(budget), self.ascent.alive
            if 2 * kept_cells(equivalent, alive) < equivalent.cells.sum():
                break
            shares = (_WIDE if effort < _HARD_EFFORT else _HARD) if _is_wide(best.graph, self.order) else _NEARLY_NARROW
            with self._annealing(shares.annealing * effort):
                self._propagate(equivalent, shares.propagation * effort)
                self._tighten(shares.cycles * effort)
                self._reorder(shares.orders * effort)
                self._branch(equivalent, (_NEARLY_NARROW if self.buckets_lead else shares).buckets * effort)
            effort *= _GROWTH
            if not self.done and eliminates_at_once(self.order, budget, effort * sum(shares) / sum(_NEARLY_NARROW)):
                eliminate_exactly(best, best.graph, self.order, budget)
            if self.done:
                return
        with best.within(restrict(equivalent, alive)) as inner:
            del equivalent, self.ascent, self.merged, self.cycles, self.propagation, self.annealing
            search(inner, budget, effort=max(FIRST_EFFORT, effort / _GROWTH))

    def _reorder(self, steps: float) -> None:
        """Try more orders of elimination, up to so many steps in all."""
        graph = self.best.graph
        while not self.done and self.orders < min(steps / ordering_steps(graph), MOST_ORDERS):
            self.order = min(self.order, find_order(graph, self.orders), key=lambda order: order.steps)
            self.orders += 1
            self.budget.spend(ordering_steps(graph))

    def _branch(self, graph: FactorGraph, steps: float) -> None:
        """Search under mini-buckets, which keep the share of a narrow graph as long as they close much of the gap."""
        if not self.done and steps > _SHORTEST.buckets:
            gap, before = self.best.gap, self.best.bound
            search_buckets(self.best, graph, self.order, self.budget, steps)
            self.buckets_lead = before - self.best.bound > _HEADWAY * gap

    def _tighten(self, steps: float) -> None:
        """Lower the dual on short cycles. If that halves the gap, the searches go on with what it leaves."""
        best, budget = self.best, self.budget
        if self.done or steps < _SHORTEST.cycles:
            return
        if not self.tightened:
            self.tightened, self.cycles = True, Cycles.of(self.merged, budget)
        if self.cycles is None:
            return
        self.cycles.lower(best, budget, steps)
        if self.cycles.stalled:
            if 2 * (self.cycles.bound - best.score) < self.ascent.bound - best.score:
                self.ascent, self.propagation = Ascent(self.cycles.graph), None
            self.cycles = None

    def _propagate(self, graph: FactorGraph, steps: float) -> None:
        cells = graph.cells.sum()
        if self.done or steps < max(_SHORTEST.propagation, _PASSES * cells):
            return
        if cells <= min(_PROPAGATED_CELLS, self.budget.memory / _BYTES_PER_CELL):
            self.propagation = self.propagation or Propagation(graph)
            self.propagation.run(self.best, self.budget, steps)

    @contextmanager
    def _annealing(self, steps: float) -> Iterator[None]:
        """Anneal beside a block. What a long turn finds counts from the block's end, with a thread or without."""
        best, budget = self.best, self.budget
        fits = _BYTES_PER_CELL * len(best.graph.tables.values) <= budget.memory
        if not fits or steps < max(_SHORTEST.annealing, _PASSES * self.pass_steps):
            yield
            return
        annealing = self.annealing = self.annealing or Annealing(best.graph)
        own = Budget(budget.seconds_left, min(steps, budget.steps))
        budget.spend(own.steps)
        turn, report = (
            partial(annealing.run, best.states, own),
            partial(budget.report, best.gap, len(best.graph.variables)),
        )
        future = ahead(turn) if steps >= _THREAD_STEPS else None
        if future is None:
            turn(report)
        if steps < _THREAD_STEPS and annealing.best.states is not None:
            best.offer(annealing.best.states)
        try:
            yield
            if future and not best.closed and future.cancel():
                turn(report)
            elif future and not best.closed:
                while wait([future], _WAIT_SECONDS).not_done:
                    report()
                future.result()
        finally:
            own.seconds = 0  # which stops the thread
        if not best.closed and annealing.best.states is not None:
            best.offer(annealing.best.states)
