"""A spring as seen from one of its variables: its messages, samples and statistics, one axis of the grid at a time.

A maximum is a distance transform per level, linear in places (Felzenszwalb and Huttenlocher 2012), and a sum is a blur.
With types it takes one per type if the quadratic depends on one side's type only (Yang and Ramanan 2011), else one per
pair.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pgmtrack.graph.kernels import springs
from pgmtrack.graph.kernels.blurring import blur, log_product
from pgmtrack.graph.kernels.distance_transform import SHARES, transform_columns
from pgmtrack.graph.kernels.sum_product import NEGLIGIBLE
from pgmtrack.graph.semiring import MAX, SUM, Semiring, pick
from pgmtrack.jit.threads import in_chunks

CELLS_PER_PLACE = 8  # one pass over a place takes about as long as this many cells of a dense product
_LEAST_LOG = -160.0  # odds are raised to this, so that no product of four is denormal, which is slow
_PRODUCTS = {MAX: springs.mix, SUM: log_product}


@dataclass(frozen=True, eq=False)
class SpringView:
    """One's own variable comes first along every axis of two sides."""

    starts: np.ndarray  # (2 sides, levels + 1)
    shapes: np.ndarray  # (2 sides, levels, 2), rows and columns
    lattices: np.ndarray  # (x and y, levels, 3): the displacement is offset + u * own cell + v * the other's cell
    coefficients: np.ndarray  # (own types, the other's types, 5)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.shapes, self.lattices, self.coefficients

    def reverse(self) -> "SpringView":
        arrays = self.starts[::-1], self.shapes[::-1], self.lattices[..., [0, 2, 1]], self.coefficients.swapaxes(0, 1)
        return SpringView(*(array.copy() for array in arrays))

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

    def message(self, scores: np.ndarray, semiring: Semiring) -> np.ndarray:
        """From the other's scores (types, places) to one's own."""
        before, curves, after = self.stages
        if before is not None:
            scores = _mix(before, scores, semiring)
        scores = self._distance_transform(scores, curves) if semiring is MAX else self._blur(scores, curves)
        return scores if after is None else _mix(after, scores, semiring)

    def _distance_transform(self, scores: np.ndarray, curves: np.ndarray) -> np.ndarray:
        sizes = np.concatenate([self.shapes[1], self.shapes[0]], axis=1)  # the other's rows and columns, then own
        down = curves.take([0, 3, 4], axis=1)
        down[:, 0] = 0
        scores = _transform(scores, sizes[:, :3].copy(), self.lattices[1], down)
        return _transform(scores, sizes[:, 1:].copy(), self.lattices[0], curves[:, :3].copy())

    def _blur(self, scores: np.ndarray, curves: np.ndarray) -> np.ndarray:
        out = np.empty((len(scores), self.starts[0, -1]))
        work = partial(blur, scores, out, self.starts, self.shapes, self.lattices, np.ascontiguousarray(curves))
        in_chunks(work, len(scores), 4 * CELLS_PER_PLACE * out.size)
        return out

    def draw_partners(self, states: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of one's own states, a draw of the other's, given its scores: a type and row, and then a column."""
        kinds, places = np.divmod(states, self.starts[0, -1])
        levels, partners = self.starts[0].searchsorted(places, "right") - 1, np.empty_like(states)
        for kind, level in np.unique([kinds, levels], axis=1).T.tolist():
            chosen = np.flatnonzero((kinds == kind) & (levels == level))
            rows, columns = np.divmod(places[chosen] - self.starts[0, level], self.shapes[0, level, 1])
            maps, (dx, dy) = self._maps(1, level, scores), self._displacements(level)
            across, down = _costs(self.coefficients[kind], dx[columns], dy[rows])  # (types, draws, cells)
            by_row = down + [_mix(costs, own.T, SUM) for costs, own in zip(across, maps, strict=True)]
            other, row = np.divmod(pick(by_row.swapaxes(0, 1).reshape(len(chosen), -1), rng), maps.shape[1])
            column = pick(across[other, np.arange(len(chosen))] + maps[other, row], rng)
            partners[chosen] = other * self.starts[1, -1] + self.starts[1, level] + row * maps.shape[2] + column
        return partners

    def moments(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The expected 1, dx, dx**2, dy and dy**2 for each pair of types, given both sides' scores (types, places)."""
        if self.coefficients.shape[:2] == (1, 1) and self.shapes.shape[1] == 1 and self.shapes.all():
            dx, dy = self._displacements(0)
            (across,), (down,) = _costs(self.coefficients[0], dx, dy)
            if joints := _joints_in_odds(self._maps(0, 0, own)[0], self._maps(1, 0, other)[0], across, down):
                return np.array([[_moments(*joints, dx, dy)]])
        shares = own + self.message(other, SUM)
        total, found = SUM.total(shares), np.zeros(self.coefficients.shape)
        for level in np.flatnonzero(self.shapes.all(axis=(0, 2))).tolist():
            mine, theirs = self._maps(0, level, own), self._maps(1, level, other)
            dx, dy = self._displacements(level)
            likely = self._maps(0, level, shares).max(axis=(1, 2)) > total + NEGLIGIBLE
            for kind in np.flatnonzero(likely).tolist():
                for partner, (across, down) in enumerate(zip(*_costs(self.coefficients[kind], dx, dy), strict=True)):
                    a, b = mine[kind] - total, theirs[partner]
                    columns = np.exp(across + _mix(a.T, _mix(down, b, SUM), SUM))  # the joint of both sides' columns
                    rows = np.exp(down + _mix(a, _mix(across, b.T, SUM), SUM))
                    found[kind, partner] += _moments(columns, rows, dx, dy)
        return found

    def _maps(self, side: int, level: int, scores: np.ndarray) -> np.ndarray:
        """One level of a side's scores, (types, rows, columns)."""
        cells = scores[:, self.starts[side, level] : self.starts[side, level + 1]]
        return cells.reshape(len(scores), *self.shapes[side, level])

    def _displacements(self, level: int) -> list[np.ndarray]:
        """dx for each pair of own and the other's columns, and dy for each pair of rows."""
        sizes = self.shapes[:, level, ::-1].T
        return [
            offset + u * np.arange(own)[:, None] + v * np.arange(other)
            for (offset, u, v), (own, other) in zip(self.lattices[:, level], sizes, strict=True)
        ]


def _costs(coefficients: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores across and down for each of the other's types. Those down hold the constant."""
    constant, x, xx, y, yy = coefficients.T[..., None, None]
    return (x + xx * dx) * dx, constant + (y + yy * dy) * dy


def _joints_in_odds(*scores: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Of both sides' columns and of their rows, from two maps and the scores across and down. None, if too unlikely."""
    with np.errstate(invalid="ignore"):
        own, other, across, down = (np.exp(np.maximum(each - each.max(), _LEAST_LOG)) for each in scores)
    columns = across * (own.T @ (down @ other))
    if not (total := columns.sum()) > np.exp(_LEAST_LOG / 2):
        return None
    return columns / total, down * (own @ (across @ other.T)) / total


def _moments(columns: np.ndarray, rows: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> tuple[float, ...]:
    x, y = columns * dx, rows * dy
    return columns.sum(), x.sum(), np.vdot(x, dx), y.sum(), np.vdot(y, dy)


def _mix(left: np.ndarray, right: np.ndarray, semiring: Semiring) -> np.ndarray:
    """The product of two matrices of scores, in a semiring."""
    out = np.empty((len(left), right.shape[1]), right.dtype)
    work = partial(_PRODUCTS[semiring], np.ascontiguousarray(left, right.dtype), np.ascontiguousarray(right), out)
    in_chunks(work, out.shape[1], out.size * len(right))
    return out


def _transform(scores: np.ndarray, sizes: np.ndarray, lattices: np.ndarray, quadratics: np.ndarray) -> np.ndarray:
    out = np.empty((len(scores), sizes[:, 1] @ sizes[:, 2]), scores.dtype)
    work = partial(transform_columns, scores, out, sizes, lattices, quadratics)
    in_chunks(work, SHARES, CELLS_PER_PLACE * max(scores.size, out.size))
    return out
