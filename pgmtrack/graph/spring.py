"""A quadratic in the displacement between two places on the same level of their pyramids.

A message is a distance transform per level, linear in places (Felzenszwalb and Huttenlocher 2012). With types it takes
one transform per type if the quadratic depends on one side's type only (Yang and Ramanan 2011), else one per pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pgmtrack.graph.grid import Grid
from pgmtrack.graph.kernels import springs
from pgmtrack.graph.kernels.distance_transform import SHARES, transform_columns
from pgmtrack.jit.threads import in_chunks

CELLS_PER_PLACE = 8  # one pass over a place takes about as long as this many cells of a dense product


@dataclass(frozen=True, eq=False)
class _View:
    """The spring as seen from one of its variables, which comes first along every axis of two sides."""

    starts: np.ndarray  # (2 sides, levels + 1)
    shapes: np.ndarray  # (2 sides, levels, 2), rows and columns
    lattices: np.ndarray  # (x and y, levels, 3): the displacement is offset + u * own cell + v * the other's cell
    coefficients: np.ndarray  # (own types, the other's types, 5)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.shapes, self.lattices, self.coefficients

    def reverse(self) -> "_View":
        arrays = self.starts[::-1], self.shapes[::-1], self.lattices[..., [0, 2, 1]], self.coefficients.swapaxes(0, 1)
        return _View(*(array.copy() for array in arrays))

    @cached_property
    def stages(self) -> tuple[np.ndarray | None, np.ndarray, np.ndarray | None]:
        """A message in three steps: biases that mix types, the coefficients of each transform, and biases again."""
        own, other, _ = self.coefficients.shape
        if own == other == 1:
            return None, self.coefficients[0], None
        biases, curves = self.coefficients[..., 0].copy(), self.coefficients.copy()
        curves[..., 0] = 0
        by_own, by_other = (curves == curves[:, :1]).all(), (curves == curves[:1]).all()
        if by_own and (own <= other or not by_other):
            return biases, curves[:, 0], None
        if by_other:
            return None, curves[0], biases
        mine, theirs = np.divmod(np.arange(own * other), other)
        fan_out = np.where(theirs[:, None] == np.arange(other), 0.0, -np.inf)
        fan_in = np.where(np.arange(own)[:, None] == mine, biases.ravel(), -np.inf)
        return fan_out, curves.reshape(-1, 5), fan_in

    def message(self, scores: np.ndarray) -> np.ndarray:
        """From the other's scores (types, places) to one's own."""
        before, curves, after = self.stages
        sizes = np.concatenate([self.shapes[1], self.shapes[0]], axis=1)  # the other's rows and columns, then own
        if before is not None:
            scores = _mix(before, scores)
        down = curves.take([0, 3, 4], axis=1)
        down[:, 0] = 0
        scores = _transform(scores, sizes[:, :3].copy(), self.lattices[1], down)
        scores = _transform(scores, sizes[:, 1:].copy(), self.lattices[0], curves[:, :3].copy())
        return scores if after is None else _mix(after, scores)


def _mix(biases: np.ndarray, scores: np.ndarray) -> np.ndarray:
    out = np.empty((len(biases), scores.shape[1]), scores.dtype)
    in_chunks(partial(springs.mix, biases.astype(scores.dtype), scores, out), out.shape[1], out.size * len(scores))
    return out


def _transform(scores: np.ndarray, sizes: np.ndarray, lattices: np.ndarray, quadratics: np.ndarray) -> np.ndarray:
    out = np.empty((len(scores), sizes[:, 1] @ sizes[:, 2]), scores.dtype)
    work = partial(transform_columns, scores, out, sizes, lattices, quadratics)
    in_chunks(work, SHARES, CELLS_PER_PLACE * max(scores.size, out.size))
    return out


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
    def _from_a(self) -> _View:
        a, b = self.grids
        levels, shared = max(len(a.shapes), len(b.shapes)), min(len(a.shapes), len(b.shapes))
        starts, shapes = np.zeros((2, levels + 1), np.int64), np.zeros((2, levels, 2), np.int64)
        shapes[0, : len(a.shapes)], shapes[1, : len(b.shapes)] = a.shapes, b.shapes
        starts[:, 1:] = (shapes[..., 0] * shapes[..., 1]).cumsum(axis=1)
        lattices = np.full((2, levels, 3), (0.0, -1.0, 1.0))
        steps = b.pyramid.steps[:shared]
        lattices[:, :shared, 0] = ((b.origins[:shared] - a.origins[:shared]) / steps).T
        lattices[:, :shared, 1] = (-a.pyramid.steps[:shared] / steps).T
        return _View(starts, shapes, lattices, np.ascontiguousarray(self.coefficients, np.float64))

    @cached_property
    def _from_b(self) -> _View:
        return self._from_a.reverse()

    def view(self, axis: int) -> _View:
        return self._from_b if axis else self._from_a

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        pairs = np.empty((2, *np.broadcast(*states).shape), np.int64)
        pairs[0], pairs[1] = states
        out = np.empty(pairs.shape[1:], self.dtype)
        springs.entries(pairs.reshape(2, out.size), out.reshape(-1), *self._from_a.arrays)
        return out

    def table(self) -> np.ndarray:
        return self.entries(np.ix_(*map(np.arange, self.shape)))

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        view = self.view(axis)
        scores = np.ascontiguousarray(incoming[1 - axis], self.dtype)
        return view.message(scores.reshape(view.coefficients.shape[1], self.grids[1 - axis].count)).reshape(-1)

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
