"""A form as one scalar sympy expression, and what algebra can tell about it.

Short vectors are written out, so sympy sees that a spring is a quadratic however it is spelled.
Long ones, and paths, become reductions, which end up as loops.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from pgmtrack.compiler.arithmetic import positions
from pgmtrack.compiler.forms import Form, Shape, is_tuple
from pgmtrack.dsl.node import Node, walk
from pgmtrack.dsl.operators import ABRUPT, ELEMENTWISE
from pgmtrack.errors import ModelError

LONGEST_UNROLLED = 16  # entries; beyond this a loop compiles faster and runs as fast

FRAME = sp.Symbol("frame")
FRAMES = sp.Symbol("frames")
DX, DY = sp.symbols("dx dy")
_PLACE = sp.symbols("place_x place_y")
_STEP = sp.symbols("step_x step_y")
MINUS_INF, NAN = sp.symbols("minus_inf nan")  # as symbols, so that sympy does no arithmetic with them

# Opaque to sympy. `emit` gives each its code.
Load = sp.Function("Load")  # (slot, frame, *indices): an entry of a slot, or a view of one
Call = sp.Function("Call")  # (kernel, *arguments)
Pack = sp.Function("Pack")  # (*entries): a tuple
Where = sp.Function("Where")  # (condition, then, otherwise)
Clamp = sp.Function("Clamp")  # (number, size): the nearest valid index
Quotient = sp.Function("Quotient")  # a division that stays one
Wide = sp.Function("Wide")  # to float64
Real = sp.Function("Real")  # to the graph's precision


class Reduction(sp.Function):
    """(index, count, body): `body` combined over `index` from 0 to `count`."""

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        index, count, body = self.args
        return (body.free_symbols - {index}) | count.free_symbols


class Total(Reduction):
    pass


class Peak(Reduction):
    pass


def state_symbol(axis: int) -> sp.Symbol:
    return sp.Symbol(f"state{axis}")


@dataclass(frozen=True)
class _Lowering:
    """Writes one entry of a node as a scalar."""

    shapes: Mapping[Node, Shape]
    kernels: list[Any]
    frame: sp.Symbol = FRAME
    depth: int = 0  # reductions around this point, which names their indices
    exact: bool = False  # the value decides a branch, so x / x must be 1, which x * (1 / x) need not be

    def entry(self, node: Node, index: tuple[Any, ...] = ()) -> sp.Expr:
        shape = self.shapes[node]
        index = tuple(0 if size == 1 else i for i, size in zip(index[len(index) - len(shape) :], shape, strict=True))
        if node.op in ELEMENTWISE:
            inner = replace(self, exact=True) if node.op in ABRUPT else self
            return inner._elementwise(node.op, [inner.entry(arg, index) for arg in node.args])
        return getattr(self, f"_{node.op}")(node, index)

    def _elementwise(self, op: str, args: list[sp.Expr]) -> sp.Expr:
        if op == "divide" and self.exact:
            return Quotient(*args)
        if op == "power" and not args[1].is_Number:
            return sp.Function(op)(*args)
        return _ALGEBRAIC.get(op, sp.Function(op))(*args)

    def _slot(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        slot = node.data
        state = 0 if slot.axis is None else state_symbol(slot.axis)
        return Load(slot.number, self.frame, *((state, *index) if slot.whole else (*index, state)))

    def _exponent(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return sp.Rational(node.data) if (2 * node.data).is_integer() else sp.Float(node.data)

    def _displacement(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return _choose(index[0], [DX, DY])

    def _place(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return _choose(index[0], [p + node.data * step * d for p, step, d in zip(_PLACE, _STEP, (DX, DY), strict=True)])

    def _offset(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self.entry(node.args[1], index) - self.entry(node.args[0], index)

    def _where(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return Where(*(self.entry(arg, index) for arg in node.args))

    def _require(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._over_item(node, lambda inner, i: Where(inner.entry(node.args[0], i), 0, MINUS_INF))

    def _sum(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._over_item(node, lambda inner, i: inner.entry(node.args[0], i))

    def _norm(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return sp.sqrt(self._squared_norm(node, index))

    def _squared_norm(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._over_item(node, lambda inner, i: inner.entry(node.args[0], i) ** 2)

    def _dot(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._over_item(node, lambda inner, i: inner.entry(node.args[0], i) * inner.entry(node.args[1], i))

    def _vector(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return _choose(index[0], [self.entry(arg, index[1:]) for arg in node.args])

    def _select(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        shape = self.shapes[node.args[0]]

        def pick(sources: np.ndarray, rest: tuple[Any, ...]) -> sp.Expr:
            if not rest:
                return self.entry(node.args[0], tuple(map(int, np.unravel_index(sources, shape))))
            if isinstance(rest[0], int):
                return pick(sources[rest[0]], rest[1:])
            return _choose(rest[0], [pick(row, rest[1:]) for row in sources])

        return pick(positions(shape, node.data.value), index)

    def _gather(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        base, *keys = node.args
        given = [replace(self, exact=True).entry(key) for key in keys]
        valid = [Clamp(key, size) for key, size in zip(given, self.shapes[base], strict=False)]
        value = self.entry(base, (*valid, *index))
        for key, clamped in zip(given, valid, strict=True):
            value = Where(sp.Function("equal")(key, Real(clamped)), value, NAN)
        return value

    def _kernel(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return Call(self.kernels.index(node.data.function), *(self._argument(node, arg) for arg in node.args))

    def _argument(self, call: Node, arg: Node) -> sp.Expr:
        shape = self.shapes[arg]
        if is_tuple(shape):
            return Pack(*(self.entry(arg, (i,)) for i in range(shape[0]))) if shape else self.entry(arg)
        if arg.op != "slot":
            raise ModelError(f"An array passed to kernel {call.data.name} may depend on one variable only. Pass two.")
        return self._slot(arg, ())

    def _over_item(self, node: Node, body: Callable[["_Lowering", tuple[Any, ...]], sp.Expr]) -> sp.Expr:
        shape = self.shapes[node.args[0]]
        if math.prod(shape) <= LONGEST_UNROLLED or any(
            n.op in ("vector", "select") and self.shapes[n] for n in walk([node])
        ):
            return sp.Add(*(body(self, index) for index in np.ndindex(shape)))
        indices = sp.symbols(f"entry{self.depth}_:{len(shape)}")
        total = body(replace(self, depth=self.depth + 1), indices)
        for index, size in reversed(list(zip(indices, shape, strict=True))):
            total = Total(index, size, total)
        return total

    def _over_frames(self, node: Node, kind: type[Reduction], body: Callable[["_Lowering"], sp.Expr]) -> sp.Expr:
        frame = sp.Symbol(f"frame{self.depth}")
        return kind(frame, FRAMES - node.data, body(replace(self, frame=frame, depth=self.depth + 1)))

    def _mean(self, node: Node, body: Callable[["_Lowering"], sp.Expr]) -> sp.Expr:
        return self._over_frames(node, Total, body) / sp.Function("maximum")(Real(FRAMES) - node.data, 1)

    def _path_sum(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._over_frames(node, Total, lambda then: then.entry(node.args[0], index))

    def _path_mean(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._mean(node, lambda then: then.entry(node.args[0], index))

    def _path_max(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        return self._over_frames(node, Peak, lambda then: then.entry(node.args[0], index))

    def _path_var(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        def variance(inner: _Lowering, i: tuple[Any, ...]) -> sp.Expr:
            # One pass, so the two moments nearly cancel: hence float64.
            first = inner._mean(node, lambda then: Wide(then.entry(node.args[0], i)))
            second = inner._mean(node, lambda then: Wide(then.entry(node.args[0], i)) ** 2)
            return sp.Function("maximum")(Real(second - first**2), 0)

        return self._over_item(node, variance)

    def _path_reach(self, node: Node, index: tuple[Any, ...]) -> sp.Expr:
        def gap(one: _Lowering, other: _Lowering) -> sp.Expr:
            def squared(inner: _Lowering, i: tuple[Any, ...]) -> sp.Expr:
                return (inner.entry(node.args[0], i) - replace(inner, frame=one.frame).entry(node.args[0], i)) ** 2

            return other._over_item(node, squared)

        furthest = self._over_frames(
            node, Peak, lambda one: one._over_frames(node, Peak, lambda other: gap(one, other))
        )
        return sp.sqrt(sp.Function("maximum")(furthest, 0))


_ALGEBRAIC: dict[str, Callable[..., sp.Expr]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b if b != 0 else Quotient(a, b),
    "negative": lambda a: -a,
    "power": lambda a, b: a**b if a != 0 else sp.Function("power")(a, b),
    "sqrt": sp.sqrt,
}


def _choose(index: Any, options: list[sp.Expr]) -> sp.Expr:
    if isinstance(index, int):
        return options[index]
    chosen = options[0]
    for number, option in enumerate(options[1:], start=1):
        chosen = Where(sp.Function("equal")(Real(index), number), option, chosen)
    return chosen


def scalar(form: Form, shapes: Mapping[Node, Shape], kernels: Iterable[Any]) -> sp.Expr:
    """The form's value for one state of each variable."""
    return sp.sympify(_Lowering(shapes, list(kernels)).entry(form.root))


def spring_coefficients(score: sp.Expr, step_slot: int) -> list[sp.Expr] | None:
    """The coefficients of 1, dx, dx**2, dy and dy**2, if those are all that the score has."""
    steps = {symbol: Load(step_slot, FRAME, axis, 0) for axis, symbol in enumerate(_STEP)}
    try:
        coefficients = sp.Poly(sp.expand(score.xreplace(steps)), DX, DY, *_PLACE, domain="EX").as_dict()
    except sp.PolynomialError:
        return None
    separable = [(0, 0, 0, 0), (1, 0, 0, 0), (2, 0, 0, 0), (0, 1, 0, 0), (0, 2, 0, 0)]
    return [coefficients.get(power, sp.S.Zero) for power in separable] if set(coefficients) <= set(separable) else None
