"""A graph on a subset of each variable's states, and the way back to the original.

Variables keep their indices and names. One that is left with a single state drops out of every scope, which is how
fixing a variable cuts the cycles through it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from pgmtrack.graph.building import PACKED_CELLS
from pgmtrack.graph.dense import Dense, block
from pgmtrack.graph.factor import Factor, is_costly
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.packed import count_cells
from pgmtrack.graph.kernels.slicing import gather_states
from pgmtrack.graph.messages import send
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables

_GATHER_COST = 4  # picking an entry out of a table takes about as long as this many cells of a message


@dataclass(frozen=True, eq=False)
class Restriction:
    graph: FactorGraph
    kept: np.ndarray  # for each state of `graph`, its index among its variable's original states

    def lift(self, states: np.ndarray) -> np.ndarray:
        """Assignments of the restricted graph, (..., variables), as assignments of the original."""
        return self.kept[self.graph.variables.starts[:-1] + states]

    def lower(self, states: np.ndarray) -> np.ndarray | None:
        """An assignment of the original as one of the restricted graph, or None if that lacks one of its states."""
        variables = self.graph.variables
        (found,) = (self.kept == states.repeat(variables.sizes)).nonzero()
        return found - variables.starts[:-1] if len(found) == len(states) else None


def restrict(graph: FactorGraph, keep: np.ndarray) -> Restriction:
    """The graph on the states where `keep`, a mask of all states, is true. Every variable must keep at least one."""
    old = graph.variables
    variables = replace(old, sizes=old.count(keep))
    kept = keep.nonzero()[0] - old.starts[:-1].repeat(variables.sizes)
    factors = tuple(_factor(factor, [kept[variables.span(v)] for v in factor.scope]) for factor in graph.factors)
    return Restriction(FactorGraph(variables, _tables(graph, variables, kept), factors), kept)


def kept_cells(graph: FactorGraph, keep: np.ndarray) -> float:
    """How many entries the factors would have after `restrict`."""
    return float(count_cells(graph.variables.count(keep), *graph.scopes).sum(dtype=float))


def _tables(graph: FactorGraph, variables: Variables, kept: np.ndarray) -> Tables:
    tables = graph.tables
    cells = count_cells(variables.sizes, tables.starts, tables.variables)
    whole = cells == graph.cells[: len(tables)]  # these go on sharing their values
    identity = np.where(whole, tables.offsets, -1 - np.arange(len(tables)))
    _, stored, copy_of = np.unique(identity, return_index=True, return_inverse=True)
    lengths = cells[stored]
    values = np.empty(lengths.sum(), graph.dtype)
    gather_states(graph.packed, stored, kept, variables.starts, values)
    free = variables.sizes[tables.variables] > 1
    starts = np.concatenate([[0], free.cumsum()])[tables.starts]
    return Tables(starts, tables.variables[free], (lengths.cumsum() - lengths)[copy_of], values)


def _factor(factor: Factor, states: list[np.ndarray]) -> Factor:
    view = Restricted(factor, states)
    if view.shape == factor.shape:
        return factor
    if view.scope == factor.scope and hasattr(factor, "restricted") and (own := factor.restricted(states)):
        return own
    small = prod(view.shape) <= max(PACKED_CELLS, factor.cost / _GATHER_COST)
    return Dense(view.scope, view.table()) if len(view.scope) < 2 or (small and not is_costly(factor)) else view


class Restricted(Factor):
    """A factor at some `states` of each of its variables, without a copy."""

    semirings = (MAX, SUM)

    def __init__(self, whole: Factor, states: Sequence[np.ndarray]) -> None:
        self.whole, self.states = whole, states
        self._free = [axis for axis, kept in enumerate(states) if len(kept) > 1]

    @property
    def scope(self) -> tuple[int, ...]:
        return tuple(self.whole.scope[axis] for axis in self._free)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.states[axis]) for axis in self._free)

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    @property
    def kind(self) -> str:
        return self.whole.kind

    @property
    def cost(self) -> float:
        return self.whole.cost * (prod(self.shape) / prod(self.whole.shape) if is_costly(self.whole) else 1)

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        shape, given = np.broadcast_shapes(*map(np.shape, states)), dict(zip(self._free, states, strict=True))
        only = np.zeros((1,) * max(len(shape), 1), np.int64)
        return self.whole.entries([kept[given.get(axis, only)] for axis, kept in enumerate(self.states)]).reshape(shape)

    def table(self) -> np.ndarray:
        return block(self.whole, self.states).reshape(self.shape)

    def bound(self) -> float:
        return self.whole.bound()

    def message(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring = MAX) -> np.ndarray:
        if is_costly(self.whole):
            return Dense(self.scope, self.table()).message(axis, incoming, semiring)
        given = dict(zip(self._free, incoming, strict=True))
        spread = [np.full(size, -np.inf, semiring.precision(self.dtype)) for size in self.whole.shape]
        for index, kept in enumerate(self.states):
            spread[index][kept] = given.get(index, 0)
        return send(self.whole, self._free[axis], spread, semiring)[self.states[self._free[axis]]]
