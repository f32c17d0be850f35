"""Reverse-mode differentiation of terms: a *multiplier* is passed down from each node to its arguments.

A node's multiplier says how much each entry of its value counts in the score, and has that value's shape, with the
leading axes of `arithmetic`. That of a container, such as `States` or a dictionary of arrays, is a dictionary.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, by_symbol, gather_index, is_whole_row, positions, subscripts
from pgmtrack.dsl import printing
from pgmtrack.dsl.node import PATH_OPS, Node, walk
from pgmtrack.errors import ModelError
from pgmtrack.jit.compiling import jit

# The derivative by each argument, from the result and the arguments.
_SLOPES: dict[str, Sequence[Callable[..., Any]]] = {
    "power": (lambda y, a, b: np.where(b == 0, 0, b * a ** (b - 1.0)), lambda y, a, b: np.where(y, y * np.log(a), 0)),
    "remainder": (lambda y, a, b: np.ones_like(y), lambda y, a, b: -(a // b)),
    "absolute": (lambda y, a: np.sign(a),),
    "sqrt": (lambda y, a: np.where(y, 0.5 / y, 0),),
    "exp": (lambda y, a: y,),
    "log": (lambda y, a: 1 / a,),
    "log1p": (lambda y, a: 1 / (1 + a),),
    "sin": (lambda y, a: np.cos(a),),
    "cos": (lambda y, a: -np.sin(a),),
    "tan": (lambda y, a: 1 + y * y,),
    "tanh": (lambda y, a: 1 - y * y,),
    "arcsin": (lambda y, a: np.where(a * a < 1, (1 - a * a) ** -0.5, 0),),
    "arccos": (lambda y, a: np.where(a * a < 1, -((1 - a * a) ** -0.5), 0),),
    "arctan": (lambda y, a: 1 / (1 + a * a),),
    "arctan2": (lambda y, a, b: _share(b, a * a + b * b), lambda y, a, b: _share(-a, a * a + b * b)),
    "minimum": (lambda y, a, b: a <= b, lambda y, a, b: a > b),
    "maximum": (lambda y, a, b: a >= b, lambda y, a, b: a < b),
    "norm": (lambda y, a: _share(a, y),),
    "squared_norm": (lambda y, a: 2 * a,),
    "max": (lambda y, a: _share(a == y, (a == y).sum(axis=tuple(range(LEAD, a.ndim)), keepdims=True)),),
}


class Values(Protocol):
    """The values of nodes, at whichever states."""

    @property
    def frames(self) -> int: ...
    def value(self, node: Node) -> Any: ...
    def array(self, node: Node) -> np.ndarray: ...


@dataclass(frozen=True)
class Backward:
    """One pass over the `wanted` nodes. With `apart`, the last leading axis lists assignments, and is never summed."""

    values: Values
    wanted: Callable[[Node], bool]
    apart: bool = False

    def run(self, seeds: Iterable[tuple[Node, Any]], is_leaf: Callable[[Node], bool]) -> dict[Node, Any]:
        """The multipliers of the leaves, from those of some terms."""
        found: dict[Node, Any] = {}
        for node, multiplier in seeds:
            if self.wanted(node):
                self._add(found, node, multiplier)
        for node in reversed(list(walk(found, lambda node: self.wanted(node) and not is_leaf(node)))):
            if node in found and not is_leaf(node):
                multiplier = found.pop(node)
                for at, arg in enumerate(node.args):
                    if self.wanted(arg) and (passed := self.passed_on(node, at, multiplier)) is not None:
                        self._add(found, arg, passed)
        return found

    def _add(self, found: dict[Node, Any], node: Node, multiplier: Any) -> None:
        if not isinstance(multiplier, dict):
            shape = self.values.array(node).shape
            multiplier = summed_to(
                multiplier, (*shape[:2], multiplier.shape[2], *shape[LEAD:]) if self.apart else shape
            )
        found[node] = _merged(found[node], multiplier) if node in found else multiplier

    def passed_on(self, node: Node, at: int, multiplier: Any) -> Any:
        """An argument's multiplier, from the node's own. It is still to be `summed_to` the argument's shape."""
        array, args = self.values.array, node.args
        match node.op:
            case "add" | "sum":
                return multiplier
            case "negative":
                return -multiplier
            case "subtract":
                return -multiplier if at else multiplier
            case "multiply":
                return self._scaled_for(args[at], multiplier, array(args[1 - at]))
            case "divide":
                inverse = _scaled(multiplier, 1 / array(args[1]))
                return -_scaled(inverse, array(node)) if at else inverse
            case "dot" | "matmul":
                return self._through_product(node, at, multiplier)
            case "where" if at:
                return self._scaled_for(args[at], multiplier, array(args[0]).astype(bool) == (at == 1))
            case "where" | "gather" if at or node.op == "where":
                return None
            case "vector":
                return multiplier[:, :, :, at]
            case "select" | "attribute" if not hasattr(self.values.value(args[0]), "dtype"):
                return {node.data.value if node.op == "select" else node.data: plain(multiplier)}
            case "select":
                lead, shape = multiplier.shape[:LEAD], array(args[0]).shape[LEAD:]
                spread = np.zeros((*lead, math.prod(shape)), multiplier.dtype)
                np.add.at(spread, np.s_[..., positions(shape, node.data.value)], multiplier)  # type: ignore[arg-type]
                return spread.reshape(*lead, *shape)
            case "gather":
                return self._scattered(node, multiplier)
            case "per_frame":
                return multiplier[None, None, None, :, 0, 0]
            case "next":
                earlier = np.concatenate([np.zeros_like(multiplier[:1]), multiplier[:-1]])
                earlier[-1] += multiplier[-1]
                return earlier
            case op if op in PATH_OPS:
                return self._along_path(node, multiplier)
            case op if op in _SLOPES:
                arrays = [array(each).astype(float, copy=False) for each in (node, *args)]
                rank = max(values.ndim for values in arrays) - LEAD
                return _scaled(multiplier, _SLOPES[op][at](*(_with_rank(values, rank) for values in arrays)))
        raise no_gradient(node)

    def _scaled_for(self, arg: Node, multiplier: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """Where the factor is a number for each frame and the frames will be summed, that is one matrix product."""
        if factor.size == len(factor) > len(self.values.array(arg)) and np.isfinite(factor).all():
            return np.tensordot(factor.ravel().astype(float), multiplier, 1)[None]
        return _scaled(multiplier, factor)

    def _through_product(self, node: Node, at: int, multiplier: np.ndarray) -> np.ndarray:
        arrays = [self.values.array(arg) for arg in node.args]
        *letters, result = subscripts(node, *(values.shape[LEAD:] for values in arrays))
        if not result:
            return _scaled(multiplier, arrays[1 - at])
        other = np.where(np.isfinite(arrays[1 - at]), arrays[1 - at], 0)  # only a branch not taken has such
        return np.einsum(f"...{result},...{letters[1 - at]}->...{letters[at]}", multiplier, other)

    def _scattered(self, gather: Node, multiplier: np.ndarray) -> np.ndarray:
        values = [self.values.value(arg) for arg in gather.args]
        if not self.apart and is_whole_row(gather, values):
            return multiplier[:, None]
        shape, index = list(self.values.array(gather.args[0]).shape), list(gather_index(gather, values))
        if self.apart:
            shape[2], index[2] = multiplier.shape[2], np.arange(multiplier.shape[2])
        spread = np.zeros(shape, multiplier.dtype)
        symbols, rows = by_symbol(tuple(index), shape)
        if symbols is not None:
            multiplier = added_at(np.zeros(np.broadcast(*rows).shape + multiplier.shape[LEAD:]), [symbols], multiplier)
        return added_at(spread, rows, multiplier)

    def _along_path(self, node: Node, multiplier: np.ndarray) -> np.ndarray:
        frames, count = self.values.frames, self.values.frames - node.data
        counted = first_frames(frames, count)
        if node.op in ("path_sum", "path_mean") or count <= 0:
            return _scaled(multiplier, counted / (max(count, 1) if node.op == "path_mean" else 1.0))
        array = self.values.array(node.args[0])
        path = np.broadcast_to(array, (frames, *array.shape[1:]))[:count].astype(float)
        slope = np.zeros((frames, *path.shape[1:]))
        if node.op == "path_var":
            slope[:count] = 2 * (path - path.mean(axis=0)) / count
        elif node.op == "path_max":
            np.put_along_axis(slope, path.argmax(axis=0)[None], 1, axis=0)
        else:  # each of the two frames furthest apart pulls away from the other
            item, reach = tuple(range(LEAD, path.ndim)), _with_rank(self.values.array(node), path.ndim - LEAD)
            gaps = np.array([np.square(path - point).sum(axis=item, keepdims=True).max(axis=0) for point in path])
            one = np.take_along_axis(path, first := gaps.argmax(axis=0)[None], axis=0)
            second = np.square(path - one).sum(axis=item, keepdims=True).argmax(axis=0)[None]
            away = _share(one - np.take_along_axis(path, second, axis=0), reach)
            np.put_along_axis(slope, first, away, axis=0)
            np.put_along_axis(slope, second, -away, axis=0)
        return _scaled(multiplier, slope)


def no_gradient(node: Node) -> ModelError:
    return ModelError(
        f"No gradient passes through {printing.text(node)}. Compute it before the model, "
        "and give it as an input that is an array."
    )


def first_frames(frames: int, count: int) -> np.ndarray:
    """A multiplier that is 1 in the first `count` frames."""
    return (np.arange(frames) < count).astype(np.float32)[:, None, None]


def plain(multiplier: Any) -> Any:
    """That of a value without variables, in the value's own shape."""
    return multiplier if isinstance(multiplier, dict) else multiplier[0, 0, 0, ...]


def added_at(array: np.ndarray, index: Sequence[Any], values: np.ndarray) -> np.ndarray:
    """`np.add.at` for an index into the first axes of an array in C order, and several times as fast."""
    places, item = array.shape[: len(index)], math.prod(array.shape[len(index) :])
    rows = np.broadcast_to(np.ravel_multi_index(tuple(index), places), values.shape[: np.broadcast(*index).ndim])
    lines = np.ascontiguousarray(values, array.dtype).reshape(rows.size, item)
    _add_rows(array.reshape(math.prod(places), item), rows.flatten(), lines)
    return array


@jit
def _add_rows(array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for at, row in enumerate(rows):
        for column in range(array.shape[1]):
            array[row, column] += values[at, column]


def summed_to(multiplier: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo broadcasting: add up along the axes that a value of this shape was repeated along."""
    if multiplier.shape == shape:
        return multiplier
    multiplier = _with_rank(multiplier, max(len(shape), multiplier.ndim) - LEAD)
    padded = (*shape[:LEAD], *(1,) * (multiplier.ndim - len(shape)), *shape[LEAD:])
    kept = [axis for axis, size in enumerate(padded) if size > 1 or multiplier.shape[axis] == 1]
    if len(kept) < len(padded):  # einsum is quicker than sum along a short last axis
        sizes = [size if axis in kept else 1 for axis, size in enumerate(multiplier.shape)]
        multiplier = np.einsum(multiplier, range(len(padded)), kept, dtype=float).reshape(sizes)
    return np.broadcast_to(multiplier, padded).reshape(shape)


def _merged(one: Any, other: Any) -> Any:
    if not isinstance(one, dict):
        return one + other
    return one | other | {key: _merged(one[key], other[key]) for key in one.keys() & other.keys()}


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole, part / whole, 0)


def _with_rank(array: np.ndarray, rank: int) -> np.ndarray:
    return array[(slice(None),) * LEAD + (None,) * (rank + LEAD - array.ndim)]


def _scaled(multiplier: np.ndarray, factor: np.ndarray) -> np.ndarray:
    rank = max(multiplier.ndim, factor.ndim) - LEAD
    multiplier, factor = _with_rank(multiplier, rank), _with_rank(factor, rank)
    product = multiplier * factor
    if np.isfinite(factor).all() if factor.size < multiplier.size else multiplier.all():
        return product
    return np.where(multiplier == 0, 0, product)  # a forbidden state may be -inf, and a branch not taken NaN
