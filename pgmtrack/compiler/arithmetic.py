"""The operators in NumPy, in float64 whatever the precision of the data.

A node that varies has a *state array* as its value: (frames, types, places, *item), where any of the three leading
axes may be 1 and broadcast. So `w[part.type]` costs a row per type, not one per state. Other nodes have plain values.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from pgmtrack.dsl import printing
from pgmtrack.dsl.node import Node
from pgmtrack.dsl.operators import TRUTH_VALUED, Rearrangement
from pgmtrack.errors import ModelError, PgmtrackError
from pgmtrack.graph.arrays import as_array, is_array

LEAD = 3  # axes of a state array before its item's
LONGEST_UNROLLED = 16  # entries of an item; beyond this a loop over them is the quicker
_NUMBERS = (float, int)
_CLIP = ". An index must be in range even in a branch that pg.where does not take, so pg.clip it"


def item_shape(node: Node, value: Any) -> tuple[int, ...]:
    """The shape that the user sees: that of one state's value in one frame."""
    return value.shape[LEAD:] if node.varying else np.shape(value)


def as_state_array(node: Node, value: Any) -> np.ndarray:
    """Any node's numbers, with the leading axes of a state array."""
    return value if node.varying else np.asarray(value)[None, None, None]


def by_state(array: np.ndarray, lead: tuple[int, int]) -> np.ndarray:
    """A state array as (frames, states, *item), for a variable with `lead` (types, places)."""
    if array.shape[1:LEAD] != lead:
        array = np.broadcast_to(array, (len(array), *lead, *array.shape[LEAD:]))
    return array.reshape(len(array), lead[0] * lead[1], *array.shape[LEAD:])


def numeric(node: Node, value: Any) -> Any:
    """A value as a Python number or an array, for arithmetic."""
    if isinstance(value, _NUMBERS):
        return value
    array = value if type(value) is np.ndarray else as_array(value) if is_array(value) else None
    if array is None or array.dtype.kind not in "biuf":
        found = type(value).__name__ if array is None else f"array of {array.dtype}"
        raise ModelError(f"{printing.text(node)} is a {found}, where a term needs numbers. Pass it through a feature.")
    return array


def compute(node: Node, values: Sequence[Any], frames: int) -> Any:
    """An operator's value from those of its arguments."""
    try:
        if node.op in ("select", "attribute") and not node.varying and not _is_rearrangement(node):
            return values[0][node.data.value] if node.op == "select" else getattr(values[0], node.data)
        numbers = [numeric(arg, value) for arg, value in zip(node.args, values, strict=True)]
        result = _OPERATORS.get(node.op, _elementwise)(node, numbers, frames)
    except ModelError:
        raise
    except (LookupError, AttributeError, TypeError, ValueError, PgmtrackError) as error:
        raise ModelError(f"Can't compute {printing.text(node)}: {_reason(node, values, error)}") from None
    return result if result.ndim else result.item()


def _is_rearrangement(node: Node) -> bool:
    return node.op == "select" and isinstance(node.data.value, Rearrangement)


def _reason(node: Node, values: Sequence[Any], error: Exception) -> str:
    if node.op in ("select", "attribute") and not isinstance(values[0], np.ndarray):
        return f"{type(error).__name__}: {error}"
    shapes = [f"{printing.text(a)} has shape {item_shape(a, v)}" for a, v in zip(node.args, values, strict=True)]
    if node.op == "gather":
        return f"{shapes[0]}, and {error}."
    return " and ".join(shapes) + (", which that index does not fit." if node.op == "select" else ", which don't fit.")


def _real(value: Any) -> Any:
    """float64, in which unsigned colours don't wrap and truth values add up."""
    return float(value) if isinstance(value, _NUMBERS) else value.astype(float, copy=False)


def _widened(value: Any) -> Any:
    """Whole numbers stay whole. Beside float32, NumPy would round a Python number to that."""
    return _real(value) if isinstance(value, np.ndarray) and value.dtype.kind == "f" else value


def aligned(args: Sequence[Node], values: Sequence[Any]) -> Sequence[Any]:
    """The values, shaped so that their items broadcast from the right and their leading axes from the left."""
    ranks = [getattr(value, "ndim", 0) - LEAD * arg.varying for arg, value in zip(args, values, strict=True)]
    rank = max(ranks)
    if rank == min(ranks):
        return values
    return [
        value[(slice(None),) * LEAD + (None,) * (rank - own)] if arg.varying and own < rank else value
        for arg, value, own in zip(args, values, ranks, strict=True)
    ]


def _item_axes(node: Node, array: np.ndarray) -> tuple[int, ...]:
    return tuple(range(LEAD * node.varying, array.ndim))


def _elementwise(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    operands = list(map(_widened if node.op in TRUTH_VALUED else _real, values))
    if node.op == "multiply" and node.weighted and len(node.scope) == 1:
        return _weighed(*aligned(node.args, operands)[:: 1 if node.args[0].weighted else -1])
    if node.op == "power":  # the operator, unlike the function, always takes a square by multiplying
        return np.asarray(operator.pow(*aligned(node.args, [np.asarray(operands[0]), operands[1]])))
    return getattr(np, node.op)(*aligned(node.args, operands))


def _weighed(weight: Any, scores: Any) -> np.ndarray:
    """A state that scores -inf stays forbidden as its weight goes down to 0."""
    product = np.multiply(weight, scores)
    if (weight.all() if isinstance(weight, np.ndarray) else weight) or np.isfinite(scores).all():
        return product
    return np.where(np.isinf(scores) & (weight == 0), np.copysign(1, weight) * scores, product)


def _where(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    condition, *branches = aligned(node.args, list(map(_widened, values)))
    frames_of = [len(value) if arg.varying else 1 for arg, value in zip(node.args, values, strict=True)]
    if frames_of[0] == np.size(condition) > 2 and frames_of[1:] == [1, 1]:  # each frame is a copy of one of two
        either = np.where(np.arange(2).reshape(2, *condition.shape[1:]), *branches)
        return either.take(condition.ravel() != 0, axis=0)
    return np.where(condition, *branches)


def _require(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    holds = np.asarray(values[0])
    return np.where(holds.all(axis=_item_axes(node, holds)), np.float32(0), np.float32(-np.inf))


def _sum(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    """Entry after entry, as generated code adds them, so that a sum is the same number in both."""
    array, lead = np.asarray(values[0]), LEAD * node.varying
    flat = array.reshape(*array.shape[:lead], math.prod(array.shape[lead:]))
    if flat.shape[-1] == 1 and flat.dtype.kind == "f":
        return flat[..., 0]
    if flat.shape[-1] > LONGEST_UNROLLED:
        return flat.cumsum(axis=-1, dtype=float)[..., -1].copy()
    entries = [_real(flat[..., at]) for at in range(flat.shape[-1])]
    return np.asarray(reduce(np.add, entries)) if entries else np.zeros(flat.shape[:-1])


def _inner(node: Node, left: Any, right: Any) -> np.ndarray:
    if all(arg.scope for arg in node.args):
        return _sum(node, [np.multiply(_real(left), _real(right))], 1)
    axes = "abcdefgh"[: max(np.ndim(left), np.ndim(right)) - LEAD * node.varying]
    return np.einsum(f"...{axes},...{axes}->...", _real(left), _real(right))


def _norm(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    return np.sqrt(_inner(node, values[0], values[0]))


def subscripts(node: Node, left: tuple[int, ...], right: tuple[int, ...]) -> tuple[str, str, str]:
    """A product's axes as `einsum` names them: those of its two arguments, which have these shapes, and its own."""
    if left == right and node.op == "dot":
        return "abcdefgh"[: len(left)], "abcdefgh"[: len(left)], ""
    if not (0 < len(left) <= 2 and 0 < len(right) <= 2 and left[-1] == right[0]):
        raise ValueError
    rows, columns = "r" * (len(left) - 1), "c" * (len(right) - 1)
    return rows + "a", "a" + columns, rows + columns


def _product(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    left, right, result = subscripts(node, *map(item_shape, node.args, values))
    return np.einsum(f"...{left},...{right}->...{result}", *map(_real, values)) if result else _inner(node, *values)


def _max(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    array = np.asarray(_real(values[0]))
    return array.max(axis=_item_axes(node, array), initial=-np.inf)


def _vector(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*aligned(node.args, values)), axis=LEAD * node.varying)


def positions(shape: tuple[int, ...], key: Any) -> np.ndarray:
    """Where in a flattened item of this shape each entry of `item[key]` comes from."""
    numbers = np.arange(math.prod(shape)).reshape(shape)
    return np.asarray(key.apply(numbers) if isinstance(key, Rearrangement) else numbers[key])


def _select(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    array, key = as_state_array(node.args[0], values[0]), node.data.value
    if isinstance(key, int):
        return array[:, :, :, key]
    chosen = array.reshape(*array.shape[:LEAD], -1)[..., positions(array.shape[LEAD:], key)]
    return chosen if node.varying else chosen[0, 0, 0]


def gather_index(node: Node, values: Sequence[Any]) -> tuple[np.ndarray, ...]:
    """The index into the first argument's state array that a "gather" node stands for."""
    base = as_state_array(node.args[0], values[0])
    index: list[Any] = list(np.indices(base.shape[:LEAD], sparse=True)) if node.args[0].varying else [0] * LEAD
    if len(values) - 1 > base.ndim - LEAD:
        raise IndexError(f"it is given {len(values) - 1} indices")
    for arg, value, size in zip(node.args[1:], values[1:], base.shape[LEAD:], strict=False):
        given = as_state_array(arg, value)
        whole = given.astype(np.intp, copy=False)
        if given.ndim > LEAD or (given.dtype.kind == "f" and (whole != given).any()):
            raise IndexError(f"{printing.text(arg)} must be one whole number")
        if whole.view(np.uintp).max(initial=0) >= size:  # unsigned, a negative index is too large as well
            raise IndexError(f"{printing.text(arg)} runs from {whole.min()} to {whole.max()}{_CLIP}")
        index.append(whole)
    return tuple(index)


def is_whole_row(node: Node, values: Sequence[Any]) -> bool:
    """Whether a "gather" node is like `per_frame(scores)[v]` at all states, which only moves an axis."""
    if len(values) != 2 or not node.args[1].scope or node.args[0].scope:
        return False
    base = as_state_array(node.args[0], values[0])
    return base.ndim > LEAD and np.array_equal(values[1], np.arange(base.shape[LEAD])[None, None])


def by_symbol(index: tuple[Any, ...], shape: Sequence[int]) -> tuple[np.ndarray | None, tuple[Any, ...]]:
    """Of an index like `[v, per_frame(symbols)]`: each frame's symbol, and the index with one frame for each symbol.

    Whole frames are then copied, which is much the quicker. Any other index is left as it is, with no symbols.
    """
    timed = [at for at, own in enumerate(index) if np.ndim(own) and len(own) > 1]
    if len(timed) != 1 or (at := timed[0]) < LEAD or not shape[at] <= len(index[at]) == index[at].size:
        return None, index
    return index[at].ravel(), (*index[:at], np.arange(shape[at])[:, None, None], *index[at + 1 :])


def _gather(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    base = as_state_array(node.args[0], values[0])
    if is_whole_row(node, values):
        return base[:, 0]
    symbols, index = by_symbol(gather_index(node, values), base.shape)
    if symbols is not None:
        return base[index].take(symbols, axis=0)
    return base[index] if node.varying else base[index][0, 0, 0]


def _per_frame(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    return np.asarray(values[0])[:, None, None]


def _next(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    # The last frame repeats. No term counts there, but every state array keeps its length.
    return np.concatenate([values[0][1:], values[0][-1:]])


def _reach(path: np.ndarray) -> np.ndarray:
    points = path.reshape(*path.shape[:LEAD], -1)
    furthest = np.zeros(points.shape[1:LEAD], points.dtype)
    for gap in range(1, len(points)):
        steps = points[gap:] - points[:-gap]
        np.maximum(furthest, np.einsum("...a,...a->...", steps, steps).max(axis=0), out=furthest)
    return np.sqrt(furthest)


_ALONG_PATHS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "path_sum": lambda path: path.sum(axis=0),
    "path_mean": lambda path: path.sum(axis=0) / max(len(path), 1),
    "path_max": lambda path: path.max(axis=0, initial=-np.inf),
    "path_var": lambda path: path.var(axis=0).reshape(*path.shape[1:LEAD], -1).sum(axis=-1),
    "path_reach": _reach,
}


def _along_path(node: Node, values: Sequence[Any], frames: int) -> np.ndarray:
    array = as_state_array(node.args[0], _real(values[0]))
    count = max(frames - node.data, 1 if node.op in ("path_var", "path_reach") else 0)
    path = array[:count] if len(array) > 1 else np.broadcast_to(array, (count, *array.shape[1:]))
    return _ALONG_PATHS[node.op](path)[None]


_OPERATORS: dict[str, Callable[[Node, Sequence[Any], int], np.ndarray]] = {
    "where": _where,
    "require": _require,
    "sum": _sum,
    "norm": _norm,
    "squared_norm": lambda node, values, frames: _inner(node, values[0], values[0]),
    "dot": _product,
    "matmul": _product,
    "max": _max,
    "vector": _vector,
    "select": _select,
    "gather": _gather,
    "offset": lambda node, values, frames: _real(values[1]) - values[0],
    "per_frame": _per_frame,
    "next": _next,
    **dict.fromkeys(_ALONG_PATHS, _along_path),
}
