"""A form as one scalar expression, whose nodes are pieces of code.

Every operation stays where the user wrote it, so it rounds as in NumPy. Short vectors are written out. Long ones, and
paths, become reductions, which end up as loops.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.compiler.arithmetic import LONGEST_UNROLLED, positions, subscripts
from pgmtrack.compiler.forms import Form, Shape, is_tuple
from pgmtrack.dsl.node import Node, make, walk
from pgmtrack.dsl.operators import ELEMENTWISE, TRUTH_VALUED
from pgmtrack.errors import ModelError

Index = tuple[int | Node, ...]

_HIGHEST_PRODUCT = 8  # whole powers up to this are multiplied out
_FORGIVING = {"add", "subtract", "multiply", "negative"}  # an argument's last bit matters no more than their own
TEMPLATES = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "absolute": "abs({0})",
    "where": "{1} if {0} else {2}",
    "floor_divide": "np.rint(({0} - np.remainder({0}, {1})) / {1}) if {1} else {0} / {1}",  # numba's own is inexact
    # As NumPy's, these pass a NaN on.
    "minimum": "{0} if ({0} < {1}) | ({0} != {0}) else {1}",
    "maximum": "{0} if ({0} > {1}) | ({0} != {0}) else {1}",
}


class Code(NamedTuple):
    """The data of a "code" node: a template over its arguments. Without any, it is a name or a number."""

    template: str
    reads: frozenset[str]  # the loop indices that its value depends on


class Loop(NamedTuple):
    """The data of a "reduction" node, which combines its argument over `index in range(extent)`."""

    combine: str  # "add" or "maximum"
    loop_index: str
    extent: str
    reads: frozenset[str]


def code(template: str, *args: int | Node) -> Node:
    nodes = [code(str(arg)) if isinstance(arg, int) else arg for arg in args]
    return make("code", nodes, Code(template, frozenset().union(*(node.data.reads for node in nodes))))


def _loop_index(name: str) -> Node:
    return make("code", (), Code(name, frozenset([name])))


def _reduction(combine: str, index: Node, extent: str, body: Node) -> Node:
    return make("reduction", [body], Loop(combine, index.data.template, extent, body.data.reads - index.data.reads))


def _listed(count: int) -> str:
    return ", ".join(f"{{{position}}}" for position in range(count))


def _apply(op: str, *args: Node) -> Node:
    call = TEMPLATES.get(op) or f"np.{op}({_listed(len(args))})"
    return code(f"real(1) if {call} else real(0)" if op in TRUTH_VALUED else call, *args)


def _square(value: Node) -> Node:
    return _apply("multiply", value, value)


def _choose(index: int | Node, options: list[Node]) -> Node:
    if isinstance(index, int):
        return options[index]
    chosen = options[0]
    for number, option in enumerate(options[1:], start=1):
        chosen = code("{0} if {1} == {2} else {3}", option, index, number, chosen)
    return chosen


_ZERO, _FRAME = code("real(0)"), _loop_index("frame")


@dataclass(frozen=True)
class _Lowering:
    """Writes one entry of a node as a scalar."""

    shapes: Mapping[Node, Shape]
    kernels: Sequence[Any]
    frame: Node = _FRAME
    depth: int = 0  # reductions around this point, which names their indices
    exact: bool = False  # the last bit may decide a branch or the sign under a root
    done: dict[Any, Node] = field(default_factory=dict)

    def entry(self, node: Node, index: Index = ()) -> Node:
        shape = self.shapes[node]
        index = tuple(0 if size == 1 else i for i, size in zip(index[len(index) - len(shape) :], shape, strict=True))
        key = (node, index, self.frame, self.depth, self.exact)
        if key not in self.done:
            lower = getattr(self, f"_{node.op}", None)
            self.done[key] = lower(node, index) if lower else self._elementwise(node, index)
        return self.done[key]

    def _elementwise(self, node: Node, index: Index) -> Node:
        assert node.op in ELEMENTWISE or node.op == "where"
        inner = self if node.op in _FORGIVING else replace(self, exact=True)
        return _apply(node.op, *(inner.entry(arg, index) for arg in node.args))

    def _power(self, node: Node, index: Index) -> Node:
        base, exponent = node.args
        power = exponent.data if exponent.op == "exponent" else math.nan
        if power == 0.5:
            return _apply("sqrt", replace(self, exact=True).entry(base, index))
        if power in range(1, 3 if self.exact else _HIGHEST_PRODUCT + 1):
            return reduce(partial(_apply, "multiply"), [self.entry(base, index)] * int(power))
        return self._elementwise(node, index)

    def _exponent(self, node: Node, index: Index) -> Node:
        return code(f"real({node.data!r})")

    def _slot(self, node: Node, index: Index) -> Node:
        slot = node.data
        state = 0 if slot.axis is None else _loop_index(f"state{slot.axis}")
        frame = code(f"min({{0}}, len(slot{slot.number}) - 1)", self.frame)  # a steady slot has one frame only
        index = (frame, state, *index) if slot.whole else (frame, *index, state)
        return code(f"slot{slot.number}[{_listed(len(index))}]", *index)

    def _offset(self, node: Node, index: Index) -> Node:
        return _apply("subtract", self.entry(node.args[1], index), self.entry(node.args[0], index))

    def _require(self, node: Node, index: Index) -> Node:
        return self._over_item(node, lambda inner, i: code("real(0) if {0} else -inf", inner.entry(node.args[0], i)))

    def _sum(self, node: Node, index: Index) -> Node:
        return self._over_item(node, lambda inner, i: inner.entry(node.args[0], i))

    def _norm(self, node: Node, index: Index) -> Node:
        return _apply("sqrt", self._squared_norm(node, index))

    def _squared_norm(self, node: Node, index: Index) -> Node:
        return self._over_item(node, lambda inner, i: _square(inner.entry(node.args[0], i)))

    def _max(self, node: Node, index: Index) -> Node:
        return self._over_item(node, lambda inner, i: inner.entry(node.args[0], i), combine="maximum")

    def _dot(self, node: Node, index: Index) -> Node:
        shapes = [self.shapes[arg] for arg in node.args]
        left, right, result = subscripts(node, *shapes)

        def product(inner: _Lowering, summed: Index) -> Node:
            at = dict(zip(result, index, strict=True)) | dict(zip("abcdefgh", summed, strict=False))
            factors = (
                inner.entry(arg, tuple(map(at.__getitem__, own)))
                for arg, own in zip(node.args, (left, right), strict=True)
            )
            return _apply("multiply", *factors)

        return self._over_item(node, product, shapes[1][:1] if result else shapes[0])

    _matmul = _dot

    def _vector(self, node: Node, index: Index) -> Node:
        return _choose(index[0], [self.entry(arg, index[1:]) for arg in node.args])

    def _select(self, node: Node, index: Index) -> Node:
        shape = self.shapes[node.args[0]]

        def pick(sources: np.ndarray, rest: Index) -> Node:
            if not rest:
                return self.entry(node.args[0], tuple(map(int, np.unravel_index(sources, shape))))
            if isinstance(rest[0], int):
                return pick(sources[rest[0]], rest[1:])
            return _choose(rest[0], [pick(row, rest[1:]) for row in sources])

        return pick(positions(shape, node.data.value), index)

    def _gather(self, node: Node, index: Index) -> Node:
        """An index that is out of range reads the nearest entry, and gives NaN."""
        base, *keys = node.args
        given = [replace(self, exact=True).entry(key) for key in keys]
        nearest = "np.int64(min({0}, {1} - 1) if {0} > 0 else 0)"
        valid = [code(nearest, key, size) for key, size in zip(given, self.shapes[base], strict=False)]
        value = self.entry(base, (*valid, *index))
        for key, clamped in zip(given, valid, strict=True):
            value = code("{0} if {1} == real({2}) else nan", value, key, clamped)
        return value

    def _kernel(self, node: Node, index: Index) -> Node:
        args = [replace(self, exact=True)._argument(node, arg) for arg in node.args]
        return code(f"real(plugin{self.kernels.index(node.data.function)}({_listed(len(args))}))", *args)

    def _argument(self, call: Node, arg: Node) -> Node:
        shape = self.shapes[arg]
        if not shape:
            return self.entry(arg)
        if is_tuple(shape):
            return code(f"({_listed(shape[0])},)", *(self.entry(arg, (i,)) for i in range(shape[0])))
        if arg.op != "slot":
            raise ModelError(f"An array passed to kernel {call.data.name} may depend on one variable only. Pass two.")
        return self._slot(arg, ())

    def _over_item(
        self, node: Node, body: Callable[["_Lowering", Index], Node], shape: Shape = (), combine: str = "add"
    ) -> Node:
        """`body` combined over the entries of a shape, by default that of the node's first argument."""
        shape = shape or self.shapes[node.args[0]]
        if math.prod(shape) <= LONGEST_UNROLLED or any(
            n.op in ("vector", "select") and self.shapes[n] for n in walk([node])
        ):
            nothing = _ZERO if combine == "add" else code("-inf")
            return reduce(partial(_apply, combine), [body(self, index) for index in np.ndindex(shape)] or [nothing])
        flat = _loop_index(f"entry{self.depth}")
        index = tuple(code("{0} // {1} % {2}", flat, math.prod(shape[i + 1 :]), n) for i, n in enumerate(shape))
        total = body(replace(self, depth=self.depth + 1), index if len(shape) > 1 else (flat,))
        return _reduction(combine, flat, str(math.prod(shape)), total)

    def _over_frames(self, node: Node, combine: str, body: Callable[["_Lowering"], Node], extent: str = "") -> Node:
        frame = _loop_index(f"frame{self.depth}")
        inner = replace(self, frame=frame, depth=self.depth + 1)
        return _reduction(combine, frame, extent or f"frames - {node.data}", body(inner))

    def _mean(self, node: Node, body: Callable[["_Lowering"], Node]) -> Node:
        return _apply("divide", self._over_frames(node, "add", body), code(f"real(max(frames - {node.data}, 1))"))

    def _path_sum(self, node: Node, index: Index) -> Node:
        return self._over_frames(node, "add", lambda then: then.entry(node.args[0], index))

    def _path_mean(self, node: Node, index: Index) -> Node:
        return self._mean(node, lambda then: then.entry(node.args[0], index))

    def _path_max(self, node: Node, index: Index) -> Node:
        return self._over_frames(node, "maximum", lambda then: then.entry(node.args[0], index))

    def _path_var(self, node: Node, index: Index) -> Node:
        def variance(inner: _Lowering, i: Index) -> Node:
            """In one pass. The two moments are about the first frame's value, so that no offset cancels."""
            first = inner._over_frames(node, "add", lambda then: then.entry(node.args[0], i), extent="1")

            def change(then: _Lowering) -> Node:
                return _apply("subtract", then.entry(node.args[0], i), first)

            mean_square = inner._mean(node, lambda then: _square(change(then)))
            return _apply("maximum", _apply("subtract", mean_square, _square(inner._mean(node, change))), _ZERO)

        return self._over_item(node, variance)

    def _path_reach(self, node: Node, index: Index) -> Node:
        def gap(one: _Lowering, other: _Lowering) -> Node:
            def squared(inner: _Lowering, i: Index) -> Node:
                ends = (replace(inner, frame=end.frame).entry(node.args[0], i) for end in (other, one))
                return _square(_apply("subtract", *ends))

            return other._over_item(node, squared)

        furthest = self._over_frames(node, "maximum", lambda one: one._over_frames(node, "maximum", partial(gap, one)))
        return _apply("sqrt", _apply("maximum", furthest, _ZERO))


def scalar(form: Form, shapes: Mapping[Node, Shape], kernels: Sequence[Any]) -> Node:
    """The form's value for one state of each variable."""
    return _Lowering(shapes, kernels).entry(form.root)
