"""Weights: the numbers of a model that are fitted to data. One key means one value, wherever it appears."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.node import Literal, make
from pgmtrack.dsl.printing import key_text
from pgmtrack.errors import ModelError
from pgmtrack.graph.arrays import as_array

Key = str | tuple[str | int, ...]
Shape = int | tuple[int, ...]


@dataclass(frozen=True)
class Weight:
    """A weight's declaration. `initial`, `lower` and `upper` have its `shape`."""

    key: Key
    shape: tuple[int, ...]
    optimised: bool
    declared: Literal  # the starting value and the two bounds, as given

    def _filled(self, which: int, default: float) -> np.ndarray:
        given = np.array(self.declared.value[which], dtype=float)  # None becomes NaN
        return np.broadcast_to(np.where(np.isnan(given), default, given), self.shape)

    @cached_property
    def lower(self) -> np.ndarray:
        return self._filled(1, -np.inf)

    @cached_property
    def upper(self) -> np.ndarray:
        return self._filled(2, np.inf)

    @cached_property
    def initial(self) -> np.ndarray:
        return np.asarray(self._filled(0, float(self.optimised and not self.shape)).clip(self.lower, self.upper))

    @property
    def has_initial(self) -> bool:
        return self.declared.value[0] is not None


def weight(key: Key, shape: Shape | None = None, initial: Any = None, lower: Any = None, upper: Any = None) -> Expr:
    """A number or array that learning optimises. A model is linear in these.

    Parameters
    ----------
    key
        A string, or a tuple of strings and integers such as `("spring", "wrist")`. One key is one value everywhere.
    shape
        The array's shape. By default that of `initial`, and otherwise a number.
    initial
        The value where `bind` is given none: by default 1 for a number and zeros for an array. Broadcast to `shape`.
    lower, upper
        Bounds that learning keeps to, broadcast to `shape`. None leaves an entry free.

    Returns
    -------
    Expr
        It may be indexed by variables, as in `pg.weight("moves", (3, 3))[mood, mood.next]`.
    """
    return _declare(key, shape, True, (initial, lower, upper))


def fitted(key: Key, shape: Shape | None = None, initial: Any = None) -> Expr:
    """A value that is stored with the weights but is not one, such as an anchor. A term may use it in any way.

    Parameters
    ----------
    key, shape
        As for `weight`.
    initial
        The value where `bind` is given none; by default zeros.
    """
    return _declare(key, shape, False, (initial, None, None))


def _declare(key: Hashable, shape: Any, optimised: bool, values: tuple[Any, ...]) -> Expr:
    if not isinstance(key, str | tuple) or not all(isinstance(part, str | int) for part in key):
        raise ModelError(
            f'A weight\'s key is a string or a tuple of strings and integers, like ("look", name), not {key!r}.'
        )
    values = tuple(as_array(value) if hasattr(type(value), "__array__") else value for value in values)
    shape = np.array(values[0], object).shape if shape is None else shape
    sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise ModelError(f'The shape of weight "{key_text(key)}" is {shape!r}. For a starting value, write initial=...')
    try:
        arrays = tuple(None if value is None else np.array(value, dtype=float) for value in values)
        declared = Weight(key, tuple(map(int, sizes)), optimised, Literal.of(arrays))
        declared.initial  # noqa: B018 (broadcasts it, and the bounds)
    except (ValueError, TypeError):
        raise ModelError(
            f'The starting value and bounds of weight "{key_text(key)}" must be numbers that fit its shape {sizes}.'
        ) from None
    if (declared.lower > declared.upper).any():
        raise ModelError(f'The lower bound of weight "{key_text(key)}" exceeds its upper bound.')
    return Expr(make("weight", (), declared))
