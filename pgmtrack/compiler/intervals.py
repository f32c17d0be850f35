"""What can be told of a term without computing it, from its slots' values and its kernels' ranges.

Interval arithmetic bounds its value. Beside it runs a first-order bound on the error of computing it in float32
(Higham 2002, chapter 3), which is infinite for whatever a last bit can change: comparisons, indices, kernels.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD
from pgmtrack.compiler.forms import Form
from pgmtrack.dsl.node import Node
from pgmtrack.dsl.operators import TRUTH_VALUED

ROUNDING = 2.0**-24  # of one operation in float32
_TRADED = 1e-6  # the relative error that a square takes on, so that its absolute one vanishes near zero
_FORBIDDING = ("require", "add", "path_sum")
_TINIEST, _LARGEST = 1e-37, 1e30  # float32 underflows below the one, and may soon overflow above the other


class Interval(NamedTuple):
    """A value lies in [low, high]. In float32 it is off by at most `relative * abs(value) + absolute`.

    A square has one more error, which is `of_root` in its square root and so shrinks towards zero.
    """

    low: float
    high: float
    relative: float = 0.0
    absolute: float = math.inf
    of_root: float = 0.0

    @property
    def settled(self) -> "Interval":
        """With `of_root` counted among the other two errors."""
        if not self.of_root:
            return self
        return Interval(*self[:2], self.relative + _TRADED, self.absolute + self.of_root * self.of_root / _TRADED)

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    @property
    def smallest(self) -> float:
        return max(self.low, -self.high, 0.0)

    @property
    def exact(self) -> bool:
        return not any(self[2:])

    @property
    def ceiling(self) -> float:
        """A number that no entry exceeds, with room for rounding; +inf if none is evident."""
        return self.high + 1e-5 * abs(self.high) if math.isfinite(self.high) else math.inf


_ANYTHING = Interval(-math.inf, math.inf)
_shapes = lru_cache(1024)(Form.shapes)


def interval(form: Form, arrays: Sequence[np.ndarray], frames: int) -> Interval:
    """That of a form whose slots are filled with these state arrays."""
    shapes = _shapes(form, tuple(values.shape[LEAD:] for values in arrays))
    known: dict[Node, Interval] = {}
    for node, _ in form.origins:
        if node.op == "slot":
            found = _ANYTHING if node.data.whole else _of_values(arrays[node.data.number])
        elif node.op == "kernel":
            found = Interval(*node.data.range)
        elif node.op == "exponent":
            found = Interval(node.data, node.data, 0, 0)
        elif node.op in ("path_var", "path_reach"):
            reach = (known[node.args[0]].high - known[node.args[0]].low) * math.sqrt(math.prod(shapes[node.args[0]]))
            found = _hull([0, reach if node.op == "path_reach" else reach * reach / 4])
        elif node.op in ("dot", "matmul"):
            left, right = node.args
            found = _total(
                _product(known[left], known[right]), shapes[right][0] if shapes[node] else math.prod(shapes[right])
            )
        else:
            summed = max(frames - node.data, 0) if node.op.startswith("path") else math.prod(shapes[node.args[0]])
            found = _combined(node.op, [known[arg] for arg in node.args], summed)
        known[node] = found
    # So a finite error also proves that no entry is NaN or +inf. Only a constraint, and a sum with one, may be -inf.
    tame = all(own.high < _LARGEST and (own.low > -_LARGEST or node.op in _FORBIDDING) for node, own in known.items())
    bounded = all(own.absolute < math.inf for own in known.values())
    return known[form.root].settled if tame and bounded else known[form.root]._replace(absolute=math.inf)


def _of_values(values: np.ndarray) -> Interval:
    exact = values.dtype == np.float32 or np.array_equal(values.astype(np.float32), values)
    ends = [values.item()] if values.size == 1 else [values.min(), values.max()]
    return _hull(map(float, ends), 0.0 if exact else ROUNDING, 0.0 if exact else _TINIEST)


def _hull(values: Iterable[float], *errors: float) -> Interval:
    numbers = list(values)
    return _ANYTHING if any(map(math.isnan, numbers)) else Interval(min(numbers), max(numbers), *errors)


def _times(x: float, y: float) -> float:
    return x * y if x and y else 0.0


def _negative(a: Interval) -> Interval:
    return a._replace(low=-a.high, high=-a.low)


def _sum(a: Interval, b: Interval) -> Interval:
    cancelled = 0.0
    if min(a.low, b.low) < 0 < max(a.high, b.high):  # they may cancel, but by no more than the smaller
        a, b = a.settled, b.settled
        cancelled = _times(a.relative + b.relative, min(a.largest, b.largest))
    errors = max(a.relative, b.relative) + ROUNDING, a.absolute + b.absolute + cancelled
    return _hull([a.low + b.low, a.high + b.high], *errors, math.hypot(a.of_root, b.of_root))


def _product(a: Interval, b: Interval) -> Interval:
    absolute = _times(a.absolute, b.largest) + _times(b.absolute, a.largest) + _TINIEST
    of_root = _times(a.of_root, math.sqrt(b.largest)) + _times(b.of_root, math.sqrt(a.largest))
    return _hull((_times(x, y) for x in a[:2] for y in b[:2]), a.relative + b.relative + ROUNDING, absolute, of_root)


def _square(a: Interval) -> Interval:
    a = a.settled
    absolute = _TINIEST if a.largest * a.largest < _LARGEST else math.inf
    return Interval(a.smallest * a.smallest, a.largest * a.largest, 2 * a.relative + ROUNDING, absolute, a.absolute)


def _total(entry: Interval, count: int) -> Interval:
    mixed = entry.low < 0 < entry.high
    low, high, relative, absolute, of_root = entry.settled if mixed else entry
    relative += math.sqrt(count) * ROUNDING  # the usual growth; the worst is linear
    absolute = _times(count, absolute + (relative * entry.largest if mixed else 0))
    return Interval(_times(count, low), _times(count, high), relative, absolute, _times(math.sqrt(count), of_root))


def _root(a: Interval) -> Interval:
    low, high = math.sqrt(max(a.low, 0)), math.sqrt(max(a.high, 0))
    absolute = a.of_root + min(math.sqrt(a.absolute), a.absolute / low if low else math.inf)
    return Interval(
        low, high, a.relative / 2 + ROUNDING, absolute if a.low >= 0 and a.absolute - a.low < 1 / _LARGEST else math.inf
    )


def _one_of(ends: Iterable[float], options: Sequence[Interval]) -> Interval:
    return _hull(ends, *map(max, zip(*(option[2:] for option in options), strict=True)))


def _combined(op: str, args: list[Interval], count: int) -> Interval:
    """`count` is the number of entries or frames that a reduction runs over."""
    a, b = args[0], args[-1]
    decided = 0.0 if all(arg.exact for arg in args) else math.inf
    match op:
        case "add":
            return _sum(a, b)
        case "subtract":
            return _sum(a, _negative(b))
        case "offset":
            return _sum(args[1], _negative(a))
        case "negative":
            return _negative(a)
        case "multiply":
            return _product(a, b)
        case "divide" if b.smallest > _TINIEST:
            b = b.settled
            return _product(a, Interval(1 / b.high, 1 / b.low, b.relative + b.absolute / b.smallest + ROUNDING, 0))
        case "power" if b[:2] == (2, 2):
            return _square(a)
        case "absolute":
            return a._replace(low=a.smallest, high=a.largest)
        case "sqrt":
            return _root(a)
        case "exp":
            return Interval(math.exp(min(a.low, 700)), math.exp(a.high) if a.high < 700 else math.inf)
        case "minimum" | "maximum":
            return _one_of(map(min if op == "minimum" else max, a[:2], b[:2]), args)
        case "vector":
            return _one_of((end for arg in args for end in arg[:2]), args)
        case "where":
            return _one_of((*args[1][:2], *b[:2]), args[1:] if a.exact else [_ANYTHING])
        case "gather":
            return _one_of(a[:2], [a if all(arg.exact for arg in args[1:]) else _ANYTHING])
        case "select" | "max" | "path_max":
            return a
        case "sum" | "path_sum":
            return _total(a, count)
        case "path_mean":
            return _product(_total(a, count), Interval(1 / max(count, 1), 1 / max(count, 1), ROUNDING, 0))
        case "squared_norm":
            return _total(_square(a), count)
        case "norm":
            return _root(_total(_square(a), count))
        case "require":
            return Interval(-math.inf, 0, 0, decided)
    return Interval(0, 1, 0, decided) if op in TRUTH_VALUED else _ANYTHING
