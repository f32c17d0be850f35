"""The graph of a model of continuous variables: a quadratic score, with robust terms if it has any.

    score(x) = constant + linear @ x + weights @ p + strengths @ loss(spreads(p)),  where p = left(x) * right(x)

Products stay as they were written, and are not multiplied out, so that a large offset cancels before it is squared.
The entries of x, of p and of the robust terms are each listed frame by frame.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgmtrack.errors import InputError, unknown

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Affine(NamedTuple):
    """The function `matrix @ x + offset`. A stored zero counts as a coupling, since a weight may be all that it is."""

    matrix: csr_array
    offset: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.matrix @ x + self.offset


class Robust(NamedTuple):
    """Terms `strength * loss(spread)`. Cauchy's loss is `log1p`, and Huber's goes over from a half to a root at 1."""

    spreads: Affine  # of the products
    strengths: np.ndarray
    huber: np.ndarray  # which of them have Huber's loss

    def losses(self, products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each term's loss, and its slope."""
        spreads = self.spreads(products)
        roots = np.sqrt(np.maximum(spreads, 1))
        with np.errstate(all="ignore"):
            losses = np.where(self.huber, np.where(spreads < 1, spreads / 2, roots - 0.5), np.log1p(spreads))
            return losses, np.where(self.huber, 0.5 / roots, 1 / (1 + spreads))


@dataclass(frozen=True, eq=False, repr=False)
class GaussianGraph:
    """What a model of `Real` variables binds to."""

    shapes: Mapping[str, tuple[int, ...]]  # of each variable in one frame
    frames: int
    temporal: bool
    constant: float
    linear: np.ndarray
    left: Affine
    right: Affine  # the very same, if all products are squares
    weights: np.ndarray
    robust: Robust
    fixed: np.ndarray  # the values of clamped entries, and NaN for the free ones
    term: Callable[[int, bool], str]  # the formula of the term that has a product, or with True a robust loss
    source: Any = None

    @property
    def quadratic(self) -> bool:
        return not self.robust.strengths.any()

    @property
    def refusal(self) -> str:
        """What a function says that needs states."""
        return (
            f'This is for discrete variables, and "{next(iter(self.shapes))}" is continuous. Those can be given to '
            'solve, marginals, log_z, sample, statistics, clamp, score, explain, and fit with method="likelihood".'
        )

    @property
    def not_normal(self) -> str:
        """What a function says that needs a quadratic graph."""
        term = self.term(int(np.abs(self.robust.strengths).argmax()), True)
        return f"With the robust term {term} the distribution is not normal, and has no exact form."

    @cached_property
    def entries(self) -> dict[str, np.ndarray]:
        """Where each variable lies in x: (frames, *shape), or just its shape for a still."""
        sizes, lead = [prod(shape) for shape in self.shapes.values()], (self.frames,) * self.temporal
        parts = np.split(np.arange(len(self.linear)).reshape(self.frames, -1), np.cumsum(sizes)[:-1], axis=1)
        return {name: own.reshape(lead + shape) for (name, shape), own in zip(self.shapes.items(), parts, strict=True)}

    def find(self, key: Hashable) -> np.ndarray:
        """The `entries` of a variable, of its name, or of `(name, frame)`."""
        variable, *frame = key if isinstance(key, tuple) and len(key) == 2 and self.temporal else (key,)
        name: Any = getattr(variable, "name", variable)
        if name not in self.shapes:
            raise KeyError(unknown("variable", name, self.shapes))
        if frame and not (isinstance(frame[0], int | np.integer) and -self.frames <= frame[0] < self.frames):
            raise KeyError(f'"{name}" has {self.frames} frames, so no frame {frame[0]!r}.')
        return self.entries[name][(*frame, ...)]

    def describe(self, entry: int) -> str:
        """An entry of x in the user's words."""
        name, own = next((name, own) for name, own in self.entries.items() if entry in own)
        index = np.argwhere(own == entry)[0].tolist()
        frame = f" in frame {index.pop(0)}" if self.temporal else ""
        return f'"{name}"{index or ""}{frame}'

    def vector(self, values: Mapping[Any, Any]) -> np.ndarray:
        """Values by variable as x, with NaN for what they leave out."""
        x = np.full(len(self.linear), np.nan)
        for key, value in values.items():
            try:
                entries = self.find(key)
                x[entries] = value
            except KeyError as error:
                raise InputError(error.args[0]) from None
            except (TypeError, ValueError):
                raise InputError(f"The values of {key} must be numbers of shape {entries.shape}.") from None
            if np.isinf(x[entries]).any():
                raise InputError(f"The values of {key} must be finite, or NaN where they are unknown.")
        return x

    def whole(self, values: Any) -> np.ndarray:
        """Values for every variable as x."""
        if not isinstance(values, Mapping):
            raise InputError("Give continuous variables' values as a dictionary by variable, such as an assignment.")
        x = np.where(np.isnan(self.fixed), self.vector(values), self.fixed)
        if np.isnan(x).any():
            raise InputError(f"No value is given for {self.describe(int(np.isnan(x).argmax()))}.")
        return x

    def clamped(self, values: Mapping[Any, Any]) -> GaussianGraph:
        """The graph with these values held. NaN leaves an entry as it was."""
        given = self.vector(values)
        return replace(self, fixed=np.where(np.isnan(given), self.fixed, given))

    def sides(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two factors of each product."""
        left = self.left(x)
        return left, left if self.right is self.left else self.right(x)

    def score(self, x: np.ndarray, products: np.ndarray | None = None) -> float:
        """The score of x. With a mean and the expected `products`, it is a quadratic graph's expected score."""
        products = np.multiply(*self.sides(x)) if products is None else products
        robust = 0 if self.quadratic else self.robust.strengths @ self.robust.losses(products)[0]
        return float(self.constant + self.linear @ x + self.weights @ products + robust)

    def __repr__(self) -> str:
        return f"GaussianGraph({len(self.linear):,} unknowns, {len(self.weights):,} products)"
