"""From `all_different` and functions of a count to factors: one in each frame, or for each line of a field."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgmtrack.compiler.batches import Batch, Layout, Shape
from pgmtrack.compiler.collective import the_count
from pgmtrack.compiler.generated import invalid_score
from pgmtrack.compiler.groups import without_repeats
from pgmtrack.dsl import printing
from pgmtrack.dsl.absence import known
from pgmtrack.dsl.node import Literal, Node, make
from pgmtrack.errors import ModelError
from pgmtrack.graph.all_different import AllDifferent
from pgmtrack.graph.constraint import NO_KEY
from pgmtrack.graph.count import Count
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.groups import FactorGroup

_MOST_COUNTED = 2**26
_TOTALS = "(count)"  # the name of a field of variables that equal counts
_NAN = make("constant", (), Literal.of(np.nan))


def _lines(collective: Node, batches: list[Batch]) -> tuple[Shape, list[np.ndarray]]:
    """The shape of the factors that a constraint makes, and for each argument the entries (factors, n) in them."""
    axis, lines = collective.data, []
    for batch in batches:
        entries = np.arange(batch.count).reshape(batch.shape)
        if axis is None:
            lines.append(entries[:, None] if batch.layout.model.time == "series" else entries.ravel())
        elif -entries.ndim <= axis < entries.ndim:
            lines.append(np.moveaxis(entries, axis, -1))
        else:
            raise ModelError(f"{printing.text(collective)} runs along axis {axis}, and has the shape {batch.shape}.")
    if len(shapes := {line.shape[:-1] for line in lines}) > 1:
        raise ModelError(f"The fields in {printing.text(collective)} must have the same shape, but for axis {axis}.")
    shape = shapes.pop() if shapes else ()
    return shape, [line.reshape(int(np.prod(shape)), line.shape[-1]) for line in lines]


def all_different_factors(layout: Layout, term: Node, span: int, sizes: np.ndarray) -> Iterator[Factor]:
    """`sizes` are those of all the graph's variables."""
    batches = [Batch(layout, key, span) for key in term.args]
    arguments = [pair for pair in zip(batches, _lines(term, batches)[1], strict=True) if pair[0].count]
    if not arguments:
        return
    scopes = np.hstack([batch.scopes(batch.root)[lines, 0] for batch, lines in arguments])
    if (np.diff(np.sort(scopes), axis=1) == 0).any():
        raise ModelError(f"{printing.text(term)} has the same variable twice. List each once.")
    codes = _codes(term, [batch for batch, _ in arguments])
    keys = np.hstack(
        [own[lines % len(own)].reshape(len(lines), -1) for own, (_, lines) in zip(codes, arguments, strict=True)]
    )
    for scope, own in zip(scopes, keys, strict=True) if scopes.shape[1] > 1 else ():
        if len(scopes) > 1 and own.max() >= len(own):  # so that no factor is as large as the keys of all
            own = np.unique(np.append(own, NO_KEY), return_inverse=True)[1][:-1] - 1
        yield AllDifferent(scope, sizes[scope], own)


def _codes(term: Node, batches: list[Batch]) -> list[np.ndarray]:
    """Each argument's keys (entries or 1, states), numbered alike from 0."""
    if any(len(batch.root.scope) != 1 for batch in batches):
        raise ModelError(f"Each key of {printing.text(term)} must depend on exactly one variable.")
    tables = [batch.tables(batch.root) for batch in batches]
    if len({table.shape[2:] for table in tables}) > 1:
        raise ModelError(f"The keys of {printing.text(term)} must all have one shape.")
    keys = np.concatenate([table.reshape(table.shape[0] * table.shape[1], -1) for table in tables])
    numbers = np.unique(keys[:, 0] if keys.shape[1] == 1 else keys, axis=0, return_inverse=True)[1].ravel()
    numbers[np.isnan(keys).any(axis=1)] = NO_KEY
    codes, done = [], 0
    for batch, table in zip(batches, tables, strict=True):
        own = numbers[done : (done := done + len(table) * table.shape[1])].reshape(table.shape[:2])
        if batch.expression.optional:
            present = replace(batch, expression=make("where", [known(batch.expression), batch.expression, _NAN]))
            values = present.tables(present.root)
            own = np.where(np.isnan(values).reshape(*values.shape[:2], -1).any(axis=2), NO_KEY, own)
        codes.append(own)
    return codes


@dataclass(frozen=True, eq=False)
class Counted:
    """A term that is a function of one count, or of the sum of a field."""

    layout: Layout
    term: Node
    span: int

    @cached_property
    def _count(self) -> Node:
        count = the_count(self.term)
        assert count is not None
        return count

    @cached_property
    def _conditions(self) -> tuple[Shape, list[tuple[FactorGroup, np.ndarray]]]:
        """The shape of the factors; and for each argument its tables, and which of them (factors, n) count where."""
        batches = [Batch(self.layout, condition, self.span) for condition in self._count.args]
        shape, lines = _lines(self._count, batches)
        return shape, [(self._group(batch), own) for batch, own in zip(batches, lines, strict=True) if batch.count]

    def _group(self, batch: Batch) -> FactorGroup:
        tables = batch.tables(batch.root)
        most = 1 if self._count.op == "count" else _MOST_COUNTED
        if tables.ndim > 1 + len(batch.root.scope) or not ((tables >= 0) & (tables <= most) & (tables % 1 == 0)).all():
            kind = "true or false" if most == 1 else "a whole number, zero or more,"
            raise ModelError(
                f"In {printing.text(self.term)}, {printing.text(batch.expression)} must be {kind} at every state."
            )
        return FactorGroup.of(batch.scopes(batch.root), tables.astype(np.int64))

    @cached_property
    def function(self) -> Batch:
        """The term, with the count as its one variable."""
        shape, conditions = self._conditions
        top = sum(int(group.tables.max()) * lines.shape[1] for group, lines in conditions)
        if top > _MOST_COUNTED:
            raise ModelError(
                f"The sum in {printing.text(self.term)} can reach {top:,}; the limit is {_MOST_COUNTED:,}."
            )
        function = Batch(self.layout, self.term, self.span, {self._count: (shape, top + 1)})
        if function.rank or (conditions and function.shape != shape):
            raise ModelError(
                f"The term {printing.text(self.term)} must be one number for each count, of shape {shape}."
            )
        return function

    def counts(self, states: np.ndarray) -> np.ndarray:
        """The count in each factor, (factors, n), under assignments (n, graph's variables)."""
        total = np.zeros((self.function.count, len(states)), np.int64)
        for group, lines in self._conditions[1]:
            values = group.tables[(group.uses, *(states[:, own] for own in group.scopes.T))]
            total += values[:, lines].sum(axis=-1).T
        return total

    def factors(self, sizes: np.ndarray) -> Iterator[Factor]:
        """`sizes` are those of all the graph's variables."""
        for count in self._each(sizes):
            scope = count.scope
            yield count if len(scope) > 1 else Dense(scope, count.table() if scope else count.scores[0, ...])

    def with_totals(self, graph: FactorGraph, uses: int) -> tuple[FactorGraph, np.ndarray]:
        """A graph that has the term so many times, with each of its counts as one more variable; and their indices."""
        counts = list(self._each(graph.variables.sizes))
        variables = graph.variables.with_field(_TOTALS, np.full(len(counts), len(counts[0].scores)))
        factors = [own for own in graph.factors if not (isinstance(own, Count) and own.origin == counts[0].origin)]
        for count, total in zip(counts, variables.fields[_TOTALS].tolist(), strict=True):
            factors.append(count.tied_to(total))
            factors += [Dense((total,), uses * count.scores)] if len(count.scope) > 1 else []
        return replace(graph, variables=variables, factors=tuple(factors), source=None), variables.fields[_TOTALS]

    def _each(self, sizes: np.ndarray) -> Iterator[Count]:
        if not self.function.count:
            return
        scores = self.function.tables(self.function.root).astype(np.float64)
        if not scores.max() < np.inf:
            raise invalid_score(self.term)
        for line in range(self.function.count):
            groups = [
                part for group, lines in self._conditions[1] for part in without_repeats(_some(group, lines[line]))
            ]
            scope = np.unique(np.concatenate([np.empty(0, np.int64), *(group.scopes.ravel() for group in groups)]))
            local = tuple(replace(group, scopes=scope.searchsorted(group.scopes)) for group in groups)
            yield Count(scope, sizes[scope], local, scores[line % len(scores)], (self.term, self.span))


def _some(group: FactorGroup, factors: np.ndarray) -> FactorGroup:
    return FactorGroup.of(group.scopes[factors], group.tables if len(group.tables) == 1 else group.tables[factors])
