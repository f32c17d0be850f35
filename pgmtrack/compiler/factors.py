"""From a group of terms to factors: the choice between a table, a distance transform and generated code."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, by_state
from pgmtrack.compiler.differences import reads_only_differences
from pgmtrack.compiler.domains import padding_scores
from pgmtrack.compiler.evaluation import Evaluator, Selection
from pgmtrack.compiler.forms import Form, Shape, require_number
from pgmtrack.compiler.generated import Filled, Generated, invalid_score, slot_array
from pgmtrack.compiler.intervals import Interval, interval
from pgmtrack.compiler.precision import Samples, arithmetic_serves, sample
from pgmtrack.compiler.quadratics import Quadratic
from pgmtrack.compiler.structure import Group, frame_scopes
from pgmtrack.device.choice import find_device
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Member
from pgmtrack.errors import InfeasibleError
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.states import PADDING
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.truncated import Truncated

INTERPRETED = 256  # entries in all that NumPy computes sooner than a kernel can be generated
PACKED_UNARY = 2**12  # entries of a variable's own scores that are worth copying in with the other tables
PACKED = 2**16  # entries of a table that is used once and still worth storing
WORTH_BOUNDING = 2e7  # the cost of a table from which a solver gains by computing only some entries
STORED = 2**26  # entries in all that are worth storing for a solver that reads them many times
WORTH_FLOAT32 = 2**20  # entries of a term, in all frames, from which it pays to bound its error in float32
_PROBED_FRAMES = 4  # of each group, whose factors are sampled to judge the precision

_Entries = np.ndarray | Sequence[Filled]  # tables, or forms whose tables add up to them


@dataclass(eq=False)
class FactorBuilder:
    """Collects the `tables` and `factors` of one graph."""

    evaluator: Evaluator
    model: Model
    groups: Sequence[Group]
    dtype: np.dtype
    factors: list[Factor] = field(default_factory=list)
    _packed: list[tuple[np.ndarray, Shape, _Entries]] = field(default_factory=list)
    _firsts: list[int] = field(default_factory=list)  # where each group begins in `factors`
    _intervals: dict[Form, Interval] = field(default_factory=dict)
    _largest: float = 0
    _stretched: float = 0  # the size of a spring's score across its whole grid
    _forbids: bool = False

    def __post_init__(self) -> None:
        self._index = {name: index for index, name in enumerate(self.model.variables)}
        self._leads = {name: self.evaluator.lead(variable) for name, variable in self.model.variables.items()}
        for group in self.groups:
            self._firsts.append(len(self.factors))
            self._add(group)
        for name, variable in self.model.variables.items():
            if PADDING in (domain := self.evaluator.domain(variable)) and domain.frames == self.evaluator.frames:
                self._forbid_padding(Member(name), np.tile(padding_scores(domain), variable.data.types))

    def _forbid_padding(self, member: Member, scores: np.ndarray) -> None:
        if self.model.time != "series":
            scores = scores.min(axis=0, keepdims=True)
        elif (empty := np.flatnonzero(scores.max(axis=1) < 0)).size:
            raise InfeasibleError(
                f'"{member.name}" has no candidate in frame {empty[0]}. If it may be absent, declare it optional=True.'
            )
        self._store((member,), len(scores), scores.astype(self.dtype))

    def _count(self, group: Group) -> int:
        """The frames in which a group makes a factor."""
        return (self.evaluator.frames if self.model.time == "series" else 1) - group.span

    def _add(self, group: Group) -> None:
        count = self._count(group)
        if count <= 0:
            return
        sizes = tuple(math.prod(self._leads[name]) for name, _ in group.scope)
        if len(sizes) <= 1:
            if (group := self._less_held_responses(group, count)).addends:
                self._store(group.scope, count, self._narrowed(self._unary(group), group))
        elif (table := self._given_table(group, sizes)) is not None:
            self._store(group.scope, count, table[None])
        elif (group.spring and self._add_springs(group.spring, count)) or self._add_truncated(group, sizes, count):
            return
        elif (cells := math.prod(sizes)) <= INTERPRETED and cells * self._distinct_frames(group) <= INTERPRETED:
            self._store(group.scope, count, self._narrowed(self._interpreted(group, sizes), group))
        else:
            self._add_generated(group, sizes, count)

    def _less_held_responses(self, group: Group, count: int) -> Group:
        """Templates' responses that are on a device become factors there. The group's other addends are left."""
        if find_device() is None or self.model.time == "paths":
            return group
        held = [(part, self.evaluator.responses_on_device(part)) for part in group.addends]
        for part, responses in held:
            if responses:
                if not responses.extremes.max() < np.inf:
                    raise invalid_score(part)
                self._measure(self._narrowed(responses.extremes, group))
                types, frames = self._leads[group.scope[0].name][0], responses.values.shape[1]
                for t, (variable,) in enumerate(self._scope_list(group.scope, count)):
                    self.factors.append(responses.factor(variable, t % frames, types, self.dtype))
        return replace(group, addends=tuple(part for part, responses in held if not responses))

    def tables(self) -> Tables:
        """The small tables. Generated ones are computed only now, straight into their place."""
        tables, start = Tables.blank([(scopes, shape) for scopes, shape, _ in self._packed], self.dtype), 0
        for _, shape, source in self._packed:
            written = _write(source, tables.values[start : (start := start + math.prod(shape))].reshape(shape))
            if tables.values.size >= WORTH_FLOAT32:
                self._measure(source, written)
        if tables.values.size < WORTH_FLOAT32:
            self._measure(tables.values)
        return tables

    def largest(self) -> float:
        """In float32, a bound on the size of every finite score. Only forbidden states can stretch a spring far."""
        return max(self._largest, self._stretched if self._forbids else 0)

    def _measure(self, source: _Entries, written: np.ndarray | None = None) -> None:
        """Count some scores in `largest`. Those of forms are read only if they were written and have no known bound."""
        if self.dtype != np.float32:
            return
        size, scores = math.inf, source if isinstance(source, np.ndarray) else written
        if not isinstance(source, np.ndarray) and (written is None or all(own.dtype == np.float32 for own in source)):
            size = sum(self._interval(own.form).largest for own in source)
        if scores is not None and size == math.inf:
            low = scores.min(initial=0)
            self._forbids |= bool(low == -np.inf)
            size = max(scores.max(initial=0), -(low if low > -np.inf else scores.min(initial=0, where=scores > low)))
        self._largest = max(self._largest, float(size))

    def probed(self) -> list[int]:
        """A few frames' factors from each group, numbered as in the graph."""
        counts = [len(scopes) for scopes, _, _ in self._packed]
        ends = list(accumulate(counts, initial=0))
        ends += [ends[-1] + at for at in (*self._firsts, len(self.factors))]
        return [n for start, stop in pairwise(ends) for n in range(start, stop, 1 + (stop - start) // _PROBED_FRAMES)]

    def _scope_list(self, scope: tuple[Member, ...], count: int) -> list[tuple[int, ...]]:
        return [tuple(variables) for variables in frame_scopes(self._index, scope, count).tolist()]

    def _store(self, scope: tuple[Member, ...], count: int, source: _Entries, shape: Shape = ()) -> None:
        """Tables shaped (count, ...), or (1, ...) for one that all frames share."""
        shape = source.shape if isinstance(source, np.ndarray) else shape
        if math.prod(shape) <= (PACKED_UNARY if len(scope) == count == 1 else PACKED * count):
            self._packed.append((frame_scopes(self._index, scope, count), shape, source))
            return
        tables = source if isinstance(source, np.ndarray) else _write(source, np.empty(shape, self.dtype))
        self._measure(source, tables)
        self.factors += [Dense(own, tables[t % len(tables)]) for t, own in enumerate(self._scope_list(scope, count))]

    def _summed(self, values: Evaluator | Selection, group: Group) -> np.ndarray:
        arrays = [values.array(part)[: self._count(group)] for part in group.parts]
        for part, scores in zip(group.parts, arrays, strict=True):
            require_number(part, scores.shape[LEAD:])
        total = reduce(partial(np.add, dtype=float), arrays)
        if not total.max() < np.inf:
            faulty = (part for part, scores in zip(group.parts, arrays, strict=True) if not scores.max() < np.inf)
            raise invalid_score(next(faulty, group.parts[0]))
        return total

    def _narrowed(self, scores: np.ndarray, group: Group, copy: bool = False) -> np.ndarray:
        if scores.itemsize <= self.dtype.itemsize:
            return scores.astype(self.dtype, order="C", copy=copy)
        try:
            with np.errstate(over="raise"):
                return scores.astype(self.dtype, order="C", copy=copy)
        except FloatingPointError:
            raise invalid_score(group.parts[0]) from None

    def _unary(self, group: Group) -> np.ndarray:
        total = self._summed(self.evaluator, group)
        return by_state(total, self._leads[group.scope[0].name]) if group.scope else total[:, 0, 0]

    @cached_property
    def _difference(self) -> float:
        """The typical one between the scores of a variable's states, or +inf if no variable has any."""
        unaries = [self._unary(group) for group in self.groups if len(group.scope) == 1 and self._count(group) > 0]
        samples = [sample(scores[len(scores) // 2]) for scores in unaries]
        return Samples(np.array(samples, float)).difference() if samples else math.inf

    def _given_table(self, group: Group, sizes: tuple[int, ...]) -> np.ndarray | None:
        """The factor of a term that only looks its states up, which takes no computing at any size."""
        if (lookup := group.lookup) is None or any(self._leads[name][0] > 1 for name, _ in group.scope):
            return None
        table, axes = self.evaluator.array(lookup[0])[0, 0, 0], lookup[1]
        if table.ndim != len(axes) or (table := table.transpose(axes)).shape != sizes:
            return None
        if not table.max() < np.inf:
            raise invalid_score(group.addends[0])
        return self._narrowed(table, group, copy=True)

    def _interpreted(self, group: Group, sizes: tuple[int, ...]) -> np.ndarray:
        states = dict(zip(group.scope, np.indices(sizes).reshape(len(sizes), 1, -1), strict=True))
        total = self._summed(Selection(self.evaluator, states), group)
        return by_state(total, (1, math.prod(sizes))).reshape(len(total), *sizes)

    def _distinct_frames(self, group: Group) -> int:
        """The frames over which a group has to be computed: just one if it reads nothing that changes."""
        if self.model.time != "series":
            return self.evaluator.frames
        fillers = (filler for form in (*group.cheap, *group.costly) for filler in form.fillers if filler.timed)
        return self._count(group) if any(len(self.evaluator.array(filler)) > 1 for filler in fillers) else 1

    def _slots(self, form: Form, leads: list[tuple[int, int]], dtype: np.dtype) -> tuple[np.ndarray, ...]:
        arrays = []
        for slot, filler in zip(form.slots, form.fillers, strict=True):
            lead = (1, 1) if slot.axis is None else leads[slot.axis]
            memo, key = self.evaluator.memo(filler), (filler, slot.whole, lead, dtype.char)
            array = memo.get(key)
            if array is None:
                array = memo[key] = slot_array(slot, self.evaluator.array(filler), lead, dtype)
            arrays.append(array)
        return tuple(arrays)

    def _add_springs(self, spring: Quadratic, count: int) -> bool:
        """False if the term turns out to be no quadratic in the displacement."""
        variables = [self.model.variables[name] for name, _ in spring.scope]
        a, b = map(self.evaluator.grid, variables)
        if spring.one_level and (len(a.shapes), len(b.shapes)) != (1, 1):
            return False
        found = spring.coefficients(self.evaluator.value, self.evaluator.weights, b.pyramid.steps[0])
        if found is None:
            return False
        found = found[:count]
        if not (np.isfinite(found[..., 1:]).all() and found.max() < np.inf):
            raise invalid_score(spring.term)
        self._measure(found)
        side = float(max(a.shapes.max(initial=0), b.shapes.max(initial=0)))
        self._stretched = max(self._stretched, (abs(found[..., 1:]) @ [side, side**2, side, side**2]).max())
        found = found + np.zeros((*(variable.data.types for variable in variables), 1))
        for t, (first, second) in enumerate(self._scope_list(spring.scope, count)):
            self.factors.append(Spring((first, second), (a, b), found[t % len(found)], self.dtype))
        return True

    def _add_truncated(self, group: Group, sizes: tuple[int, ...], count: int) -> bool:
        """False unless the term falls with the distance between the states, and soon levels off or falls in a line."""
        if sizes != (sizes[0],) * 2 or sizes[0] ** 2 <= PACKED or group.on_grids:
            return False
        if any(self._leads[name][0] > 1 for name, _ in group.scope) or not reads_only_differences(
            group.parts, self.evaluator
        ):
            return False
        each, first = np.arange(sizes[0]), np.zeros(sizes[0], np.int64)
        edges = dict(zip(group.scope, np.array([[[*first, *each]], [[*each, *first]]]), strict=True))
        rows, columns = np.split(
            self._narrowed(self._summed(Selection(self.evaluator, edges), group)[:, 0], group), 2, 1
        )
        kinds = [Truncated.of((0, 1), np.ascontiguousarray(row)) for row in rows]
        found = [kind for kind in kinds if kind]
        if len(found) < len(kinds) or not np.array_equal(rows, columns):
            return False
        self._measure(rows)
        for t, (a, b) in enumerate(self._scope_list(group.scope, count)):
            self.factors.append(replace(found[t % len(found)], variables=(a, b)))
        return True

    def _interval(self, form: Form) -> Interval:
        if form not in self._intervals:
            self._intervals[form] = interval(form, list(map(self.evaluator.array, form.fillers)), self.evaluator.frames)
        return self._intervals[form]

    def _filled(self, form: Form, group: Group, sizes: tuple[int, ...]) -> Filled:
        """To be computed in float64, unless float32 saves much time and provably does no harm."""
        worthwhile = self.dtype == np.float32 and math.prod(sizes) * self.evaluator.frames >= WORTH_FLOAT32
        single = worthwhile and form in group.cheap and arithmetic_serves(self._interval(form), self._difference)
        dtype, leads = np.dtype(np.float32 if single else np.float64), [self._leads[name] for name, _ in group.scope]
        return Filled(form, self._slots(form, leads, dtype), sizes, self.evaluator.frames, dtype)

    def _add_generated(self, group: Group, sizes: tuple[int, ...], count: int) -> None:
        forms, cells = [self._filled(form, group, sizes) for form in (*group.cheap, *group.costly)], math.prod(sizes)
        if group.costly and count == 1 and cells * forms[-1].cost > WORTH_BOUNDING:
            ceiling = self._interval(group.costly[0]).ceiling
            if ceiling < math.inf:
                self._measure(forms[-1:])
                self.factors.append(Generated(self._scope_list(group.scope, 1)[0], forms.pop(), 0, ceiling, self.dtype))
        distinct = min(count, self._distinct_frames(group))
        # A series is solved by many sweeps, and a path's entry costs a loop over frames: both want their tables stored.
        room = STORED if count > 1 or group.parts[0].on_paths or len(group.cheap) > 1 else PACKED
        is_for_device = find_device() is not None and len(forms) == 1 and distinct == count and forms[0].for_device
        if forms and cells * distinct <= room and not is_for_device:
            self._store(group.scope, count, forms, (distinct, *sizes))
        else:
            self._measure(forms)
            for t, scope in enumerate(self._scope_list(group.scope, count)):
                self.factors += [Generated(scope, filled, t, math.inf, self.dtype) for filled in forms]


def _write(source: _Entries, out: np.ndarray) -> np.ndarray:
    if isinstance(source, np.ndarray):
        out[...] = source
    elif len(source) == 1:
        source[0].tables(out)
    else:
        total, part = source[0].tables(np.empty(out.shape)), np.empty(out.shape)
        for filled in source[1:]:
            total += filled.tables(part)
        out[...] = total
    return out
