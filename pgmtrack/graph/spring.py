"""A quadratic in the displacement between two places on the same level of their pyramids.

The quadratic is one in dx plus one in dy, so no message, sample or statistic needs the table of all pairs of places.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pgmtrack.graph.grid import Grid
from pgmtrack.graph.kernels import springs
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.graph.spring_view import CELLS_PER_PLACE, SpringView


@dataclass(frozen=True, eq=False)
class Spring:
    """A `Factor` between variables a and b on `grids`. A state is `type * grid.count + place`.

    (dx, dy) is b's centre less a's, in b's cells. Places on unequal levels score -inf. The coefficients may have any
    sign, and the constant may be -inf.
    """

    scope: tuple[int, int]
    grids: tuple[Grid, Grid]
    coefficients: np.ndarray  # (types of a, types of b, 5), for 1, dx, dx**2, dy and dy**2
    dtype: np.dtype

    semirings = (MAX, SUM)

    @property
    def kind(self) -> str:
        return "spring"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.coefficients) * self.grids[0].count, self.coefficients.shape[1] * self.grids[1].count

    @property
    def cost(self) -> float:
        transforms = len(self._from_a.stages[1])
        places = max(grid.count for grid in self.grids)
        return places * (2 * CELLS_PER_PLACE * transforms + self.coefficients[..., 0].size)

    @cached_property
    def _from_a(self) -> SpringView:
        geometry = _geometry(*(_Levels.of(grid) for grid in self.grids))
        return SpringView(*geometry, np.ascontiguousarray(self.coefficients, np.float64))

    @cached_property
    def _from_b(self) -> SpringView:
        return self._from_a.reverse()

    def view(self, axis: int) -> SpringView:
        return self._from_b if axis else self._from_a

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        pairs = np.empty((2, *np.broadcast(*states).shape), np.int64)
        pairs[0], pairs[1] = states
        out = np.empty(pairs.shape[1:], self.dtype)
        springs.entries(pairs.reshape(2, out.size), out.reshape(-1), *self._from_a.arrays)
        return out

    def table(self) -> np.ndarray:
        return self.entries(np.ix_(*map(np.arange, self.shape)))

    def times(self, power: float) -> "Spring":
        return replace(self, coefficients=power * self.coefficients)

    def message(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring = MAX) -> np.ndarray:
        scores = self._by_type(1 - axis, incoming, semiring.precision(self.dtype))
        return self.view(axis).message(scores, semiring).reshape(-1)

    def draw(
        self, axis: int, given: np.ndarray, incoming: Sequence[np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        partners = self.view(axis).draw_partners(given, self._by_type(1 - axis, incoming, np.float64), rng)
        return np.array([partners, given] if axis else [given, partners])

    def moments(self, incoming: Sequence[np.ndarray]) -> np.ndarray:
        """The expectation of what each coefficient multiplies, under the spring plus both incoming scores."""
        return self._from_a.moments(*(self._by_type(axis, incoming, np.float64) for axis in (0, 1)))

    def _by_type(self, axis: int, incoming: Sequence[np.ndarray], dtype: DTypeLike) -> np.ndarray:
        scores = np.ascontiguousarray(incoming[axis], dtype)
        return scores.reshape(self.coefficients.shape[axis], self.grids[axis].count)

    def argmax(self, axis: int, state: int, incoming: Sequence[np.ndarray]) -> tuple[int, ...]:
        partner = int(self.partners(axis, np.array([state]), incoming[1 - axis])[0])
        return (partner, state) if axis else (state, partner)

    def partners(self, axis: int, states: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """`argmax` for many states at `axis`: the other variable's best states, given its `scores`."""
        return springs.best_partners(states, np.ascontiguousarray(scores, self.dtype), *self.view(axis).arrays)

    def bound(self) -> float:
        view = self._from_a
        last = view.shapes[..., ::-1].transpose(0, 2, 1) - 1  # (sides, x and y, levels)
        offset, u, v = np.moveaxis(view.lattices, -1, 0)
        low, high = (offset + u * last[0]).T, (offset + v * last[1]).T  # each level's range of displacements
        linear, square = view.coefficients[..., None, 1::2], view.coefficients[..., None, 2::2]
        vertex = np.clip(np.divide(-linear, 2 * square, out=np.zeros_like(linear), where=square != 0), low, high)
        best = np.max([(linear + square * d) * d for d in (low, high, vertex)], axis=0).sum(axis=-1)
        peak = np.max(view.coefficients[..., :1] + best, where=(last >= 0).all(axis=(0, 1)), initial=-np.inf)
        return float(np.nextafter(self.dtype.type(peak), np.inf)) if peak > -np.inf else -np.inf


class _Levels(NamedTuple):
    """A grid's levels as bytes, which can be a key."""

    shapes: bytes
    origins: bytes
    steps: bytes

    @classmethod
    def of(cls, grid: Grid) -> "_Levels":
        return cls(*(np.asarray(array, float).tobytes() for array in (grid.shapes, grid.origins, grid.pyramid.steps)))


@lru_cache(64)  # the springs of one model, and of every picture of one size, mostly share it
def _geometry(a: _Levels, b: _Levels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `starts`, `shapes` and `lattices` of a view from a."""
    shapes_a, origins_a, steps_a, shapes_b, origins_b, steps_b = (np.frombuffer(own).reshape(-1, 2) for own in (*a, *b))
    levels, shared = max(len(shapes_a), len(shapes_b)), min(len(shapes_a), len(shapes_b))
    starts, shapes = np.zeros((2, levels + 1), np.int64), np.zeros((2, levels, 2), np.int64)
    shapes[0, : len(shapes_a)], shapes[1, : len(shapes_b)] = shapes_a, shapes_b
    starts[:, 1:] = (shapes[..., 0] * shapes[..., 1]).cumsum(axis=1)
    lattices = np.full((2, levels, 3), (0.0, -1.0, 1.0))
    lattices[:, :shared, 0] = ((origins_b[:shared] - origins_a[:shared]) / steps_b[:shared]).T
    lattices[:, :shared, 1] = (-steps_a[:shared] / steps_b[:shared]).T
    return starts, shapes, lattices
