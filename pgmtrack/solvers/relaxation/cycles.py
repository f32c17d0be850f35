"""A tighter dual for frustrated graphs, in which the tables around each short cycle must agree (Sontag et al. 2008).

Every cycle of three or four pairwise tables gets tables of zeros on its triangles, a square's by a chord. Scores then
move between triangles, pairs and variables in the order and shares of TRW-S. A pass reads each triangle six times.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.packed import count_cells
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.tables import Tables, ranges
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.relaxation.kernels.triangles import LINK, diffuse

_MOST_PATHS = 32  # of two edges, per edge: in a denser graph, triangles are too many
_MOST_CELLS = 2**23
_STEPS_PER_CELL, _STEPS_PER_LINK = 3, 20
_PAIRS = 4  # of passes, between two looks at the bound
_STALL = 0.01  # they must close this share of the gap, for more to follow


class Cycles:
    """A packed graph with its triangles. `graph` always has the original's scores, spread ever better."""

    def __init__(self, graph: FactorGraph, triangles: np.ndarray) -> None:
        sizes, count = graph.variables.sizes, len(graph.variables)
        given, wider = (
            graph.tables.take(own.nonzero()[0]) for own in (graph.tables.arities == 2, graph.tables.arities > 2)
        )
        pairs = given.variables.reshape(-1, 2)
        sides = triangles[:, [1, 0, 0]] * count + triangles[:, [2, 2, 1]]  # each without one corner, in order
        edges = np.union1d(_keys(pairs, count), sides)
        ends = np.stack(np.divmod(edges, count), axis=1)

        # A table for each variable, then for each edge, then for each triangle, and last the constant.
        starts = np.repeat([0, 1, 2, 3, 0], [1, count, len(edges), len(triangles), 1]).cumsum()
        scopes = np.concatenate([np.arange(count), ends.ravel(), triangles.ravel()])
        cells = count_cells(sizes, starts, scopes)
        self._offsets = offsets = np.concatenate([[0], cells.cumsum()])
        own = Tables(starts, scopes, offsets[:-1], np.zeros(offsets[-1]))
        own.values[: offsets[count]], own.values[-1] = unary_scores(graph)
        homes = offsets[count + edges.searchsorted(_keys(pairs, count))]
        _add_pairs(own.values, homes, given, sizes)
        widest = [replace(wider, values=wider.values.copy())] if len(wider) else []
        self.graph = replace(graph, tables=Tables.join([own, *widest], np.float64))
        self._rest = sum([graph.factor(table).bound() for table in (graph.tables.arities > 2).nonzero()[0].tolist()])

        smaller = np.concatenate([ends[:, ::-1].ravel(), count + edges.searchsorted(sides.ravel())])
        by_smaller, across = smaller.argsort(kind="stable"), sizes[scopes[count:]]
        before = np.concatenate(
            [(shapes.cumprod(axis=1) // shapes).ravel() for shapes in (sizes[ends], sizes[triangles])]
        )
        larger = own.owners[count:]
        fields = offsets[larger], before, across, cells[larger] // (before * across)
        self._links = np.rec.fromarrays([field[by_smaller] for field in fields], LINK).view(np.ndarray)
        self._firsts = smaller[by_smaller].searchsorted(np.arange(count + len(edges) + 1))
        self._work = np.empty(int(np.bincount(smaller, cells[smaller]).max()))
        self.steps = float(_STEPS_PER_CELL * cells[larger].sum() + _STEPS_PER_LINK * len(larger))

        # A table hands shares to the larger ones that a pass will meet again, and an edge keeps one for its variables.
        turns = np.concatenate([np.arange(count) * (count + 1), edges])
        order, turns, firsts = turns.argsort(), turns[smaller], starts[count:-2] - count
        met = turns > np.minimum.reduceat(turns, firsts)[larger - count]
        ahead = turns < np.maximum.reduceat(turns, firsts)[larger - count]
        most = np.maximum(np.bincount(smaller, met), np.bincount(smaller, ahead))[smaller] + (smaller >= count)
        self._passes = [(order, (ahead / most)[by_smaller]), (order[::-1].copy(), (met / most)[by_smaller])]
        self.bound, self.stalled = np.inf, False

    @classmethod
    def of(cls, graph: FactorGraph, budget: Budget) -> Self | None:
        """None, if the graph has no short cycles, or too many."""
        pairs = graph.tables.take((graph.tables.arities == 2).nonzero()[0]).variables.reshape(-1, 2)
        triangles = _triangles(np.unique(_keys(pairs, len(graph.variables))), len(graph.variables))
        cells = graph.variables.sizes[triangles].prod(axis=1, dtype=float).sum()
        return cls(graph, triangles) if 0 < cells <= min(_MOST_CELLS, budget.memory / 64) else None

    def lower(self, best: Incumbent, budget: Budget, steps: float) -> None:
        """Pass forward and back for about so many steps, or until the bound stalls or the budget ends."""
        values = self.graph.tables.values[: self._offsets[-1]]
        while steps > 0 and not (self.stalled or best.closed or budget.over):
            for order, shares in self._passes * _PAIRS:
                diffuse(values, self._offsets, self._firsts, self._links, order, shares, self._work)
            before, self.bound = self.bound, self._rest + np.maximum.reduceat(values, self._offsets[:-1]).sum()
            best.tighten(self.bound)
            self.stalled = best.closed or before - self.bound < _STALL * (self.bound - best.score)
            steps -= 2 * _PAIRS * self.steps
            budget.spend(2 * _PAIRS * self.steps)
            budget.report(best.gap, len(self.graph.variables))


def _keys(pairs: np.ndarray, count: int) -> np.ndarray:
    """One number for each pair of variables, whatever their order."""
    return pairs.min(axis=1) * count + pairs.max(axis=1)


def _triangles(edges: np.ndarray, count: int) -> np.ndarray:
    """The paths of two edges, from their lowest variable, whose ends are also joined in another way. (n, 3), rising."""
    low, high = np.divmod(edges, count)
    arcs = np.sort(np.concatenate([edges, high * count + low]))
    starts = arcs.searchsorted(high * count + low, "right")
    onward = arcs.searchsorted((high + 1) * count) - starts
    if onward.sum() > _MOST_PATHS * len(edges):
        return np.empty((0, 3), np.int64)
    paths = np.stack([low.repeat(onward), high.repeat(onward), arcs[ranges(starts, onward)] % count], axis=1)
    joined = np.concatenate([paths[:, 0] * count + paths[:, 2], edges])
    _, which, ways = np.unique(joined, return_inverse=True, return_counts=True)
    return np.unique(np.sort(paths[ways[which[: len(paths)]] > 1], axis=1), axis=0)


def _add_pairs(values: np.ndarray, homes: np.ndarray, tables: Tables, sizes: np.ndarray) -> None:
    """Add pairwise tables to `values` at their `homes`, each with its lower variable first."""
    firsts, seconds = tables.variables.reshape(-1, 2).T
    lengths = sizes[firsts] * sizes[seconds]
    cells = ranges(0, lengths)
    rows, columns = np.divmod(cells, sizes[seconds].repeat(lengths))
    turned = np.where((firsts < seconds).repeat(lengths), cells, columns * sizes[firsts].repeat(lengths) + rows)
    np.add.at(values, homes.repeat(lengths) + turned, tables.values[tables.offsets.repeat(lengths) + cells])
