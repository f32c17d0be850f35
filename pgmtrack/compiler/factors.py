"""From a group of terms to factors: the choice between a table, a distance transform and generated code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, by_state
from pgmtrack.compiler.evaluation import Evaluator, Selection
from pgmtrack.compiler.forms import Form, Shape, SpringForm, require_number
from pgmtrack.compiler.generated import Filled, Generated, invalid_score, slot_array
from pgmtrack.compiler.intervals import ceiling
from pgmtrack.compiler.plan import Group
from pgmtrack.compiler.spring_cache import cached_coefficients
from pgmtrack.dsl.node import Member, Node
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.tables import Tables

INTERPRETED = 256  # entries in all that NumPy computes sooner than a kernel can be generated
PACKED_UNARY = 2**12  # entries of a variable's own scores that are worth copying in with the other tables
PACKED = 2**16  # entries of a table that is used once and still worth storing
WORTH_BOUNDING = 2e7  # the cost of a table from which a solver gains by computing only some entries
STORED = 2**26  # entries in all that are worth storing for a solver that reads them many times

Source = np.ndarray | Sequence[Filled]  # tables, or forms whose tables add up to them


@dataclass(eq=False)
class FactorBuilder:
    """Collects the `tables` and `factors` of one graph."""

    evaluator: Evaluator
    variables: Mapping[str, Node]
    copies: int  # of each variable in the graph: the frames of a series, else 1
    dtype: np.dtype
    factors: list[Factor] = field(default_factory=list)
    _packed: list[tuple[np.ndarray, Shape, Source]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._index = {name: index for index, name in enumerate(self.variables)}
        self._leads = {name: self.evaluator.lead(variable) for name, variable in self.variables.items()}

    def add(self, group: Group) -> None:
        count = self.copies - group.span
        if count <= 0:
            return
        sizes = tuple(math.prod(self._leads[name]) for name, _ in group.scope)
        if len(sizes) <= 1:
            self._store(group.scope, count, self._unary(group, count))
        elif (table := self._given_table(group, sizes)) is not None:
            self._store(group.scope, count, table[None])
        elif group.spring and self._add_springs(group.spring, count):
            return
        elif math.prod(sizes) * self.evaluator.frames <= INTERPRETED:
            self._store(group.scope, count, self._interpreted(group, sizes, count))
        else:
            self._add_generated(group, sizes, count)

    def tables(self) -> Tables:
        """The small tables. Generated ones are computed only now, straight into their place."""
        tables, start = Tables.blank([(scopes, shape) for scopes, shape, _ in self._packed], self.dtype), 0
        for _, shape, source in self._packed:
            _write(source, tables.values[start : (start := start + math.prod(shape))].reshape(shape))
        return tables

    def _scopes(self, scope: tuple[Member, ...], count: int) -> np.ndarray:
        """The graph's variables for each of `count` frames. They are numbered frame by frame."""
        first = np.array([[self._index[name] + lag * len(self._index) for name, lag in scope]], np.int64)
        return first if count == 1 else first + len(self._index) * np.arange(count)[:, None]

    def _scope_list(self, scope: tuple[Member, ...], count: int) -> list[tuple[int, ...]]:
        return [tuple(variables) for variables in self._scopes(scope, count).tolist()]

    def _store(self, scope: tuple[Member, ...], count: int, source: Source, shape: Shape = ()) -> None:
        """Tables shaped (count, ...), or (1, ...) for one that all frames share."""
        shape = source.shape if isinstance(source, np.ndarray) else shape
        if math.prod(shape[1:]) <= (PACKED_UNARY if len(scope) == count == 1 else PACKED):
            self._packed.append((self._scopes(scope, count), shape, source))
            return
        tables = source if isinstance(source, np.ndarray) else _write(source, np.empty(shape, self.dtype))
        self.factors += [Dense(own, tables[t % len(tables)]) for t, own in enumerate(self._scope_list(scope, count))]

    def _summed(self, values: Evaluator | Selection, parts: tuple[Node, ...], count: int) -> np.ndarray:
        fields = [values.field(part)[:count] for part in parts]
        for part, scores in zip(parts, fields, strict=True):
            require_number(part, scores.shape[LEAD:])
        total = fields[0].astype(self.dtype, copy=False)
        for scores in fields[1:]:
            total = total + scores.astype(self.dtype, copy=False)
        if not total.max() < np.inf:
            raise invalid_score(next((p for p, f in zip(parts, fields, strict=True) if not f.max() < np.inf), parts[0]))
        return total

    def _unary(self, group: Group, count: int) -> np.ndarray:
        total = self._summed(self.evaluator, group.parts, count)
        return (
            np.ascontiguousarray(by_state(total, self._leads[group.scope[0].name])) if group.scope else total[:, 0, 0]
        )

    def _given_table(self, group: Group, sizes: tuple[int, ...]) -> np.ndarray | None:
        """The factor of a term that only looks its states up, which takes no computing at any size."""
        if (lookup := group.lookup) is None or any(self._leads[name][0] > 1 for name, _ in group.scope):
            return None
        table, axes = self.evaluator.field(lookup[0])[0, 0, 0], lookup[1]
        if table.ndim != len(axes) or (table := table.transpose(axes)).shape != sizes:
            return None
        table = table.astype(self.dtype, order="C")
        if not table.max() < np.inf:
            raise invalid_score(group.addends[0])
        return table

    def _interpreted(self, group: Group, sizes: tuple[int, ...], count: int) -> np.ndarray:
        states = dict(zip(group.scope, np.indices(sizes).reshape(len(sizes), 1, -1), strict=True))
        total = self._summed(Selection(self.evaluator, states), group.parts, count)
        return by_state(total, (1, math.prod(sizes))).reshape(len(total), *sizes)

    def _slots(self, form: Form, leads: list[tuple[int, int]], dtype: np.dtype) -> tuple[np.ndarray, ...]:
        arrays = []
        for slot, filler in zip(form.slots, form.fillers, strict=True):
            lead = (1, 1) if slot.axis is None else leads[slot.axis]
            memo, key = self.evaluator.memo(filler), (filler, slot.whole, lead, dtype.char)
            array = memo.get(key)
            if array is None:
                array = memo[key] = slot_array(slot, self.evaluator.field(filler), lead, dtype)
            arrays.append(array)
        return tuple(arrays)

    def _add_springs(self, spring: SpringForm, count: int) -> bool:
        """False if the term turns out to be no quadratic in the displacement."""
        variables = [self.variables[name] for name, _ in spring.scope]
        a, b = map(self.evaluator.grid, variables)
        if spring.one_level and (len(a.shapes), len(b.shapes)) != (1, 1):
            return False
        types, step = tuple(variable.data.types for variable in variables), b.pyramid.steps[0]
        compute = partial(self._coefficients, spring, types, step, count)
        coefficients = cached_coefficients(spring, step, self.evaluator.weights, compute)
        if coefficients is None:
            return False
        for t, (first, second) in enumerate(self._scope_list(spring.scope, count)):
            self.factors.append(Spring((first, second), (a, b), coefficients[t % len(coefficients)], self.dtype))
        return True

    def _coefficients(self, spring: SpringForm, types: Shape, step: np.ndarray, count: int) -> np.ndarray | None:
        double = np.dtype(np.float64)
        slots = (*self._slots(spring.form, [(n, 1) for n in types], double), np.array(step, double).reshape(1, 2, 1))
        filled = Filled(spring.form, slots, types, self.evaluator.frames, double, spring=True)
        if not hasattr(filled.module, "table"):
            return None
        coefficients = np.moveaxis(filled.tables(1 if filled.is_steady else count), 0, -1)
        if not np.isfinite(coefficients[..., 1:]).all():
            raise invalid_score(spring.form.term)
        return coefficients

    def _add_generated(self, group: Group, sizes: tuple[int, ...], count: int) -> None:
        leads = [self._leads[name] for name, _ in group.scope]
        cheap, costly = (
            form and Filled(form, self._slots(form, leads, self.dtype), sizes, self.evaluator.frames, self.dtype)
            for form in (group.cheap, group.costly)
        )
        cells = math.prod(sizes)
        limit = ceiling(costly) if costly and count == 1 and cells * costly.cost > WORTH_BOUNDING else math.inf
        if costly and limit < math.inf:
            self.factors.append(Generated(self._scope_list(group.scope, 1)[0], costly, 0, limit))
            costly = None
        forms = [filled for filled in (cheap, costly) if filled]
        distinct = 1 if count == 1 or all(filled.is_steady for filled in forms) else count
        # A series is solved by many sweeps, and a path's entry costs a loop over frames: both want their tables stored.
        room = STORED if count > 1 or group.parts[0].on_paths else PACKED
        if forms and cells * distinct <= room:
            self._store(group.scope, count, forms, (distinct, *sizes))
        else:
            for t, scope in enumerate(self._scope_list(group.scope, count)):
                self.factors += [Generated(scope, filled, t, math.inf) for filled in forms]


def _write(source: Source, out: np.ndarray) -> np.ndarray:
    if isinstance(source, np.ndarray):
        out[...] = source
        return out
    source[0].tables(len(out), out=out)
    for filled in source[1:]:
        out += filled.tables(len(out))
    return out
