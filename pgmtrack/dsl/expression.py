"""`Expr`: what users compute with. Its operators build nodes, and check at once what can be checked without data."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from pgmtrack.dsl import printing
from pgmtrack.dsl.absence import guarded
from pgmtrack.dsl.node import Literal, Node, later, make, shown_as
from pgmtrack.dsl.operators import ELEMENTWISE, Rearrangement
from pgmtrack.errors import ModelError
from pgmtrack.graph.arrays import as_array, is_array

_SUMS = {"add", "subtract", "negative", "sum", "vector", "select", "path_sum", "path_mean", "total"}
_DEEPEST_SUM = 30
_NUMPY_ALIASES = {"matmul": "dot", "bitwise_and": "logical_and", "bitwise_or": "logical_or"}


def _operator(op: str, reflected: bool = False) -> Callable[["Expr", Any], "Expr"]:
    def method(self: "Expr", other: Any) -> "Expr":
        if hasattr(type(other), "alternatives"):  # a model, which adds terms itself
            return NotImplemented
        return apply(op, other, self) if reflected else apply(op, self, other)

    return method


class Expr:
    """A number or an array that may depend on variables, inputs and weights. It holds no data.

    Arithmetic, comparisons, `&`, `|`, `~` and NumPy's common functions work entry by entry. `@` is the inner product
    of two arrays of one shape, and otherwise the matrix product. An index may be an expression.
    """

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node

    def as_operand(self) -> Node:
        """The node that stands for this in arithmetic."""
        return self.node

    def as_index(self) -> Node:
        """The node that stands for this as an index."""
        return self.node

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __matmul__, __rmatmul__ = _operator("dot"), _operator("dot", True)
    __and__, __rand__ = _operator("logical_and"), _operator("logical_and", True)
    __or__, __ror__ = _operator("logical_or"), _operator("logical_or", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __eq__(self, other: Any) -> "Expr":  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Any) -> "Expr":  # type: ignore[override]
        return apply("not_equal", self, other)

    def __hash__(self) -> int:
        return hash(self.node)

    def __neg__(self) -> "Expr":
        return apply("negative", self)

    def __pos__(self) -> "Expr":
        return self

    def __abs__(self) -> "Expr":
        return apply("absolute", self)

    def __invert__(self) -> "Expr":
        return apply("logical_not", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Expr":
        op = _NUMPY_ALIASES.get(ufunc.__name__, ufunc.__name__)
        if op == "square" and method == "__call__" and not options:
            return self**2
        if method != "__call__" or options or (op not in ELEMENTWISE and op != "dot"):
            raise ModelError(
                f"np.{ufunc.__name__} can't be applied to {self}. Write it as a @pg.feature or a @pg.kernel."
            )
        return apply(op, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> "Expr":
        if function in NUMPY_FUNCTIONS and not options and len(args) == NUMPY_FUNCTIONS[function].__code__.co_argcount:
            return NUMPY_FUNCTIONS[function](*args)
        raise ModelError(
            f"np.{function.__name__} can't be applied to {self}. Use .sum(), pg.where, pg.norm and the like, "
            "or write a @pg.feature."
        )

    def __getitem__(self, key: Any) -> "Expr":
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(k, Expr) and k.node.on_fields for k in keys):
            return self._gathered_by_entry(keys)
        computed = max((i + 1 for i, k in enumerate(keys) if isinstance(k, Expr)), default=0)
        if not computed:
            return checked("select", [self.as_operand()], Literal.of(key))
        if not all(isinstance(k, Expr | int | np.integer) for k in keys[:computed]):
            raise ModelError(f"In an index of {self}, only whole numbers may come before a variable. Put slices last.")
        indices = [k.as_index() if isinstance(k, Expr) else operand(k) for k in keys[:computed]]
        gathered = checked("gather", [self.as_operand(), *indices])
        return gathered[keys[computed:]] if keys[computed:] else gathered

    def _gathered_by_entry(self, keys: tuple[Any, ...]) -> "Expr":
        """`table[rows, x]`; or `table[..., x]`, whose leading axes are the entries of the field."""
        own_rows = keys[0] is Ellipsis
        if any(k is None or k is Ellipsis or isinstance(k, slice) for k in keys[own_rows:]):
            raise ModelError(f"Beside a field, {self} can be indexed by arrays, or by `...` in front: table[..., x].")
        indices = [k.as_index() if isinstance(k, Expr) else operand(k) for k in keys[own_rows:]]
        return checked("gather", [self.as_operand(), *indices], "..." if own_rows else None)

    def __getattr__(self, name: str) -> "Expr":
        """An attribute of an input or of a feature's result, read at bind."""
        if name.startswith("_") or name == "node":
            raise AttributeError(name)
        if self.node.varying or self.node.weighted:
            raise AttributeError(f'{self} is a number or an array, and has no "{name}". Only variables have columns.')
        return Expr(make("attribute", [self.node], name))

    @property
    def x(self) -> "Expr":
        """The first entry of a point."""
        return self[0]

    @property
    def y(self) -> "Expr":
        """The second entry of a point."""
        return self[1]

    @property
    def next(self) -> "Expr":
        """The same thing in the following frame."""
        return Expr(later(self.node))

    def sum(self, *, axis: int | None = None) -> "Expr":
        """The sum of all entries; or, over a field, of each line along an `axis`."""
        if axis is not None and not (self.node.on_fields and isinstance(axis, int | np.integer)):
            raise ModelError(f"The axis of a sum of {self} is a whole number, and only fields have axes.")
        return checked("total", [guarded(self.as_operand())], axis) if self.node.on_fields else apply("sum", self)

    def max(self) -> "Expr":
        """The largest entry."""
        return apply("max", self)

    def min(self) -> "Expr":
        """The smallest entry."""
        return shown(-(-self).max(), "min", self)

    @property
    def T(self) -> "Expr":
        """The transpose."""
        return self[Rearrangement.TRANSPOSED]

    def __bool__(self) -> bool:
        raise ModelError(
            f"{self} has no value until the model is solved, so `if`, `and`, `or`, `in`, `min`, `max` and `a < b < c` "
            "can't use it. Write pg.where(condition, a, b), `&`, `|`, pg.minimum or pg.maximum."
        )

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{self} has no length until it is bound. Index it, or use .x, .y or .sum().")

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise ModelError(
            f"NumPy can't hold {self}. To index an array by it, write pg.constant(array)[...]; "
            "to make an array of it, pg.vector(...)."
        )

    def __float__(self) -> NoReturn:
        raise ModelError(f"{self} has no value until the model is solved. Use pg.exp, pg.sqrt and so on, not math's.")

    def __repr__(self) -> str:
        return printing.text(self.node)

    def _repr_latex_(self) -> str:
        return f"${printing.latex(self.node)}$"


NUMPY_FUNCTIONS: dict[Any, Callable[..., Expr]] = {  # `functions` adds to these
    np.sum: Expr.sum,
    np.max: Expr.max,
    np.amax: Expr.max,
    np.min: Expr.min,
    np.amin: Expr.min,
}


def shown(built: Expr, name: str, *args: Any) -> Expr:
    """An expression that is made of other operators, but printed as one call."""
    shown_as[built.node] = make(name, [printing.as_shown(operand(arg)) for arg in args])
    return built


def operand(value: Any) -> Node:
    """The node for anything that arithmetic accepts."""
    if isinstance(value, Expr):
        return value.as_operand()
    if isinstance(value, tuple | list) and any(isinstance(entry, Expr) for entry in value):
        return apply("vector", *value).node
    array = as_array(value if isinstance(value, Real) or is_array(value) else None)
    if array.dtype.kind not in "biuf":
        raise ModelError(
            f"{value!r} is neither a number, an array of numbers nor an expression, so a term can't use it."
        )
    return make("constant", (), Literal.of(array if array.ndim else array.item()))


def apply(op: str, *values: Any) -> Expr:
    """An operator on numbers, arrays or expressions."""
    args = [operand(value) for value in values]
    if op == "add":
        return Expr(_shallow_sum(*args))
    if op in ("logical_and", "logical_or") and any(type(value) is int for value in values):
        raise ModelError("In a term, & and | join conditions, not bits. For the lowest bit of a number, write n % 2.")
    if op == "power" and args[0].op == "norm" and args[1] in (operand(2), operand(2.0)):
        return checked("squared_norm", list(args[0].args))  # squaring a root would round
    return checked(op, args)


def _shallow_sum(left: Node, right: Node) -> Node:
    """Python's `sum` would nest as deep as it is long, which no recursion over the tree could follow."""
    if left.op == "add" and left.depth > _DEEPEST_SUM and max(left.args[1].depth, right.depth) < left.args[0].depth:
        left, right = left.args[0], _shallow_sum(left.args[1], right)
    return make("add", [left, right])


def checked(op: str, args: list[Node], data: Any = None) -> Expr:
    """A new expression, provided that it is linear in the weights."""
    node = make(op, args, data)
    if node.weighted and not _is_linear(op, [arg.weighted for arg in args]):
        raise ModelError(
            f"{printing.text(node)} is not linear in its weights. Multiply a weight by something that has none, or "
            "declare the inner one with pg.fitted, which is stored with the weights but not optimised."
        )
    return Expr(node)


def _is_linear(op: str, weighted: list[bool]) -> bool:
    if op in ("multiply", "dot", "matmul"):
        return not all(weighted)
    if op in ("divide", "gather"):
        return not any(weighted[1:])
    return not weighted[0] if op == "where" else op in _SUMS
