"""Variable elimination on a packed graph: the choice of an order, its predicted cost, and the passes over its buckets.

The buckets are the cliques of a junction tree. Time is the sum of their cells, and memory that of their messages.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.jit.threads import in_chunks
from pgmtrack.solvers.budget import SLICE_STEPS, Budget
from pgmtrack.solvers.elimination.kernels import branching
from pgmtrack.solvers.elimination.kernels.buckets import Buckets, plan_buckets
from pgmtrack.solvers.elimination.kernels.elimination import eliminate
from pgmtrack.solvers.elimination.kernels.ordering import min_fill

_STEPS_PER_CELL = 2  # of a clique: its inputs are added, and then it is reduced
_ORDERING_STEPS = 1000  # per slot of the graph, for one order
MOST_ORDERS = 32
_ALONE_STEPS = 2**21  # a bucket with more work than this is worth sharing between threads
_PIECES = 64  # into which they divide it
_HOPELESS_BITS = 45  # no other order brings a clique this large within reach
_CROWDED = 48  # edges per variable


@dataclass(frozen=True, eq=False)
class Order:
    variables: np.ndarray  # in order of elimination
    cliques: np.ndarray  # (variables,): the cells of each one's bucket
    steps: float
    memory: float  # bytes
    last: int = 0  # how many variables were kept for last

    @property
    def hopeless(self) -> bool:
        return self.steps > 2.0**_HOPELESS_BITS


def find_order(graph: FactorGraph, attempt: int = 0, last: np.ndarray | None = None) -> Order:
    """A min-fill order. Odd attempts weigh variables by their states, and later ones break ties at random.

    `last` is a mask of variables that go after all others. The cliques of a hopeless order are lower bounds.
    """
    sizes = graph.variables.sizes
    if _is_crowded(graph):
        degrees = np.bincount(graph.scopes[1], minlength=len(sizes))
        cliques = np.where(np.arange(len(sizes)) == degrees.argmax(), 2.0**_CROWDED * sizes, sizes)
        return _order(graph, degrees.argsort(kind="stable"), cliques)
    bits = np.log2(sizes)
    weights = np.ceil(2 * bits).astype(np.int64) + 1 if attempt % 2 else np.ones(len(sizes), np.int64)
    ties = np.random.default_rng(attempt).permutation(len(sizes)) if attempt > 1 else np.arange(len(sizes))
    last = np.zeros(len(sizes), bool) if last is None else last
    variables, clique_bits = min_fill(*graph.scopes, weights, bits, ties, last)
    return _order(graph, variables, np.exp2(np.minimum(clique_bits, 900)), int(last.sum()))


def _order(graph: FactorGraph, variables: np.ndarray, cliques: np.ndarray, last: int = 0) -> Order:
    memory = 8 * (float((cliques / graph.variables.sizes).sum()) + len(graph.tables.values))
    return Order(variables, cliques, _STEPS_PER_CELL * float(cliques.sum()), memory, last)


def _is_crowded(graph: FactorGraph) -> bool:
    """Whether edges are so many that every order is hopeless: a graph of width w has under w per variable.

    Counting the fill of such a graph would take cubic time.
    """
    (starts, variables), count = graph.scopes, len(graph.variables)
    if len(starts) <= _CROWDED * count:
        return False
    firsts = starts[:-1][np.diff(starts) > 1]
    a, b = variables[firsts], variables[firsts + 1]
    edges = np.sort(np.minimum(a, b) * count + np.maximum(a, b))
    return bool(np.count_nonzero(np.diff(edges)) > _CROWDED * count)


def ordering_steps(graph: FactorGraph) -> float:
    return _ORDERING_STEPS * (len(graph.scopes[1]) + 50)


def best_order(graph: FactorGraph, last: np.ndarray | None = None) -> Order:
    """The cheapest of as many orders as take a fraction of the time of the elimination itself."""
    best = find_order(graph, 0, last)
    for attempt in range(1, MOST_ORDERS):
        if best.hopeless or 4 * attempt * ordering_steps(graph) > best.steps:
            break
        best = min(best, find_order(graph, attempt, last), key=lambda order: order.steps)
    return best


class Elimination:
    """The buckets of an order, split where they would pass `limit` cells. No message takes memory before `ascend`.

    The variables that the order keeps for last are maximised over, whatever the semiring of the others.
    """

    def __init__(self, graph: FactorGraph, order: Order, limit: float = inf, semiring: Semiring = MAX) -> None:
        self.graph, self.semiring = graph, semiring
        buckets, self._starts, self._variables, cells = plan_buckets(graph.packed, graph.cells, order.variables, limit)
        self.buckets, self._cells = Buckets(*buckets), cells[len(graph.tables) :]
        self._work = _STEPS_PER_CELL * self._cells * graph.variables.sizes[self.buckets.eliminated]
        self._sums = self.buckets.stages[len(order.variables) - order.last] if semiring is SUM else 0  # the first steps
        self.steps = float(self._work.sum())
        self.memory = 8.0 * (self._cells.sum() + len(graph.tables.values))

    def ascend(self, budget: Budget, gap: float = inf) -> float | None:
        """Compute every message, and return the total: the optimum, a bound, or log Z. None, if the budget ends."""
        tables = self.graph.tables
        ends = len(tables.values) + self._cells.cumsum()
        values = np.empty(len(tables.values) + self._cells.sum())
        values[: len(tables.values)] = tables.values
        offsets = np.concatenate([tables.offsets, ends - self._cells])
        self.pool = self.graph.packed._replace(
            starts=self._starts, variables=self._variables, offsets=offsets, values=values
        )
        for index, (steps, start, stop, work) in enumerate(self._slices()):
            if index:
                budget.report(gap, len(self.graph.variables))
                if budget.over:
                    return None
            in_chunks(partial(self._share, steps, start, stop), _PIECES if len(steps) == 1 else 1, work)
            budget.spend(work)
        return float(values[offsets[self._starts[1:] == self._starts[:-1]]].sum())

    def parts_of_total(self) -> np.ndarray:
        """One for each variable; those of a connected part of the graph add up to its own total."""
        first = len(self.graph.tables)
        (ends,) = (np.diff(self._starts[first:]) == 0).nonzero()
        totals = self.pool.values[self.pool.offsets[first + ends]]
        return np.bincount(self.buckets.eliminated[ends], totals, len(self.graph.variables))

    def trace(self, count: int = 1, rng: np.random.Generator | None = None) -> np.ndarray:
        """The best assignment, or `count` draws, shaped (count, variables)."""
        states = np.zeros((count, len(self.graph.variables)), np.int64)
        branching.descend(self.pool, self.buckets, states, rng)
        return states

    def marginals(self) -> np.ndarray:
        """For every state, how far its best assignment is below the best; or, under `SUM`, its probability."""
        return self._descend(np.full(len(self.graph.tables), -1), 0)[1]

    def table_marginals(self) -> np.ndarray:
        """The same for every entry of the tables that have variables. One table follows another, even if shared."""
        cells = self.graph.cells
        return self._descend(cells.cumsum() - cells, cells.sum())[0][: cells.sum()].copy()

    def _descend(self, targets: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
        nothing, everything = (0.0, 1.0) if self.semiring is SUM else (-inf, 0.0)
        messages = room + self._cells.cumsum() - self._cells
        entries, states = np.full(room + self._cells.sum(), nothing), np.full(self.pool.places[-1], nothing)
        entries[messages[np.diff(self._starts[len(targets) :]) == 0]] = everything
        down = entries, states, np.concatenate([targets, messages])
        for steps, start, stop, _ in reversed(list(self._slices())):
            eliminate(self.pool, self.buckets, steps[::-1].copy(), (start, stop), self.semiring is SUM, down)
        return entries, states

    def _slices(self) -> Iterator[tuple[np.ndarray, float, float, float]]:
        """Runs of small steps, and shares of large ones, each with its work."""
        if self.steps <= _ALONE_STEPS and self._sums in (0, len(self._work)):
            yield np.arange(len(self._work)), 0.0, 1.0, self.steps
            return
        alone = (self._work > _ALONE_STEPS).nonzero()[0]
        full = np.diff(self._work.cumsum() // SLICE_STEPS).nonzero()[0] + 1
        cuts = np.unique(np.concatenate([alone, alone + 1, full, [self._sums]]))
        for steps in filter(len, np.split(np.arange(len(self._work)), cuts)):
            work = float(self._work[steps].sum())
            shares = 1 + int(work // SLICE_STEPS) * (len(steps) == 1)
            for share in range(shares):
                yield steps, share / shares, (share + 1) / shares, work / shares

    def _share(self, steps: np.ndarray, start: float, stop: float, first: int, last: int) -> None:
        pieces = _PIECES if len(steps) == 1 else 1
        share = tuple(start * (1 - piece / pieces) + stop * (piece / pieces) for piece in (first, last))
        eliminate(self.pool, self.buckets, steps, (share[0], share[1]), bool((steps[:1] < self._sums).any()), None)
