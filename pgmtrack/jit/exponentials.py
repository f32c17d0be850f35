"""exp and log of a vector of float64, to a few units in the last place, and several times as fast as the C library's.

Both split off a power of two, which leaves an argument small enough for a dozen terms of a Taylor series.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from pgmtrack.jit.simd import intrinsic

_LOWEST = -708.0  # exp of less would be subnormal, which is slow
_LN2_HIGH = float(np.float32(math.log(2)))  # short enough for its product with any exponent to be exact
_LN2_LOW = -1.904654299957768e-09  # the rest of ln 2
_MANTISSA_BITS, _BIAS = 52, 1023
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # adding this leaves the nearest whole number in the last bits
_FLAGS = ("contract",)  # and not "reassoc", which would undo that rounding
_EXP_TERMS = [1 / math.factorial(n) for n in range(13)]
_ATANH_TERMS = [2 / (2 * n + 1) for n in range(10)]


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


class _Emitter:
    """Arithmetic on LLVM vectors, where any operand may be a Python number."""

    def __init__(self, builder: Any, floats: ir.VectorType) -> None:
        self.builder, self.floats, self.integers = builder, floats, ir.VectorType(ir.IntType(64), floats.count)

    def constant(self, value: Any) -> Any:
        if not isinstance(value, int | float):
            return value
        return ir.Constant(self.integers if isinstance(value, int) else self.floats, [value] * self.floats.count)

    def __call__(self, operation: str, a: Any, b: Any) -> Any:
        flags = _FLAGS if operation.startswith("f") else ()
        return getattr(self.builder, operation)(self.constant(a), self.constant(b), flags=flags)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self("fadd", self("fmul", a, b), c)

    def series(self, x: Any, terms: Sequence[float]) -> Any:
        """A polynomial, in pairs of terms, which halves the chain of operations that wait for each other."""
        pairs = [
            self.multiply_add(x, terms[n + 1], terms[n]) if terms[n + 1 :] else terms[n]
            for n in range(0, len(terms), 2)
        ]
        square, total = self("fmul", x, x), pairs.pop()
        for pair in reversed(pairs):
            total = self.multiply_add(total, square, pair)
        return total

    def where_above(self, x: Any, limit: float, then: Any, otherwise: float) -> Any:
        above = self.builder.fcmp_ordered(">", x, self.constant(limit))
        return self.builder.select(above, then, self.constant(otherwise))


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """For lanes up to 709. Those below -708 give zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(builder, vector.llvm)
        x = emit.where_above(arguments[0], _LOWEST, arguments[0], _LOWEST)
        rounded = emit.multiply_add(x, 1 / math.log(2), _ROUNDER + _BIAS)
        power = emit("fsub", rounded, _ROUNDER + _BIAS)
        rest = emit.multiply_add(power, -_LN2_LOW, emit.multiply_add(power, -_LN2_HIGH, x))
        scale = builder.bitcast(emit("shl", builder.bitcast(rounded, emit.integers), _MANTISSA_BITS), emit.floats)
        return emit.where_above(x, _LOWEST, emit("fmul", emit.series(rest, _EXP_TERMS), scale), 0.0)

    return vector(vector), generate


@intrinsic
def log(typing: Any, vector: Any) -> Any:
    """For finite lanes. Those that are zero or subnormal give -inf."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit, low = _Emitter(builder, vector.llvm), _bits(math.sqrt(0.5))
        bits = emit("add", builder.bitcast(arguments[0], emit.integers), _bits(1.0) - low)
        mantissa = builder.bitcast(emit("add", emit("and_", bits, 2**_MANTISSA_BITS - 1), low), emit.floats)
        power = builder.bitcast(emit("or_", emit("lshr", bits, _MANTISSA_BITS), _bits(_ROUNDER)), emit.floats)
        ratio = emit("fdiv", emit("fsub", mantissa, 1.0), emit("fadd", mantissa, 1.0))
        rest = emit("fmul", ratio, emit.series(emit("fmul", ratio, ratio), _ATANH_TERMS))
        total = emit.multiply_add(emit("fsub", power, _ROUNDER + _BIAS), math.log(2), rest)
        return emit.where_above(arguments[0], float(np.finfo(float).tiny), total, -math.inf)

    return vector(vector), generate
