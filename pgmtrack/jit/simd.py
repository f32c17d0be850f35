"""A vector register as a numba value, for the loops that LLVM does not vectorise well by itself.

Vectors add, subtract, multiply and divide, and LLVM lowers them to whatever the processor has. An `index` counts
elements from the start of a C-contiguous array of any shape, and is not checked. No lane may hold a NaN.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import models, overload, register_model

from pgmtrack.jit.compiling import fast_jit

_CHOSEN_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32
_FLAGS = ("nnan", "nsz", "contract")
_INT = ir.IntType(32)

# Callers leave out an intrinsic's first parameter, which numba's own annotations don't express.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic


class Vector(types.Type):
    """The numba type of a register full of float32 or float64."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.lanes = dtype, VECTOR_BYTES * 8 // dtype.bitwidth
        self.llvm = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        super().__init__(f"Vector({dtype} x {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(element, Vector(kind.dtype).llvm.as_pointer())


def _integers(values: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(_INT, len(values)), list(values))


def _repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, _INT(0))
    return builder.shuffle_vector(single, single, _integers([0] * count))


def _first_lanes(builder: Any, count: Any, vector: Vector) -> Any:
    limit = _repeat(builder, builder.trunc(count, _INT), vector.lanes)
    return builder.icmp_signed("<", _integers(range(vector.lanes)), limit)


def _call_masked(builder: Any, name: str, vector: Vector, result: ir.Type, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    full_name = f"llvm.masked.{name}.v{vector.lanes}f{vector.dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), arguments)


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of the array's elements fill a vector."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).lanes)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A float in every lane."""
    vector = Vector(value)
    return vector(value), lambda context, builder, signature, arguments: _repeat(builder, arguments[0], vector.lanes)


@intrinsic
def broadcast(typing: Any, array: Any, index: Any) -> Any:
    """The element at `index` in every lane."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        return _repeat(builder, builder.load(element), vector.lanes)

    return vector(array, types.intp), generate


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that begins at `index`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.none(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def load_first(typing: Any, array: Any, index: Any, count: Any, rest: Any) -> Any:
    """`load` that reads at most `count` elements, and takes the other lanes from `rest`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _address(context, builder, array, *arguments[:2]), _first_lanes(builder, arguments[2], rest)
        return _call_masked(builder, "load", rest, rest.llvm, [address, _INT(1), mask, arguments[3]])

    return rest(array, types.intp, types.intp, Vector(array.dtype)), generate


@intrinsic
def store_first(typing: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    """`store` that writes at most `count` elements."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, mask = _address(context, builder, array, *arguments[:2]), _first_lanes(builder, arguments[2], vector)
        _call_masked(builder, "store", vector, ir.VoidType(), [arguments[3], address, _INT(1), mask])

    return types.none(array, types.intp, types.intp, Vector(array.dtype)), generate


@intrinsic
def _transpose(typing: Any, array: Any, index: Any, square: Any) -> Any:
    """Write into `square` the transpose of the `lanes` vectors that begin at `index`."""
    count = Vector(array.dtype).lanes
    half = count // 2
    zipped = [_integers([start + lane // 2 + lane % 2 * count for lane in range(count)]) for start in (0, half)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = _address(context, builder, array, *arguments[:2])
        target = _address(context, builder, square, arguments[2], _INT(0))
        rows = [builder.load(builder.gep(source, [_INT(i)]), align=1) for i in range(count)]
        for _ in range(count.bit_length() - 1):  # each perfect shuffle moves one bit of the row into the column
            rows = [builder.shuffle_vector(rows[i], rows[i + half], mask) for i in range(half) for mask in zipped]
        for i, row in enumerate(rows):
            builder.store(row, builder.gep(target, [_INT(i)]), align=1)

    return types.none(array, types.intp, square), generate


@intrinsic
def any_greater(typing: Any, left: Any, right: Any) -> Any:
    """Whether `left` exceeds `right` in some lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(left.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, left), generate


@intrinsic
def where_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left` exceeds `right`, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return left(left, left, left, left), generate


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = arguments[0]
        while half := total.type.count // 2:
            low, high = (builder.shuffle_vector(total, total, _integers(range(at, at + half))) for at in (0, half))
            total = builder.fadd(low, high, flags=_FLAGS)
        return builder.extract_element(total, _INT(0))

    return vector.dtype(vector), generate


@intrinsic
def greatest(typing: Any, vector: Any) -> Any:
    """The largest of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        best, half = arguments[0], vector.lanes
        while half := half // 2:
            other = builder.shuffle_vector(best, best, _integers([lane ^ half for lane in range(vector.lanes)]))
            best = builder.select(builder.fcmp_ordered(">", best, other), best, other)
        return builder.extract_element(best, _INT(0))

    return vector.dtype(vector), generate


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Make a Python function of two arguments work lane by lane. The first may be a plain number."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, second = arguments
            if left != right:
                first = _repeat(builder, context.cast(builder, first, left, right.dtype), right.lanes)
            return emit(builder, first, second)

        return right(left, right), generate

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (numba compares the signatures)
        fits = isinstance(right, Vector) and (left == right or isinstance(left, types.Float))
        return (lambda left, right: apply(left, right)) if fits else None


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b, flags=_FLAGS))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@fast_jit
def vectors(count: int, like: np.ndarray) -> np.ndarray:
    """Flat, uninitialised room for `count` vectors, aligned so that none straddles two cache lines."""
    room = np.empty((count + 1) * lanes(like), like.dtype)
    skip = -np.intp(room.ctypes.data) % VECTOR_BYTES // like.itemsize
    return room[skip : skip + count * lanes(like)]


@fast_jit
def store_lanes(
    source: np.ndarray, index: int, count: int, out: np.ndarray, at: int, stride: int, rows: int, square: np.ndarray
) -> None:
    """Write the first `rows` lanes of `count` vectors as rows of `out`, `stride` apart.

    `square` is scratch for `lanes` vectors, and `source` must have as many to spare at its end.
    """
    width = lanes(source)
    for first in range(0, count, width):
        _transpose(source, index + first * width, square)
        for lane in range(rows):
            store_first(out, at + lane * stride + first, count - first, load(square, lane * width))
