"""The joint marginals of variables that share a factor, read from what a method has left behind.

After messages, a clique's joint is in proportion to the exponential of its scores plus its incoming messages. Summed
over all the uses of one table, as learning wants it, that is one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.sum_product import LOWEST, UNDERFLOW
from pgmtrack.graph.messages import send
from pgmtrack.graph.restriction import Restriction
from pgmtrack.graph.semiring import SUM
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import Elimination
from pgmtrack.solvers.elimination.forest import Messages
from pgmtrack.solvers.sums.kernels.scaled import pool_run
from pgmtrack.solvers.sums.kernels.scopes import by_variable, find_holders
from pgmtrack.solvers.sums.scaled import ScaledForest

_BLOCK_CELLS = 2**18  # of the joints that are worked out at a time
_FEW_CELLS, _FEW_RUNS = 2**10, 16  # a small table that this large a share of the steps use is pooled in one pass
_HELD_BYTES = 2**26  # a junction tree's messages are kept up to this size, and beyond it sent again when needed


class Joints(Protocol):
    """Scopes are rows of variables' indices, (n, arity), whose numbers of states are alike column by column."""

    def of(self, scopes: np.ndarray, pooled: bool) -> np.ndarray | None:
        """Their joints (n, ...) or, if `pooled`, the sum of those. None, if some scope is in no factor."""

    def local(self, scope: Sequence[int]) -> tuple[Factor, list[np.ndarray]] | None:
        """A factor on just these variables, with incoming scores that make it their log joint, less a constant."""
        return None


def _rows(values: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    return sliding_window_view(values, length)[starts]


class FactorJoints(Joints):
    """The joints of any variables that one of the `factors` spans, from those of whole factors."""

    def __init__(self, graph: FactorGraph, factors: np.ndarray) -> None:
        self.graph, self.factors = graph, factors

    def of_factors(self, factors: np.ndarray, shape: tuple[int, ...], pooled: bool) -> np.ndarray:
        """The joints of factors of one shape, (n, *shape); or their sum, (1, *shape)."""
        raise NotImplementedError

    @cached_property
    def _by_variable(self) -> tuple[np.ndarray, np.ndarray]:
        return by_variable(len(self.graph.variables), *self.graph.scopes, np.ascontiguousarray(self.factors))

    def holders(self, scopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return find_holders(*self.graph.scopes, *self._by_variable, scopes)

    def of(self, scopes: np.ndarray, pooled: bool) -> np.ndarray | None:
        (starts, variables), sizes = self.graph.scopes, self.graph.variables.sizes
        holders, axes = self.holders(scopes)
        if holders.min() < 0:
            return None
        # Rows go together if they are whole factors in one order of axes. A part of a factor goes alone.
        is_part = starts[holders + 1] - starts[holders] > scopes.shape[1]
        groups = [np.arange(len(scopes))]
        if is_part.any() or (axes != axes[0]).any():
            kinds = np.unique(np.column_stack([axes, is_part * (1 + groups[0])]), axis=0, return_inverse=True)[
                1
            ].ravel()
            groups = np.split(kinds.argsort(), np.bincount(kinds).cumsum()[:-1])
        out = np.zeros((1 if pooled else len(scopes), *sizes[scopes[0]]))
        for rows in groups:
            first = holders[rows[0]]
            shape = tuple(sizes[variables[starts[first] : starts[first + 1]]].tolist())
            found = np.moveaxis(self.of_factors(holders[rows], shape, pooled), axes[rows[0]] + 1, range(1, out.ndim))
            out[slice(None) if pooled else rows] += found.sum(axis=tuple(range(out.ndim, found.ndim)))
        return out[0] if pooled else out


class _IncomingJoints(FactorJoints):
    """From each packed table and its incoming messages."""

    def incoming(self, tables: np.ndarray, axis: int, states: int) -> np.ndarray:
        """The scores that come in at one axis of each table, (n, states)."""
        raise NotImplementedError

    def pool_pairs(self, tables: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
        """The sum of the joints of the uses of one matrix; None, if it underflows."""
        raise NotImplementedError

    def of_factors(self, factors: np.ndarray, shape: tuple[int, ...], pooled: bool) -> np.ndarray:
        tables, out = self.graph.tables, np.zeros((1 if pooled else len(factors), *shape))
        offsets = tables.offsets[factors]
        shared = pooled and len(shape) == 2 and (offsets == offsets[0]).all()
        step = max(_BLOCK_CELLS // (sum(shape) if shared else prod(shape)), 1)
        for start in range(0, len(factors), step):
            some = slice(start, start + step)
            if shared and (found := self.pool_pairs(factors[some], shape)) is not None:
                out += found
            elif shared:
                out += sum(self._softmax(factor[None], shape) for factor in factors[some])
            elif pooled:
                out += self._softmax(factors[some], shape).sum(axis=0)
            else:
                out[some] = self._softmax(factors[some], shape)
        return out

    def _softmax(self, factors: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        tables, axes = self.graph.tables, tuple(range(1, 1 + len(shape)))
        scores = _rows(tables.values, tables.offsets[factors], prod(shape)).reshape(-1, *shape)
        for axis, states in enumerate(shape):
            scores += np.expand_dims(self.incoming(factors, axis, states), axes[:axis] + axes[axis + 1 :])
        odds = np.exp(scores - scores.max(axis=axes, keepdims=True))
        return odds / odds.sum(axis=axes, keepdims=True)


class MessageJoints(_IncomingJoints):
    """After messages have gone every way: exact on a forest, and otherwise the beliefs of the cliques."""

    def __init__(self, messages: Messages) -> None:
        super().__init__(messages.graph, messages.cliques)
        self.messages = messages

    def local(self, scope: Sequence[int]) -> tuple[Factor, list[np.ndarray]] | None:
        clique = int(self.holders(np.array([scope], np.int64))[0][0])
        if clique < 0 or (factor := self.messages.factor(clique)).scope != tuple(scope):
            return None
        return factor, self.messages.incoming(clique, factor.scope)

    def incoming(self, tables: np.ndarray, axis: int, states: int) -> np.ndarray:
        assert self.messages.kept is not None
        (sent, places), graph = self.messages.kept, self.graph
        slots = graph.tables.starts[tables] + axis
        beliefs = _rows(self.messages.beliefs, graph.variables.starts[graph.tables.variables[slots]], states)
        return beliefs - np.maximum(_rows(sent, places[slots], states), LOWEST)

    def pool_pairs(self, tables: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
        table = self.graph.factor(tables[0]).table()
        weights, scores = np.exp(table - table.max()), (self.incoming(tables, *side) for side in enumerate(shape))
        left, right = (np.exp(own - own.max(axis=1, keepdims=True)) for own in scores)
        totals = np.einsum("ij,ij->i", left @ weights, right)
        return weights * ((left.T / totals) @ right) if totals.min() > UNDERFLOW else None

    def of_factors(self, factors: np.ndarray, shape: tuple[int, ...], pooled: bool) -> np.ndarray:
        if factors.max() < len(self.graph.tables) and self.messages.forest.nested[factors].max() < 0:
            return super().of_factors(factors, shape, pooled)
        each = (self._whole(clique) for clique in factors.tolist())
        return reduce(np.add, each)[None] if pooled else np.array(list(each))

    def _whole(self, clique: int) -> np.ndarray:
        factor = self.messages.factor(clique)
        scores = factor.table() + reduce(np.add.outer, self.messages.incoming(clique, factor.scope))
        return np.exp(scores - SUM.total(scores))


class ScaledJoints(_IncomingJoints):
    """After both passes in odds, where a joint is its table's odds times two vectors, with nothing to normalise."""

    def __init__(self, passes: ScaledForest) -> None:
        super().__init__(passes.graph, passes.forest.steps[:, 0])
        self.passes = passes

    def of(self, scopes: np.ndarray, pooled: bool) -> np.ndarray | None:
        passes, shape = self.passes, tuple(self.graph.variables.sizes[scopes[0]].tolist())
        if pooled and len(shape) == 2 and prod(shape) <= _FEW_CELLS and len(scopes) > len(self.factors) // _FEW_RUNS:
            places = passes.beliefs[1]
            sums = np.zeros((shape[0], places[scopes[0, 1] + 1] - places[scopes[0, 1]]))
            first = pool_run(self.graph.packed, passes.forest.steps, scopes, passes.beliefs, passes.messages, sums)
            if first >= 0:
                return self._weights(first, shape) * sums[:, : shape[1]]
        return super().of(scopes, pooled)

    def _weights(self, table: int, shape: tuple[int, ...]) -> np.ndarray:
        return self.passes.weights[self.graph.tables.offsets[table] :][: prod(shape)].reshape(shape)

    @cached_property
    def _parents(self) -> np.ndarray:
        """The axis of each table's parent."""
        axes = np.zeros(len(self.graph.tables), np.int8)
        axes[self.factors] = self.passes.forest.steps[:, 1]
        return axes

    def _odds(self, tables: np.ndarray, axis: int, states: int) -> np.ndarray:
        (beliefs, places), (ratios, slots) = self.passes.beliefs, self.passes.messages
        is_parent = self._parents[tables] == axis
        if is_parent.all():
            return _rows(ratios, slots[tables], states)
        odds = _rows(beliefs, places[self.graph.tables.variables[self.graph.tables.starts[tables] + axis]], states)
        if is_parent.any():
            odds[is_parent] = _rows(ratios, slots[tables[is_parent]], states)
        return odds

    def incoming(self, tables: np.ndarray, axis: int, states: int) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._odds(tables, axis, states))

    def pool_pairs(self, tables: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return self._weights(tables[0], shape) * (self._odds(tables, 0, shape[0]).T @ self._odds(tables, 1, shape[1]))


class BucketJoints(FactorJoints):
    """From a junction tree, by one more way down for the first joint. If `lean`, large messages are dropped."""

    def __init__(self, elimination: Elimination, lean: bool = True) -> None:
        super().__init__(elimination.graph, np.arange(len(elimination.graph.tables)))
        self.elimination, self._lean = elimination, lean
        self._release()

    def _release(self) -> None:
        if self._lean and self.elimination.memory > _HELD_BYTES:
            del self.elimination.pool

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(self.elimination, "pool"):
            self.elimination.ascend(Budget())
        entries = self.elimination.table_marginals()
        self._release()
        return entries, self.graph.cells.cumsum() - self.graph.cells

    def of_factors(self, factors: np.ndarray, shape: tuple[int, ...], pooled: bool) -> np.ndarray:
        entries, starts = self._entries
        found = _rows(entries, starts[factors], prod(shape)).reshape(-1, *shape)
        return found.sum(axis=0, keepdims=True) if pooled else found


@dataclass(frozen=True, eq=False)
class SlicedJoints(Joints):
    """Those of a graph with its evidence sliced out, among all the states that its variables had."""

    inner: Joints
    sliced: Restriction
    sizes: np.ndarray  # before the slicing
    probabilities: np.ndarray  # of the states that are left

    def of(self, scopes: np.ndarray, pooled: bool) -> np.ndarray | None:
        left = self.sliced.graph.variables
        out = np.zeros((1 if pooled else len(scopes), *self.sizes[scopes[0]]))
        intact = ((left.sizes[scopes] == self.sizes[scopes]) & (self.sizes[scopes] > 1)).all(axis=1)
        if intact.any():
            if (found := self.inner.of(scopes[intact], pooled)) is None:
                return None
            out[0 if pooled else intact] = found
        for row in np.flatnonzero(~intact).tolist():
            free = scopes[row][left.sizes[scopes[row]] > 1]
            if len(free) > 1:
                found = self.inner.of(free[None], True)
            else:
                found = self.probabilities[left.span(free[0])] if len(free) else np.ones(())
            if found is None:
                return None
            kept = np.ix_(*(self.sliced.kept[left.span(variable)] for variable in scopes[row]))
            out[0 if pooled else row][kept] += found.reshape(left.sizes[scopes[row]])
        return out[0] if pooled else out


@dataclass(frozen=True, eq=False)
class MixedJoints(Joints):
    """A weighted mean of the beliefs at several resting points."""

    parts: Sequence[MessageJoints]
    weights: np.ndarray

    def of(self, scopes: np.ndarray, pooled: bool) -> np.ndarray | None:
        found = [part.of(scopes, pooled) for part in self.parts]
        return None if found[0] is None else np.tensordot(self.weights, np.array(found), 1)


@dataclass(frozen=True, eq=False)
class SampleJoints(Joints):
    """The shares of some samples."""

    samples: np.ndarray  # (samples, variables)
    sizes: np.ndarray

    def of(self, scopes: np.ndarray, pooled: bool) -> np.ndarray:
        shape = tuple(self.sizes[scopes[0]].tolist())
        cells = np.ravel_multi_index(tuple(self.samples[:, column] for column in scopes.T), shape)
        shape = shape if pooled else (len(scopes), *shape)
        cells += 0 if pooled else prod(shape[1:]) * np.arange(len(scopes))
        return np.bincount(cells.ravel(), minlength=prod(shape)).reshape(shape) / len(self.samples)


def log_joint(factor: Factor, incoming: Sequence[np.ndarray]) -> list[Factor]:
    """Factors that add up to the log of a clique's joint, the first of them on its whole scope."""
    total = SUM.total(send(factor, 0, incoming, SUM) + incoming[0])
    scores = [incoming[0] - total, *incoming[1:]]
    return [factor, *(Dense((variable,), own) for variable, own in zip(factor.scope, scores, strict=True))]
