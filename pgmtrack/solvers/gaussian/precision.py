"""A Gaussian graph's precision matrix: the order of its rows, its factor, and the covariances that follow.

Unknowns that no term links are kept apart, and those of a part go frame by frame, which makes a band: the time is
linear in the frames. A model that is wide rather than long is tried in two more orders: variable by variable from the
leaves inward, which suits a skeleton, and reverse Cuthill-McKee, which suits a lattice.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # which loads `sparse` on first use, so discrete graphs don't wait for it

from pgmtrack.errors import SolverError
from pgmtrack.graph.gaussian import Affine, GaussianGraph
from pgmtrack.solvers.budget import in_bytes
from pgmtrack.solvers.gaussian import kernels

_NARROW = 32  # columns of a band that no other order would improve by as much as it takes to find
_MOST_DRIFT = 0.05  # the factor's relative error, past which it is the rounding that determines the answer


@dataclass(frozen=True, eq=False)
class Envelope:
    """Which entries of the precision are stored, and where."""

    graph: GaussianGraph
    order: np.ndarray  # the free unknown of each row
    place: np.ndarray  # the row of each unknown, or -1
    first: np.ndarray  # the first column of each row

    @classmethod
    def of(cls, graph: GaussianGraph) -> "Envelope":
        width, graphs = len(graph.linear) // graph.frames, scipy.sparse.csgraph
        couplings = _couplings(graph, 1)
        parts = graphs.connected_components(couplings, directed=False)[1].astype(np.min_scalar_type(width))
        banded = cls._ordered(graph, np.argsort(np.tile(parts, graph.frames), kind="stable"))
        if graph.frames > width or banded.steps <= _NARROW**2 * len(banded.order):
            return banded
        rooted = scipy.sparse.vstack([couplings + couplings.T, scipy.sparse.csr_array(np.ones((1, width)))], "csr")
        rooted.resize(width + 1, width + 1)  # with a root that leads to every part
        leaves_first = graphs.depth_first_order(rooted, width, return_predecessors=False)[:0:-1]
        by_variable = (leaves_first[:, None] + width * np.arange(graph.frames)).ravel()
        by_level = graphs.reverse_cuthill_mckee(_couplings(graph, graph.frames)).astype(np.int64)
        return min(banded, cls._ordered(graph, by_variable), cls._ordered(graph, by_level), key=lambda own: own.steps)

    @classmethod
    def _ordered(cls, graph: GaussianGraph, order: np.ndarray) -> "Envelope":
        order, place = order[np.isnan(graph.fixed)[order]], np.full(len(order), -1)
        place[order] = np.arange(len(order))
        kernels.widen(rows(graph.left), rows(graph.right), place, first := np.arange(len(order)))
        return cls(graph, order, place, first)

    @cached_property
    def widths(self) -> np.ndarray:
        return np.arange(1, len(self.first) + 1) - self.first

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.widths.cumsum() - 1

    @cached_property
    def base(self) -> np.ndarray:
        return self.diagonal - np.arange(len(self.first))

    @cached_property
    def steps(self) -> float:
        """The multiplications of one factorisation, at most: an entry takes as many as the shorter of two rows has."""
        widths = self.widths.astype(float)
        return float(np.minimum(widths**2 / 2, self.diagonal - self.diagonal[self.first]).sum())

    @property
    def memory(self) -> float:
        """The bytes of the factor and the inverse."""
        return 16.0 * self.widths.sum()


@dataclass(frozen=True, eq=False)
class Precision:
    """The factorised precision of a graph whose products have these `weights`."""

    envelope: Envelope
    weights: np.ndarray
    factor: np.ndarray
    memory_limit: float

    @classmethod
    def of(cls, envelope: Envelope, weights: np.ndarray, memory_limit: float) -> "Precision":
        if envelope.memory > memory_limit:
            raise SolverError(
                f"Up to {envelope.widths.max():,} unknowns are coupled at once, which needs {in_bytes(envelope.memory)}"
                f", over the limit of {in_bytes(memory_limit)}. Raise memory_limit, or bind fewer frames at a time."
            )
        graph, values = envelope.graph, np.zeros(envelope.widths.sum())
        kernels.assemble(rows(graph.left), rows(graph.right), weights, envelope.place, envelope.base, values)
        if not np.isfinite(values[envelope.diagonal]).all():
            raise SolverError("The model's squares overflow float64. Use larger units, or smaller weights.")
        if (row := kernels.factorise(envelope.first, envelope.base, values)) >= 0:
            raise _no_maximum(graph, weights, envelope.order[row])
        return cls(envelope, weights, values, memory_limit)

    def solve(self, vector: np.ndarray, half: bool = False) -> np.ndarray:
        """The covariance times a vector; with `half`, its square root. Clamped entries are 0."""
        own, found = self.envelope, np.zeros(len(vector))
        x = vector[own.order]
        if not half:
            kernels.forward(own.first, own.base, self.factor, x)
        kernels.backward(own.first, own.base, self.factor, x)
        found[own.order] = x
        return found

    def drift(self) -> float:
        """The factor's relative error in its weakest direction. Rounding can pass for a pivot, and this tells."""
        own, graph = self.envelope, self.envelope.graph
        if not len(own.order):
            return 0.0
        scale = np.zeros(len(own.place))
        scale[own.order] = 1 / self.factor[own.diagonal]
        push = scale * (scale * self.solve(scale * np.random.default_rng(0).random(len(scale))))
        weakest = self.solve(push)
        left = graph.left.matrix @ weakest
        curvature = -2 * self.weights @ (left * (left if graph.right is graph.left else graph.right.matrix @ weakest))
        drift = abs(float(curvature / (push @ weakest)) - 1)
        if not drift < _MOST_DRIFT:
            raise _no_maximum(graph, self.weights, int(np.abs(weakest).argmax()))
        return drift

    @property
    def log_volume(self) -> float:
        """What log Z exceeds the best score by."""
        return float(np.log(self.factor[self.envelope.diagonal] * np.sqrt(2 * np.pi)).sum())

    @cached_property
    def inverse(self) -> np.ndarray:
        inverse = np.zeros(len(self.factor))
        kernels.invert(self.envelope.first, self.envelope.base, self.factor, inverse)
        return inverse

    def covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Of pairs of unknowns. If some lie outside the envelope, a wider one is factorised."""
        own = self.envelope
        row, column = np.maximum(own.place[a], own.place[b]), np.minimum(own.place[a], own.place[b])
        found, linked = np.zeros(row.shape), column >= 0
        if not linked.any():
            return found
        if (linked & (column < own.first[row])).any():
            parts = np.cumsum(np.minimum.accumulate(own.first[::-1])[::-1] == np.arange(len(own.first)))
            linked &= parts[row] == parts[column]
        row, column, precision = row[linked], column[linked], self
        if (column < own.first[row]).any():
            np.minimum.at(first := own.first.copy(), row, column)
            precision = Precision.of(replace(own, first=first), self.weights, self.memory_limit)
        found[linked] = precision.inverse[precision.envelope.base[row] + column]
        return found

    def product_covariances(self, graph: GaussianGraph) -> np.ndarray:
        """Of the two sides of each product, in a graph of some of the same terms under any weights."""
        own, found = self.envelope, np.zeros(len(graph.weights))
        kernels.covariances(rows(graph.left), rows(graph.right), own.place, own.base, self.inverse, found)
        return found


def rows(affine: Affine) -> kernels.Rows:
    """Unsigned, so that kernels need not test an index for wrapping round."""
    starts, columns = (
        np.asarray(own, np.int64).view(np.uint64) for own in (affine.matrix.indptr, affine.matrix.indices)
    )
    return starts, columns, affine.matrix.data


def _couplings(graph: GaussianGraph, frames: int) -> Any:
    """Which unknowns share a product: in all frames, or with the frames folded into one."""
    count, size = len(graph.weights) // graph.frames * frames, len(graph.linear) // graph.frames * frames
    left, right = (
        scipy.sparse.csr_array((np.ones(at[count]), columns[: at[count]] % size, at[: count + 1]), (count, size))
        for at, columns in ((side.matrix.indptr, side.matrix.indices) for side in (graph.left, graph.right))
    )
    return (left.T @ right).tocsr()


def _no_maximum(graph: GaussianGraph, weights: np.ndarray, entry: int) -> SolverError:
    """Blame a term that curves upward, or else the lack of one that holds this entry."""
    left, right, unit = graph.left.matrix, graph.right.matrix, np.arange(len(graph.linear)) == entry
    sizes = np.sqrt(left.multiply(left).sum(axis=1) * right.multiply(right).sum(axis=1))
    rising = weights * left.multiply(right).sum(axis=1) + abs(weights) * sizes > 1e-9 * abs(weights) * sizes
    if not rising.any():
        return SolverError(
            f"The model does not determine {graph.describe(entry)}: the score has no single maximum along it, or "
            "float64 can't tell. Give it an observation, or add a weak term that holds it, such as -1e-6 * x**2."
        )
    near = rising & (abs(left) @ unit + abs(right) @ unit > 0)
    return SolverError(
        f"The score has no single maximum along {graph.describe(entry)}. Check the sign and the weight of the term "
        f"{graph.term(int((near if near.any() else rising).argmax()), False)}: the sum of all terms must be concave, "
        "and must hold every variable."
    )
