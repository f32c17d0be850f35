"""Terms of continuous variables as sparse linear forms: in the variables, in products of them, and in robust losses.

A form has the same columns in every frame, and its coefficients have an axis of frames only if data give them one. So
the work in Python does not grow with the frames. A form's constant is its node's value where every column is 0.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, as_state_array, compute, numeric, positions
from pgmtrack.compiler.degrees import Degrees
from pgmtrack.compiler.evaluation import Evaluator, apply_kernel
from pgmtrack.dsl.node import Node

KIND = 2**40  # a column is its kind times this, plus its number in a frame
VARIABLE, PRODUCT, LOSS = range(3)


class Form(NamedTuple):
    """For each entry of an item, a sum over slots of a coefficient times a column."""

    columns: np.ndarray  # (*item, slots, 1)
    coefficients: np.ndarray  # (*item, slots, frames or 1)

    @classmethod
    def of(cls, first: int, shape: tuple[int, ...]) -> "Form":
        """Consecutive columns, as they are."""
        return cls(np.arange(first, first + prod(shape)).reshape(*shape, 1, 1), np.ones((*shape, 1, 1)))

    def each(self, function: Callable[[np.ndarray], np.ndarray]) -> "Form":
        return Form(function(self.columns), function(self.coefficients))

    def spread(self, shape: tuple[int, ...]) -> "Form":
        return self if self.columns.shape[:-2] == shape else self.each(lambda a: _spread(a, shape + a.shape[-2:]))

    def weighed(self, coefficients: np.ndarray) -> "Form":
        return Form(_spread(self.columns, (*coefficients.shape[:-1], 1)), coefficients)


class Rows(NamedTuple):
    """Affine functions that a product or a loss takes, one for each entry of an item."""

    form: Form
    offset: np.ndarray  # (*item, 1, frames or 1)
    weighted: bool = False


@dataclass(eq=False)
class At:
    """The values of nodes where the variables have these state arrays."""

    whole: Evaluator
    variables: Mapping[str, np.ndarray]
    _values: dict[Node, Any] = field(default_factory=dict)

    def value(self, node: Node) -> Any:
        if not node.scope:
            return self.whole.value(node)
        if node not in self._values:
            self._values[node] = self.variables[node.data.name] if node.op == "variable" else self._compute(node)
        return self._values[node]

    def array(self, node: Node) -> np.ndarray:
        return as_state_array(node, numeric(node, self.value(node)))

    def _compute(self, node: Node) -> np.ndarray:
        if node.op == "kernel":
            return apply_kernel(node, [self.array(arg) for arg in node.args])
        return compute(node, [self.value(arg) for arg in node.args], self.whole.frames)


class Forms(At):
    """The forms of nodes, and the products and losses that they are made of. Its values are the forms' constants."""

    def __init__(self, whole: Evaluator, shapes: Mapping[str, tuple[int, ...]], degrees: Degrees) -> None:
        super().__init__(whole, {name: np.zeros((1,) * LEAD + shape) for name, shape in shapes.items()})
        *starts, self.width = np.cumsum([0, *map(prod, shapes.values())]).tolist()
        self.products: list[tuple[Rows, Rows]] = []
        self.losses: list[tuple[Rows, str]] = []
        self.counts = [0, 0, 0]  # of the columns of each kind so far
        self._starts, self._degrees, self._forms = dict(zip(shapes, starts, strict=True)), degrees, dict[Node, Form]()

    def _compute(self, node: Node) -> np.ndarray:
        if not self._degrees.is_atom(node):
            return super()._compute(node)
        values = super()._compute(node) if len(node.args) == 2 else self.value(node.args[0])
        return np.where(np.isfinite(values), 0.0, values)  # NaN and infinity stay, to be skipped or reported

    def data(self, node: Node) -> np.ndarray:
        """A node's value, shaped like coefficients."""
        values = self.array(node)[:, 0, 0]
        return values.transpose(*range(1, values.ndim), 0)[..., None, :]

    def form(self, node: Node) -> Form:
        if node not in self._forms:
            shape = self.array(node).shape[LEAD:]
            empty = not self._degrees[node]
            found = Form(np.zeros((0, 1), int), np.zeros((0, 1))) if empty else self._build(node, shape)
            self._forms[node] = found.spread(shape)
        return self._forms[node]

    def _build(self, node: Node, shape: tuple[int, ...]) -> Form:
        args = node.args
        match node.op:
            case "variable":
                return Form.of(self._starts[node.data.name], shape)
            case "next":
                return Form(self.form(args[0]).columns + self.width, self.form(args[0]).coefficients)
            case "negative":
                return _negated(self.form(args[0]))
            case "add" | "subtract":
                second = self.form(args[1]) if node.op == "add" else _negated(self.form(args[1]))
                return _added([self.form(args[0]), second], shape)
            case "where":
                taken, then, otherwise = self.data(args[0]), self.form(args[1]), self.form(args[2])
                then = then.weighed(np.where(taken, then.coefficients, 0))
                return _added([then, otherwise.weighed(np.where(taken, 0, otherwise.coefficients))], shape)
            case "divide":
                return self.form(args[0]).weighed(self.form(args[0]).coefficients / self.data(args[1]))
            case "sum":
                return _summed(self.form(args[0]))
            case "select":
                own = self.array(args[0]).shape[LEAD:]
                chosen = positions(own, node.data.value)
                return self.form(args[0]).each(lambda a: a.reshape(prod(own), *a.shape[-2:])[chosen])
            case "vector":
                return _stacked([self.form(arg).spread(shape[1:]) for arg in args])
            case "log" | "log1p" | "huber":
                self.losses.append((Rows(self.form(args[0]), self.data(args[0]) - float(node.op == "log")), node.op))
                return self._new(LOSS, shape)
        sides = [Rows(self.form(arg), self.data(arg), arg.weighted) for arg in args]
        if node.op == "multiply" or not shape:
            product = self._product(node, *sides)
            return product if node.op == "multiply" else _summed(product)
        # A matrix product sums over the last of (rows, columns, inner), of which rows or columns may be absent.
        left, right = sides
        if right.offset.ndim == 4:
            left, right = _moved(left, lambda a: a[..., None, :, :, :]), _moved(right, lambda a: a.swapaxes(0, 1))
        return self._product(node, left, right).each(lambda a: a.reshape(*shape, -1, a.shape[-1]))

    def _product(self, node: Node, left: Rows, right: Rows) -> Form:
        """Entry by entry."""
        if not self._degrees.is_atom(node):
            form, data = (left.form, right.offset) if self._degrees[node.args[0]] else (right.form, left.offset)
            return form.weighed(form.coefficients * data)
        shape = np.broadcast_shapes(left.offset.shape[:-2], right.offset.shape[:-2])
        square = left.form is right.form
        left, right = (_moved(side, lambda a: _spread(a, shape + a.shape[-2:])) for side in (left, right))
        self.products.append((left, left if square else right))
        return self._new(PRODUCT, shape)

    def _new(self, kind: int, shape: tuple[int, ...]) -> Form:
        self.counts[kind] += prod(shape)
        return Form.of(kind * KIND + self.counts[kind] - prod(shape), shape)


def _spread(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _moved(rows: Rows, function: Callable[[np.ndarray], np.ndarray]) -> Rows:
    return Rows(rows.form.each(function), function(rows.offset), rows.weighted)


def _negated(form: Form) -> Form:
    return Form(form.columns, -form.coefficients)


def _summed(form: Form) -> Form:
    return form.each(lambda a: a.reshape(-1, a.shape[-1]))


def joined(arrays: Sequence[np.ndarray], axis: int = -2) -> np.ndarray:
    """Arrays end to end, of which some may have only one frame."""
    frames = max(array.shape[-1] for array in arrays)
    return np.concatenate([_spread(array, (*array.shape[:-1], frames)) for array in arrays], axis)


def _added(forms: Sequence[Form], shape: tuple[int, ...]) -> Form:
    used = [form.spread(shape) for form in forms if form.columns.shape[-2]]
    return used[0] if len(used) == 1 else Form(*map(joined, zip(*used or forms[:1], strict=True)))


def _stacked(forms: Sequence[Form]) -> Form:
    """Along a new first axis. Spare slots have the column -1."""
    slots = max(form.columns.shape[-2] for form in forms)

    def padded(array: np.ndarray, value: int) -> np.ndarray:
        return joined([array, np.full((*array.shape[:-2], slots - array.shape[-2], 1), value)])[None]

    return Form(
        joined([padded(form.columns, -1) for form in forms], 0),
        joined([padded(form.coefficients, 0) for form in forms], 0),
    )
