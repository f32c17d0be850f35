"""The dual of a graph, lowered by sequential tree-reweighted message passing (Kolmogorov 2006, 2015).

A pass costs one message per table. It gives a bound, rules out states that can't beat the incumbent, and leaves an
equivalent graph in which most variables have one clear favourite.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.packed import table_scores
from pgmtrack.graph.kernels.slicing import gather_cliques
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.tables import Tables, ranges
from pgmtrack.solvers.answers import Incumbent, rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import span
from pgmtrack.solvers.relaxation.kernels import sweeps
from pgmtrack.solvers.rewrites.components import subgraph
from pgmtrack.solvers.rewrites.packing import UNSHARED_CELLS, require_memory

_STEPS_PER_SLOT, _STEPS_PER_PASS = 40, 10_000  # the fixed work of a visit and of a call, in the time of table entries
_FIRST_PAIRS = 4
_STALL = 0.005  # a pair of passes must gain this share of the gap, or of all gains so far, for another to follow


class Ascent:
    """The multipliers between a graph's variables and its factors of two or more variables.

    `lower` and `spread` work on every kind of factor, without a copy. All else needs a packed graph in float64.
    """

    def __init__(self, graph: FactorGraph) -> None:
        scores, self.constant = unary_scores(graph)
        unary, self._rounding = scores.astype(np.float64, copy=False), rounding(graph)
        tables = graph.tables.take((graph.tables.arities > 1).nonzero()[0])
        tables = replace(tables, values=tables.values.astype(np.float64, copy=False))
        self.graph = graph = replace(graph, tables=tables, factors=tuple(f for f in graph.factors if len(f.scope) > 1))
        count, (starts, variables) = len(graph.variables), graph.scopes
        arities = starts[1:] - starts[:-1]
        owners, shapes = np.arange(len(arities)).repeat(arities), graph.variables.sizes[variables]
        self._degrees = np.bincount(variables, minlength=count)
        firsts, slots = np.concatenate([[0], self._degrees.cumsum()]), variables.argsort(kind="stable")
        vectors = np.zeros(shapes.sum()), unary, unary.copy(), unary.copy()
        self.multipliers = sweeps.Multipliers(firsts, slots, owners, shapes, shapes.cumsum() - shapes, *vectors)
        costs = np.append(graph.cells[: len(tables)], [factor.cost for factor in graph.factors])
        self.steps = float(costs @ (arities - 1) + _STEPS_PER_SLOT * len(variables) + len(unary) + _STEPS_PER_PASS)
        self.bound, self._highest, self.stalled = np.inf, -np.inf, False
        self.decoded: np.ndarray | None = None
        room = max(graph.cells[: len(tables)][tables.arities > 2].max(initial=1), graph.variables.sizes.max())
        self._work = np.empty((sweeps.WORK_ROWS, room))

        # A variable takes from the tables that a pass has already met, and hands out to those that it will meet again.
        met = variables > np.minimum.reduceat(variables, starts[:-1])[owners]
        ahead = variables < np.maximum.reduceat(variables, starts[:-1])[owners]
        most = np.maximum(np.bincount(variables, met, count), np.bincount(variables, ahead, count))[variables]
        self._passes = [(np.arange(count), met, ahead / most), (np.arange(count)[::-1].copy(), ahead, met / most)]

    @property
    def alive(self) -> np.ndarray:
        """The mask of the states that have not been ruled out."""
        return self.multipliers.unary > -np.inf

    def lower(self, best: Incumbent, budget: Budget, pairs: int = 1) -> None:
        """Pass forward and back, `pairs` times or until the bound stalls or the budget ends."""
        for _ in range(pairs):
            before = self.bound
            for order, takes, shares in self._passes:
                if self.bound > best.floor:
                    self.bound = self.constant + self.sweep(order, takes, shares, self._margin(best))
                    self._highest = max(self._highest, self.bound)
            best.tighten(self.bound)
            budget.spend(2 * self.steps)
            budget.report(best.gap, len(self.graph.variables))
            self.stalled = before - self.bound <= _STALL * min(self.bound - best.score, self._highest - self.bound)
            if best.closed or budget.over or self.stalled:
                break

    def ascend(self, best: Incumbent, budget: Budget, pairs: int) -> None:
        """`lower`, and then offer an assignment, which is kept as `decoded`.

        The first call is short, and ends whatever the budget. A later one that the budget cuts short offers nothing,
        since a longer solve would not come across the same assignment.
        """
        if self.decoded is None:
            self.lower(best, own := Budget(steps=_FIRST_PAIRS * 2 * self.steps), pairs)
            budget.spend(_FIRST_PAIRS * 2 * self.steps - own.steps)
        else:
            self.lower(best, budget, pairs)
        if not best.closed and (self.decoded is None or not budget.over):
            self.decoded = sweeps.decode(self.graph.packed, self.multipliers, self._passes[0][0], self._work)
            best.offer(self.decoded)

    def sweep(self, order: np.ndarray, takes: np.ndarray, shares: np.ndarray, margin: float = np.inf) -> float:
        packed, multipliers = self.graph.packed, self.multipliers
        if not self.graph.factors:
            return sweeps.sweep(packed, multipliers, order, takes, shares, margin, self._work)
        bound, compiled = 0.0, takes & (multipliers.owners < len(self.graph.tables))
        for variable in order[:, None]:
            for slot in multipliers.slots[multipliers.firsts[variable[0]] : multipliers.firsts[variable[0] + 1]]:
                if takes[slot] and not compiled[slot]:
                    self._take(slot)
            bound += sweeps.sweep(packed, multipliers, variable.copy(), compiled, shares, margin, self._work)
        return bound

    def _take(self, slot: int) -> None:
        """What the kernel does for a packed table, for another kind."""
        multipliers = self.multipliers
        factor, first = self.graph.factor(multipliers.owners[slot]), self.graph.scopes[0][multipliers.owners[slot]]
        places = multipliers.places[first : first + len(factor.shape)]
        vectors = [multipliers.vectors[place:][:size] for place, size in zip(places, factor.shape, strict=True)]
        message = factor.message(int(slot - first), [vector.astype(factor.dtype) for vector in vectors])
        vectors[slot - first][:] = np.where(message > -np.inf, -message, -np.inf)

    def spread(self, budget: Budget) -> bool:
        """Share each variable's preferences evenly between it and its tables. False, if nothing is feasible."""
        variables = self.graph.scopes[1]
        budget.spend(2 * self.steps)
        return (
            self.sweep(self._passes[0][0], np.ones(len(variables), bool), 1 / (1 + self._degrees[variables])) > -np.inf
        )

    @contextmanager
    def trying(self, variables: np.ndarray) -> Iterator[None]:
        """Let a block visit these variables, and then put their multipliers back as they were."""
        own, sizes = self.multipliers, self.graph.variables.sizes
        slots = own.slots[ranges(own.firsts[variables], self._degrees[variables])]
        entries = ranges(own.places[slots], own.shapes[slots])
        states = ranges(self.graph.variables.starts[variables], sizes[variables])
        before = own.vectors[entries], own.unary[states], own.kept[states]
        yield
        own.vectors[entries], own.unary[states], own.kept[states] = before

    def peaks(self) -> np.ndarray:
        """The maximum of each table plus its multipliers."""
        peaks, room = np.empty(len(self.graph.tables)), np.empty(self.graph.cells.max(initial=0))
        sweeps.add_multipliers(self.graph.packed, self.multipliers, np.arange(len(peaks)), room, True, peaks)
        return peaks

    def scores(self, states: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """The entry of each table, or of the `chosen` ones, plus its multipliers, under an assignment."""
        tables, places = self.graph.tables, self.multipliers.places
        if chosen is not None:
            tables, places = tables.take(chosen), places[tables.slots(chosen)[1]]
        added = np.add.reduceat(self.multipliers.vectors[places + states[tables.variables]], tables.starts[:-1])
        return table_scores(self.graph.pack(tables), states) + added

    def part(self, variables: np.ndarray, tables: np.ndarray, budget: Budget, constant: float = 0.0) -> FactorGraph:
        """The graph of some variables and of tables among them, with the multipliers made part of the scores."""
        sizes, starts = self.graph.variables.sizes, self.graph.variables.starts
        cells = np.concatenate([self.graph.cells[tables], sizes[variables], [1]])
        offsets = cells.cumsum() - cells
        require_memory(cells.sum(), budget)
        values = np.empty(cells.sum())
        sweeps.add_multipliers(self.graph.packed, self.multipliers, tables, values, False, np.empty(len(tables)))
        own = np.arange(offsets[len(tables)], len(values) - 1)
        values[own] = self.multipliers.kept[
            own + (starts[variables] - offsets[len(tables) : -1]).repeat(sizes[variables])
        ]
        values[-1] = constant
        taken = self.graph.tables.take(tables)
        ends = taken.starts[-1] + np.append(np.arange(len(variables)) + 1, len(variables))
        scopes = np.concatenate([taken.starts, ends]), np.concatenate([taken.variables, variables])
        return subgraph(sizes, variables, Tables(*scopes, offsets, values))

    def whole(self, budget: Budget) -> FactorGraph:
        """The equivalent graph. It differs from the original only in states that can't beat the incumbent."""
        return self.part(np.arange(len(self.graph.variables)), np.arange(len(self.graph.tables)), budget, self.constant)

    def _margin(self, best: Incumbent) -> float:
        return self.bound - best.score + self._rounding * (1 + abs(best.score))


def merge_nested(graph: FactorGraph) -> FactorGraph:
    """A packed graph with each table added into one whose scope holds its own, which tightens the dual's bound."""
    forest, tables = span(graph), graph.tables
    cliques = forest.cliques(graph)
    cliques = cliques[forest.nested[cliques] >= 0]
    cells = graph.cells[cliques]
    if not len(cliques) or cells.sum() > len(tables.values) + UNSHARED_CELLS:
        return graph
    merged = replace(tables.take(cliques), offsets=cells.cumsum() - cells, values=np.empty(cells.sum()))
    gather_cliques(graph.packed, forest.nested, cliques, merged.values)
    others = np.setdiff1d(np.arange(len(tables)), np.concatenate([cliques, forest.nested]))
    return replace(graph, tables=Tables.join([tables.take(others), merged], np.float64))
