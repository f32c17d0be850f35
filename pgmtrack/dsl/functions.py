"""The functions that terms are written with. Each takes numbers, arrays and expressions."""

from typing import Any

from pgmtrack.dsl.expression import Expr, apply, checked, operand
from pgmtrack.dsl.variables import point
from pgmtrack.errors import ModelError


def vector(*entries: Any) -> Expr:
    """The entries, stacked along a new first axis."""
    if not entries:
        raise ModelError("pg.vector needs at least one entry.")
    return apply("vector", *entries)


def norm(value: Any) -> Expr:
    """The Euclidean length of an array."""
    return apply("norm", value)


def distance(a: Any, b: Any) -> Expr:
    """The Euclidean distance between two points. A variable stands for its `xy`."""
    return norm(point(a) - point(b))


def where(condition: Any, then: Any, otherwise: Any) -> Expr:
    """`then` where the condition holds, else `otherwise`. Both are computed; a NaN in the one not taken is harmless."""
    return apply("where", condition, then, otherwise)


def require(condition: Any) -> Expr:
    """A hard constraint: 0 where the condition holds, and -inf elsewhere."""
    return apply("require", condition)


def minimum(a: Any, b: Any) -> Expr:
    """The smaller of the two, entry by entry."""
    return apply("minimum", a, b)


def maximum(a: Any, b: Any) -> Expr:
    """The larger of the two, entry by entry."""
    return apply("maximum", a, b)


def exp(value: Any) -> Expr:
    """The exponential, entry by entry."""
    return apply("exp", value)


def log(value: Any) -> Expr:
    """The natural logarithm, entry by entry."""
    return apply("log", value)


def sqrt(value: Any) -> Expr:
    """The square root, entry by entry."""
    return apply("sqrt", value)


def per_frame(array: Any) -> Expr:
    """The current frame's slice of an array whose first axis is time."""
    node = operand(array)
    if node.varying:
        raise ModelError(f"{array} already has a value in every frame. Leave out pg.per_frame.")
    return checked("per_frame", [node])


def _along_path(op: str, value: Any) -> Expr:
    node = point(value).node
    return checked(op, [node], node.span)


def path_sum(value: Any) -> Expr:
    """In a collapsed model, the sum over frames."""
    return _along_path("path_sum", value)


def path_mean(value: Any) -> Expr:
    """In a collapsed model, the mean over frames."""
    return _along_path("path_mean", value)


def path_max(value: Any) -> Expr:
    """In a collapsed model, the maximum over frames."""
    return _along_path("path_max", value)


def path_var(value: Any) -> Expr:
    """In a collapsed model, the variance over frames, summed over an array's entries."""
    return _along_path("path_var", value)


def path_reach(value: Any) -> Expr:
    """In a collapsed model, the largest distance between a point's places in any two frames."""
    return _along_path("path_reach", value)
