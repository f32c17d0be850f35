"""Continuous variables' domain, and the functions that their terms often need: robust losses, and missing data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmtrack.dsl.expression import NUMPY_FUNCTIONS, Expr, apply, operand, shown
from pgmtrack.errors import ModelError


@dataclass(frozen=True, init=False)
class Real:
    """The domain of a continuous variable, which terms then use as a number or an array.

    Parameters
    ----------
    *shape
        `Real()` is a number, `Real(2)` a point in the plane, and `Real(17, 2)` a whole pose.

    Examples
    --------
    >>> point, seen = pg.Variable("point", pg.Real(2)), pg.per_frame(pg.Input("seen"))
    >>> model = pg.over_time(pg.Model(-pg.nansum((point - seen) ** 2)), -9 * pg.distance(point, point.next) ** 2)
    """

    shape: tuple[int, ...]

    def __init__(self, *shape: int | tuple[int, ...]) -> None:
        sizes: Any = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        if not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
            raise ModelError(f"pg.Real takes a shape of whole numbers from 1 up, as in pg.Real(2), not {sizes!r}.")
        object.__setattr__(self, "shape", tuple(map(int, sizes)))


def nansum(value: Any) -> Expr:
    """The sum of the entries that are not NaN, so that a missing observation adds nothing.

    Parameters
    ----------
    value
        A number or an array without weights. Multiply the sum by those.
    """
    return shown(apply("where", apply("isnan", value), 0, value).sum(), "nansum", value)


NUMPY_FUNCTIONS[np.nansum] = nansum


def huber(residual: Any, scale: Any = 1.0) -> Expr:
    """Huber's loss, entry by entry: `residual**2 / 2` up to the scale, and a straight line from there on.

    Parameters
    ----------
    residual
        Give `pg.distance(a, b)` or `pg.norm(...)` to weigh a point as a whole.
    scale
        The residual from which on the pull grows no more. It may be data or `fitted`, but not a `weight`.
    """
    spread, unit = _spread(residual, scale)
    return shown(unit * unit_huber(spread), "huber", residual, scale)


def cauchy(residual: Any, scale: Any = 1.0) -> Expr:
    """Cauchy's loss, entry by entry: `scale**2 / 2 * log(1 + (residual / scale)**2)`. Far outliers hardly pull.

    Parameters
    ----------
    residual
        As for `huber`.
    scale
        The residual that pulls hardest. It may be data or `fitted`, but not a `weight`.
    """
    spread, unit = _spread(residual, scale)
    return shown(unit / 2 * apply("log1p", spread), "cauchy", residual, scale)


def unit_huber(spread: Expr) -> Expr:
    """Huber's loss of scale 1, from the squared residual."""
    return apply("where", spread < 1, spread / 2, apply("sqrt", spread) - 0.5)


def _spread(residual: Any, scale: Any) -> tuple[Expr, Expr]:
    """The squared residual in units of the scale, and the squared scale."""
    if not isinstance(scale, Expr) and not (np.isfinite(scale) & (np.asarray(scale) > 0)).all():
        raise ModelError(f"The scale of a robust loss must be positive and finite, not {scale!r}.")
    node, unit = operand(residual), Expr(operand(scale)) ** 2
    return (Expr(node.args[0]) if node.op == "sqrt" else Expr(node) ** 2) / unit, unit
