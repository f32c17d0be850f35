"""The functions that terms are written with. Each takes numbers, arrays and expressions."""

from typing import Any

import numpy as np

from pgmtrack.dsl.expression import NUMPY_FUNCTIONS, Expr, apply, checked, operand, shown
from pgmtrack.dsl.operators import Rearrangement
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
    """The Euclidean distance between two points.

    Parameters
    ----------
    a, b
        Vectors of one length. A variable stands for its `xy`.
    """
    return norm(point(a) - point(b))


def where(condition: Any, then: Any, otherwise: Any) -> Expr:
    """`then` where the condition holds, else `otherwise`. Both are computed; a NaN in the one not taken is harmless.

    Parameters
    ----------
    condition
        A comparison or a column of truth values. It may hold no weight.
    then, otherwise
        Numbers, arrays or expressions, which broadcast with it.
    """
    return apply("where", condition, then, otherwise)


def require(condition: Any) -> Expr:
    """A hard constraint: 0 where the condition holds, and -inf elsewhere.

    Parameters
    ----------
    condition
        A comparison, or several joined by `&`, `|` and `~`. Of an array of them, all must hold.
    """
    is_hard = isinstance(condition, Expr) and condition.node.op == "all_different"
    return condition if is_hard else apply("require", condition)


def minimum(a: Any, b: Any) -> Expr:
    """The smaller of the two, entry by entry."""
    return apply("minimum", a, b)


def maximum(a: Any, b: Any) -> Expr:
    """The larger of the two, entry by entry."""
    return apply("maximum", a, b)


def clip(value: Any, lower: Any, upper: Any) -> Expr:
    """The value, held between two bounds entry by entry. A bound may be None."""
    raised = Expr(operand(value)) if lower is None else maximum(value, lower)
    return raised if upper is None else minimum(raised, upper)


def matmul(a: Any, b: Any) -> Expr:
    """The product of matrices or vectors. `a @ b` is the same, except that for equal shapes it is the inner product."""
    return apply("matmul", a, b)


def cross(a: Any, b: Any) -> Expr:
    """The cross product of two vectors of three entries; of two in the plane, the signed area that they span."""
    u, v, following, preceding = point(a), point(b), Rearrangement.FOLLOWING, Rearrangement.PRECEDING
    return shown(u[following] * v[preceding] - u[preceding] * v[following], "cross", u, v)


def arccos(value: Any) -> Expr:
    """The angle with this cosine, in radians. Rounding can take a cosine past 1, so `clip` it first."""
    return apply("arccos", value)


NUMPY_FUNCTIONS.update({np.clip: clip, np.cross: cross, np.dot: matmul, np.where: where, np.linalg.norm: norm})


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
    """The current frame's slice of an array whose first axis is time.

    Parameters
    ----------
    array
        Shaped (frames, ...), or an input or feature that gives such. `pg.per_frame(scores)[v]` is a table per frame.
    """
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
