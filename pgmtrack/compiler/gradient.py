"""What each weight multiplies at a solution. A model is linear in its weights, so this is the score's gradient.

It is found by passing a multiplier down each term, from the root to the weights, at the chosen states only.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, gather_index, positions
from pgmtrack.compiler.batches import Batch
from pgmtrack.compiler.bound import Bound, bound_model
from pgmtrack.compiler.constraints import Counted
from pgmtrack.compiler.evaluation import Selection
from pgmtrack.compiler.structure import structure
from pgmtrack.dsl.node import Node
from pgmtrack.dsl.weights import Key
from pgmtrack.graph.solution import Solution


def statistics(solution: Solution) -> dict[Key, np.ndarray]:
    """For each weight that the solution's model uses, how much its score grows with each entry of that weight."""
    return {
        key: values[0] for key, values in many_statistics(bound_model(solution.graph), solution.states[None]).items()
    }


def many_statistics(bound: Bound, states: np.ndarray) -> dict[Key, np.ndarray]:
    """The statistics of many assignments (n, variables) to one graph, each (n, *weight's shape)."""
    selection = bound.selection(states)
    frames = bound.evaluator.frames if bound.model.time == "series" else 1
    found: dict[Key, np.ndarray] = {}
    with np.errstate(all="ignore"):
        groups = structure(bound.model).groups
        parts = [(selection, part, frames, frames - group.span) for group in groups for part in group.addends]
        for own, part, length, count in (*parts, *_collective_parts(bound, states)):
            for key, values in _descend(own, part, _counted(length, count, len(states))):
                found[key] = found[key] + values if key in found else values
    return found


def _collective_parts(bound: Bound, states: np.ndarray) -> Iterator[tuple[Selection, Node, int, int]]:
    """The weighted terms over fields and counts, each with its number of entries and how many of them count."""
    collective = structure(bound.model).collective
    for term in collective.on_fields:
        if term.weighted and (batch := Batch(bound, term)).count:
            yield batch.selection(states), batch.root, batch.count, batch.count
    for term, span in collective.counts:
        if term.weighted and (batch := (counted := Counted(bound, term, span)).function).count:
            counts = np.pad(counted.counts(states), [(0, span), (0, 0)])
            yield Selection(batch.evaluator, {batch.root.scope[0]: counts}), batch.root, len(counts), batch.count


def _counted(frames: int, count: int, n: int) -> np.ndarray:
    """A field that is 1 in the first `count` frames."""
    return np.broadcast_to((np.arange(frames) < count).astype(np.float32)[:, None, None], (frames, 1, n))


def _descend(selection: Selection, node: Node, multiplier: np.ndarray) -> Iterator[tuple[Key, np.ndarray]]:
    """`multiplier` is a field: how much each entry of the node counts in the score."""
    if not node.weighted:
        return
    multiplier = _fitted_to(multiplier, selection.shape(node), node.timed)
    if node.op == "weight":
        yield node.data.key, multiplier[0, 0]
    for at, arg in enumerate(node.args):
        if arg.weighted:
            yield from _descend(selection, arg, _passed_on(selection, node, at, multiplier))


def _with_rank(field: np.ndarray, rank: int) -> np.ndarray:
    return field[(slice(None),) * LEAD + (None,) * (rank + LEAD - field.ndim)]


def _fitted_to(multiplier: np.ndarray, shape: Sequence[int], timed: bool) -> np.ndarray:
    """Undo broadcasting: add up over the frames and the axes that a node's value was repeated along."""
    if multiplier.shape[LEAD:] == shape and (timed or len(multiplier) == 1):
        return multiplier
    multiplier = _with_rank(multiplier, max(len(shape), multiplier.ndim - LEAD))
    padded = (1,) * (multiplier.ndim - LEAD - len(shape)) + tuple(shape)
    axes = [LEAD + axis for axis, size in enumerate(padded) if size < multiplier.shape[LEAD + axis]]
    if not timed and len(multiplier) > 1:
        axes.append(0)
    if axes:
        multiplier = multiplier.sum(axis=tuple(axes), keepdims=True, dtype=float)
    lead = multiplier.shape[:LEAD]
    return np.broadcast_to(multiplier, (*lead, *padded)).reshape(*lead, *shape)


def _scaled(multiplier: np.ndarray, factor: np.ndarray) -> np.ndarray:
    rank = max(multiplier.ndim, factor.ndim) - LEAD
    multiplier, factor = _with_rank(multiplier, rank), _with_rank(factor, rank)
    product = multiplier * factor
    return product if multiplier.all() else np.where(multiplier == 0, 0, product)  # a branch not taken may be NaN


def _passed_on(selection: Selection, node: Node, at: int, multiplier: np.ndarray) -> np.ndarray:
    """The multiplier of a node's argument, from the node's own."""
    lead, shape = multiplier.shape[:LEAD], selection.shape(node.args[at])
    match node.op:
        case "negative":
            return -multiplier
        case "subtract":
            return -multiplier if at else multiplier
        case "multiply" | "dot":
            return _scaled(multiplier, selection.field(node.args[1 - at]))
        case "divide":
            return _scaled(multiplier, 1 / selection.field(node.args[1]))
        case "where":
            return _scaled(multiplier, selection.field(node.args[0]).astype(bool) == (at == 1))
        case "vector":
            return multiplier[:, :, :, at]
        case "path_sum" | "path_mean":
            frames = selection.whole.frames
            count = frames - node.data
            return _scaled(multiplier, _counted(frames, count, 1) / (max(count, 1) if node.op == "path_mean" else 1.0))
        case "select":
            spread = np.zeros((*lead, int(np.prod(shape))), multiplier.dtype)
            return _added_at(spread, (..., positions(shape, node.data.value)), multiplier).reshape(*lead, *shape)
        case "gather":
            return _scattered(selection, node, multiplier)
    return multiplier  # "add" and "sum"


def _scattered(selection: Selection, gather: Node, multiplier: np.ndarray) -> np.ndarray:
    base = gather.args[0]
    values: list[Any] = [selection.value(arg) for arg in gather.args]
    frame, choice = np.arange(len(multiplier))[:, None, None], np.arange(multiplier.shape[2])
    spread = np.zeros((len(multiplier) if base.timed else 1, 1, choice.size, *selection.shape(base)), multiplier.dtype)
    index: Any = (frame * base.timed, 0, choice, *gather_index(gather, values)[LEAD:])
    if len(spread) < len(multiplier):
        return _added_at(spread, index, multiplier)
    spread[index] = multiplier  # nothing coincides, and assignment is much the faster
    return spread


def _added_at(array: np.ndarray, index: Any, values: np.ndarray) -> np.ndarray:
    np.add.at(array, index, values)
    return array
