"""A model's score as it is written: one assignment, term, frame and entry at a time, in NumPy and float64.

Kernels run as the Python that they are. Only inputs, weights, domains and the results of features are taken from the
compiler's evaluator. Nothing of its algebra, its arithmetic or its generated code is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from pgmtrack.compiler.batches import Layout
from pgmtrack.compiler.collective import the_count
from pgmtrack.dsl import printing
from pgmtrack.dsl.absence import PRESENT, known
from pgmtrack.dsl.node import PATH_OPS, Node, outside_domains, walk
from pgmtrack.dsl.operators import ELEMENTWISE, Rearrangement
from pgmtrack.graph.arrays import as_array
from pgmtrack.graph.states import PADDING
from pgmtrack.testing.trials import Broken

_LONGEST_TUPLE = 4  # a longer vector reaches a kernel as an array


@dataclass(frozen=True)
class Entries:
    """A value for each entry of a field, as an array of objects."""

    values: np.ndarray


@dataclass(eq=False)
class Plain:
    """Values under the assignment `states`. Those of a node of few variables are kept, by the states that it reads."""

    layout: Layout
    states: np.ndarray
    points: Mapping[str, np.ndarray] = field(default_factory=dict)  # of continuous variables, (frames, *shape)
    work: int = 0  # operators applied so far
    _kept: dict[Any, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        model = self.layout.model
        self._positions = {name: at for at, name in enumerate(model.variables)}
        self._offsets = {t: [n for n in walk([t], outside_domains) if n.op == "offset"] for t in model.terms}

    def terms(self) -> list[float]:
        """The value of each term in each frame where it counts, and -inf if a state is only padding."""
        model, frames = self.layout.model, self.layout.frames
        with np.errstate(all="ignore"):
            found = [self._term(term, frame) for term in model.terms for frame in range(frames(term.span))]
        for variable in () if self.points else [*model.variables.values(), *model.fields.values()]:
            if PADDING in (domain := self.layout.evaluator.domain(variable)):
                fills = domain[PADDING] & domain.get(PRESENT, True)
                if variable.op == "field":
                    chosen = self.states[self.layout.entries(variable)].ravel()
                else:
                    chosen = np.array([self.states[self.index(variable.data.name, t)] for t in range(len(fills))])
                found += [-inf] * bool(fills[np.arange(len(chosen)) % len(fills), chosen % domain.count].any())
        return found

    def index(self, name: str, frame: int) -> int:
        """The graph's variable for one of the model's, in a frame."""
        return self._positions[name] + len(self._positions) * min(frame, self.layout.frames(0) - 1)

    def value(self, node: Node, frame: int) -> Any:
        frame *= node.timed
        if node.collective:
            return self._compute(node, frame)
        key = (node, frame, *[self.states[self.index(name, frame + lag)] for name, lag in node.scope])
        if key not in self._kept:
            self._kept[key] = self._compute(node, frame)
        return self._kept[key]

    def _term(self, term: Node, frame: int) -> float:
        for offset in self._offsets[term]:  # it pairs equal levels only
            if self.value(offset.args[2], frame) != self.value(offset.args[3], frame):
                return -inf
        return self._total(term, frame)

    def _total(self, node: Node, frame: int) -> float:
        self.work += 1
        if node.op == "add" and not (node.on_fields or (node.collective and the_count(node))):
            return self._total(node.args[0], frame) + self._total(node.args[1], frame)
        return float(sum(_each(self.value(node, frame)).flat))

    def _compute(self, node: Node, frame: int) -> Any:
        evaluator, first = self.layout.evaluator, node.args[0] if node.args else node
        if node.op in ("constant", "input", "weight", "feature", "grid") and not node.varying:
            return evaluator.value(node)
        match node.op:
            case "variable":
                return self.points[node.data.name][frame]
            case "column" if node.on_fields:
                return self._field_column(first, node.data)
            case "column":
                return self._column(first, node.data, frame, self.states[self.index(first.data.name, frame)])
            case "feature" | "along":
                at = (frame, *(self._place(node.variable, frame) if node.variable else (0, 0)))
                values = evaluator.value(node)
                return values[tuple(index % length for index, length in zip(at, values.shape, strict=False))]
            case "cells" | "patch":
                return self._on_grid(node, frame)
            case "next":
                return self.value(first, min(frame + 1, evaluator.frames - 1))
            case "per_frame":
                frames = as_array(self.value(first, 0))
                return frames[frame % len(frames)]
            case "total" if node.data is None:
                return self._total(first, frame)
            case "total" | "count" | "all_different":
                return self._collective(node, frame)
        if node.op in PATH_OPS:
            count = max(evaluator.frames - node.data, node.op in ("path_var", "path_reach"))
            return _ALONG_PATHS[node.op](np.array([self.value(first, each) for each in range(count)], float))
        values = [self.value(arg, frame) for arg in node.args]
        return self._by_entry(node, values) if Entries in map(type, values) else self._apply(node, *values)

    def _place(self, variable: Node, frame: int) -> tuple[int, int]:
        return divmod(self.states[self.index(variable.data.name, frame)], self.layout.evaluator.domain(variable).count)

    def _column(self, variable: Node, name: str, row: int, state: int) -> Any:
        domain = self.layout.evaluator.domain(variable)
        kind, place = divmod(state, domain.count)
        if name not in domain:
            return {"state": place, "type": kind, PRESENT: True}[name]
        return domain[name][row % len(domain[name]), place]

    def _field_column(self, view: Node, name: str) -> Entries:
        whole = next(node for node in walk([view]) if node.op == "field")
        first = self.layout.entries(whole).min(initial=len(self.states))
        return _mapped(lambda at: self._column(whole, name, at - first, self.states[at]), self.layout.entries(view))

    def _on_grid(self, node: Node, frame: int) -> np.ndarray:
        variable = node.args[0]
        state = self.states[self.index(variable.data.name, frame)]
        xy, level, row, column = (self._column(variable, name, 0, state) for name in ("xy", "level", "row", "column"))
        if node.op == "cells":
            grid = self.value(node.args[1], 0)
            level = min(level, len(grid.origins) - 1)
            return np.round((xy - grid.origins[level]) / grid.pyramid.steps[level], 6)
        grid = self.layout.evaluator.grid(variable)
        return grid.pyramid.maps[level][frame % grid.frames, row : row + grid.size[0], column : column + grid.size[1]]

    def _collective(self, node: Node, frame: int) -> Any:
        parts = [_each(self.value(arg, frame)) for arg in node.args]
        if node.op == "all_different":
            present = [_each(self.value(known(arg), frame)) for arg in node.args]
            parts = [np.where(mask.astype(bool), part, _each(None)) for mask, part in zip(present, parts, strict=True)]
        combine = _differ if node.op == "all_different" else sum
        if node.data is None:
            return combine([value for part in parts for value in part.flat])
        lines = np.moveaxis(np.concatenate(parts, node.data), node.data, -1)
        return _mapped(lambda row: combine(lines.reshape(-1, lines.shape[-1])[row]), _numbered(lines.shape[:-1]))

    def _by_entry(self, node: Node, values: list[Any]) -> Entries:
        """An array beside a field has the entries as its leading axes, and then those of one entry's value."""
        items = [next(_each(value).flat, 0) for arg, value in zip(node.args, values, strict=True) if arg.varying]
        rank, arrays = max(map(np.ndim, items)), []
        for at, (arg, value) in enumerate(zip(node.args, values, strict=True)):
            if arg.varying or node.op == "kernel" or (node.op == "gather" and not at and not node.data):
                arrays.append(_each(value))
            else:
                array, own = as_array(value), rank if node.op != "gather" else 0 if at else len(values) - 1
                lead = array.shape[: max(array.ndim - own, 0)]
                arrays.append(_mapped(array.reshape(-1, *array.shape[len(lead) :]).__getitem__, _numbered(lead)).values)
        return _mapped(lambda *each: self._apply(node, *each), *arrays)

    def _apply(self, node: Node, *values: Any) -> Any:
        self.work += 1
        match node.op:
            case "kernel":
                return _run_kernel(node, values)
            case "attribute":
                return getattr(values[0], node.data)
            case "select":
                key = node.data.value
                return key.apply(as_array(values[0])) if isinstance(key, Rearrangement) else values[0][key]
            case "gather":
                return as_array(values[0])[tuple(map(int, values[1:]))]
        numbers = [as_array(value).astype(float) for value in values]
        if node.op == "multiply" and node.weighted and len(node.scope) == 1:  # a weight of 0 leaves -inf as it is
            weight, scores = numbers[:: 1 if node.args[0].weighted else -1]
            return np.where(np.isinf(scores) & (weight == 0), np.copysign(1, weight), weight) * scores
        return (getattr(np, node.op) if node.op in ELEMENTWISE else _OPERATORS[node.op])(*numbers)


def _each(value: Any) -> np.ndarray:
    """The values of a field's entries; for anything else, an array of that one object."""
    if isinstance(value, Entries):
        return value.values
    one = np.empty((), object)
    one[()] = value
    return one


def _numbered(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def _mapped(function: Callable[..., Any], *arrays: np.ndarray) -> Entries:
    together = np.broadcast(*arrays)
    return Entries(np.fromiter((function(*each) for each in together), object, together.size).reshape(together.shape))


def _differ(keys: Any) -> float:
    taken = [tuple(np.ravel(key).tolist()) for key in keys if key is not None and np.all(key == key)]
    return 0.0 if len(set(taken)) == len(taken) else -inf


def _run_kernel(node: Node, values: Sequence[Any]) -> float:
    plugin, given = node.data, []
    for array in map(as_array, values):
        if array.ndim <= 1 and array.size <= _LONGEST_TUPLE:
            wide = array.astype(float if array.dtype.kind == "f" else int)
            given.append(tuple(wide) if array.ndim else wide[()])
        else:
            given.append(array)
    try:
        result = float(plugin.function(*given))
    except Exception as error:
        raise Broken(f"{_call(node, given)} raised {error!r} as plain Python. Compiled, it would go on.") from error
    if result < plugin.range[0] or result > plugin.range[1]:
        raise Broken(f"{_call(node, given)} is {result}, outside its declared range {plugin.range}.")
    return result


def _call(node: Node, given: Sequence[Any]) -> str:
    shown = [f"an array {a.shape}" if isinstance(a, np.ndarray) else str(np.array(a).tolist()) for a in given]
    return f"the kernel {printing.text(node)}, given {', '.join(shown)},"


_OPERATORS: dict[str, Callable[..., Any]] = {
    "where": np.where,
    "require": lambda holds: 0.0 if holds.all() else -inf,
    "sum": np.sum,
    "max": lambda array: array.max(initial=-inf),
    "norm": lambda array: np.sqrt(np.sum(array * array)),
    "squared_norm": lambda array: np.sum(array * array),
    "dot": lambda left, right: np.sum(left * right) if left.shape == right.shape else left @ right,
    "matmul": np.matmul,
    "vector": lambda *entries: np.stack(np.broadcast_arrays(*entries)),
    "offset": lambda start, end, *levels: end - start,
}
_ALONG_PATHS: dict[str, Callable[[np.ndarray], Any]] = {
    "path_sum": lambda path: path.sum(axis=0),
    "path_mean": lambda path: path.sum(axis=0) / max(len(path), 1),
    "path_max": lambda path: path.max(axis=0, initial=-inf),
    "path_var": lambda path: path.var(axis=0).sum(),
    "path_reach": lambda path: np.linalg.norm((path[:, None] - path).reshape(len(path) ** 2, -1), axis=1).max(),
}
