"""An upper bound on a term without computing it: interval arithmetic on its slots' values and its kernels' ranges."""

import math
from collections.abc import Iterable

from pgmtrack.compiler.generated import Filled
from pgmtrack.dsl.node import Node
from pgmtrack.dsl.operators import TRUTH_VALUED

Interval = tuple[float, float]

_ANYTHING: Interval = (-math.inf, math.inf)
_ROUNDING = 1e-5  # relative room for the kernel's own float32 arithmetic


def ceiling(filled: Filled) -> float:
    """A number that no entry exceeds; +inf if the term has no evident bound."""
    high = _interval(filled.form.root, filled)[1]
    return high + _ROUNDING * abs(high) if math.isfinite(high) else math.inf


def _hull(values: Iterable[float]) -> Interval:
    numbers = list(values)
    return _ANYTHING if any(map(math.isnan, numbers)) else (min(numbers), max(numbers))


def _times(a: Interval, b: Interval) -> Interval:
    return _hull(x * y if x and y else 0.0 for x in a for y in b)


def _magnitude(a: Interval) -> Interval:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _total(entry: Interval) -> Interval:
    """Of a sum of any number of entries, which keeps only their sign."""
    return _times(entry, (1.0, math.inf))


def _interval(node: Node, filled: Filled) -> Interval:
    match node.op:
        case "slot":
            values = filled.slots[node.data.number]
            return _hull(values.ravel().tolist() if values.size == 1 else [float(values.min()), float(values.max())])
        case "kernel":
            return node.data.range
        case "exponent":
            return node.data, node.data
        case "norm" | "squared_norm" | "path_var" | "path_reach":
            return 0.0, math.inf
        case "require":
            return -math.inf, 0.0
        case op if op in TRUTH_VALUED:
            return 0.0, 1.0
    return _combined(node, [_interval(arg, filled) for arg in node.args], filled.frames)


def _combined(node: Node, args: list[Interval], frames: int) -> Interval:
    a, b = args[0], args[-1]
    match node.op:
        case "add":
            return _hull([a[0] + b[0], a[1] + b[1]])
        case "subtract":
            return _hull([a[0] - b[1], a[1] - b[0]])
        case "negative":
            return -a[1], -a[0]
        case "multiply":
            return _times(a, b)
        case "divide" if b[0] > 0 or b[1] < 0:
            return _times(a, (1 / b[1], 1 / b[0]))
        case "power" if b == (2, 2):
            return _times(_magnitude(a), _magnitude(a))
        case "absolute":
            return _magnitude(a)
        case "sqrt":
            return math.sqrt(max(a[0], 0)), math.sqrt(max(a[1], 0))
        case "exp":
            return math.exp(min(a[0], 700)), math.exp(a[1]) if a[1] < 700 else math.inf
        case "minimum" | "maximum":
            pick = min if node.op == "minimum" else max
            return pick(a[0], b[0]), pick(a[1], b[1])
        case "where" | "vector":
            return _hull(end for arg in args[node.op == "where" :] for end in arg)
        case "select" | "gather" | "path_max":
            return a
        case "path_sum" | "path_mean":
            count = max(frames - node.data, 0)
            scale = count if node.op == "path_sum" else min(count, 1)
            return _times(a, (scale, scale))
        case "sum":
            return _total(a)
        case "dot":
            return _total(_times(a, b))
    return _ANYTHING
