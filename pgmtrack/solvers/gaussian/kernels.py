"""Cholesky factorisation within an envelope (Jennings 1966), and the entries of the inverse that lie in it.

Row i of a symmetric matrix is stored from column `first[i]` to the diagonal, with entry (i, j) at `base[i] + j`. The
factor fills nothing outside. Rows of width w cost w^2 each. `place` gives each unknown's row, or -1 if it is clamped.
A sparse matrix comes as its (indptr, indices, data).
"""

from functools import partial

import numpy as np
from numba import uint64

from pgmtrack.jit.compiling import jit

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
LEAST_PIVOT = 1e-14  # of its diagonal entry; less is rounding error

# Rows are short, so counting references, and testing signed indices for wrapping round, would take most of the time.
_jit = partial(jit, fastmath={"reassoc", "contract"}, _nrt=False)
_inline = partial(_jit, forceinline=True)


@_jit
def widen(left: Rows, right: Rows, place: np.ndarray, first: np.ndarray) -> None:
    """Lower each row's first column to the first that a product reaches."""
    for product in range(len(left[0]) - 1):
        for a in range(left[0][product], left[0][product + 1]):
            i = place[left[1][a]]
            for b in range(right[0][product], right[0][product + 1]):
                j = place[right[1][b]]
                if min(i, j) >= 0:
                    first[uint64(max(i, j))] = min(first[uint64(max(i, j))], i, j)


@_inline
def _at(base: np.ndarray, i: int, j: int) -> int:
    return uint64(base[uint64(max(i, j))] + min(i, j))


@_jit
def assemble(
    left: Rows, right: Rows, weights: np.ndarray, place: np.ndarray, base: np.ndarray, values: np.ndarray
) -> None:
    """Add the precision of the weighted products, which is minus their Hessian."""
    for product in range(len(weights)):
        for a in range(left[0][product], left[0][product + 1]):
            i, scaled = place[left[1][a]], weights[product] * left[2][a]
            for b in range(right[0][product], right[0][product + 1]):
                j = place[right[1][b]]
                if min(i, j) >= 0:
                    values[_at(base, i, j)] -= scaled * right[2][b] * (1 + (i == j))


@_jit
def covariances(
    left: Rows, right: Rows, place: np.ndarray, base: np.ndarray, inverse: np.ndarray, found: np.ndarray
) -> None:
    """Add the covariance of the two sides of each product."""
    for product in range(len(found)):
        for a in range(left[0][product], left[0][product + 1]):
            for b in range(right[0][product], right[0][product + 1]):
                i, j = place[left[1][a]], place[right[1][b]]
                if min(i, j) >= 0:
                    found[product] += left[2][a] * right[2][b] * inverse[_at(base, i, j)]


@_inline
def _dot(a: np.ndarray, at: int, b: np.ndarray, start: int, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[uint64(at + k)] * b[uint64(start + k)]
    return total


@_inline
def _subtract(a: np.ndarray, at: int, scale: float, b: np.ndarray, start: int, count: int) -> None:
    for k in range(count):
        a[uint64(at + k)] -= scale * b[uint64(start + k)]


@_jit
def factorise(first: np.ndarray, base: np.ndarray, values: np.ndarray) -> int:
    """Put the factor in the matrix's place, with its diagonal inverted. Returns the row that has no pivot, or -1."""
    for i in range(len(first)):
        row = base[i]
        for j in range(first[i], i):
            k = max(first[i], first[j])
            values[row + j] = (values[row + j] - _dot(values, row + k, values, base[j] + k, j - k)) * values[
                base[j] + j
            ]
        pivot = values[row + i] - _dot(values, row + first[i], values, row + first[i], i - first[i])
        if pivot <= LEAST_PIVOT * abs(values[row + i]):
            return i
        values[row + i] = 1 / np.sqrt(pivot)
    return -1


@_jit
def forward(first: np.ndarray, base: np.ndarray, factor: np.ndarray, x: np.ndarray) -> None:
    """Divide x by the factor."""
    for i in range(len(first)):
        x[i] = (x[i] - _dot(factor, base[i] + first[i], x, first[i], i - first[i])) * factor[base[i] + i]


@_jit
def backward(first: np.ndarray, base: np.ndarray, factor: np.ndarray, x: np.ndarray) -> None:
    """Divide x by the factor's transpose."""
    for i in range(len(first) - 1, -1, -1):
        x[i] *= factor[base[i] + i]
        _subtract(x, first[i], x[i], factor, base[i] + first[i], i - first[i])


@_jit
def invert(first: np.ndarray, base: np.ndarray, factor: np.ndarray, inverse: np.ndarray) -> None:
    """Fill zeros with the inverse, the gradient of the log determinant, by running `factorise` back (Smith 1995)."""
    for i in range(len(first) - 1, -1, -1):
        row = base[i]
        own = inverse[row + i] = (inverse[row + i] + factor[row + i]) * factor[row + i]
        _subtract(inverse, row + first[i], own, factor, row + first[i], i - first[i])
        for j in range(i - 1, first[i] - 1, -1):
            k = max(first[i], first[j])
            own = inverse[row + j] = inverse[row + j] * factor[base[j] + j]
            inverse[base[j] + j] -= own * factor[row + j]
            _subtract(inverse, row + k, own, factor, base[j] + k, j - k)
            _subtract(inverse, base[j] + k, own, factor, row + k, j - k)
