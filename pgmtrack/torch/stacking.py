"""A model rewritten to take many examples as the frames of one clip, so that they are bound and differentiated at once.

Each read of a batched array, and of anything that has frames, becomes a new input with the examples end to end.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgmtrack.compiler.evaluation import Evaluator
from pgmtrack.compiler.structure import structure
from pgmtrack.dsl.expression import operand
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Node, make, substitute, walk
from pgmtrack.graph.grid import Pyramid
from pgmtrack.torch.inputs import Batched, Columns, Levels, picked

_VIEWS = (int, slice, type(None), type(Ellipsis))  # indices that copy nothing


@dataclass(frozen=True, eq=False)
class Stacking:
    """The rewritten model, and for each new input the node that it stands for."""

    model: Model
    sources: dict[str, Node]
    still: bool  # each example is one frame, and its answers have no axis of frames

    @cached_property
    def shared(self) -> Model:
        """The model with each term times a share for its frame, which is the input `share_name(term.span)`."""
        shares = [make("per_frame", [make("input", (), share_name(term.span))]) for term in self.model.terms]
        terms = [make("multiply", pair) for pair in zip(shares, self.model.terms, strict=True)]
        return self.model.retimed("series", terms, {})

    def inputs(self, tree: dict[str, Any], examples: slice, first: Evaluator) -> dict[str, Any]:
        """For some examples. `first` is the evaluator of one, which has the values that all share."""

        def end_to_end(array: np.ndarray) -> np.ndarray:
            return array[examples].reshape(-1, *array.shape[2:])

        found = dict(tree)
        for name, node in self.sources.items():
            value = source(tree, node)
            if value is None:
                found[name] = np.concatenate([first.value(node)] * (examples.stop - examples.start))
            elif not isinstance(value, Batched) or node.op == "per_frame":
                found[name] = picked(value, end_to_end)
            elif node.op == "grid":
                maps = value.array[examples].astype(np.result_type(value.array, np.float32), copy=False)
                found[name] = Pyramid((maps.reshape(*maps.shape[:3], -1),), np.zeros((1, 2)), np.ones((1, 2)))
            else:
                found[name] = value.array[examples]
        return found


def share_name(span: int) -> str:
    return f"the shares of terms over {span + 1} frames"


def source(tree: dict[str, Any], node: Node) -> Any:
    """The batched part of the inputs that a node reads and does nothing else with; or None."""
    found = _looked_up(tree, node.args[0] if node.op in ("per_frame", "grid") else node)
    return found if isinstance(found, Batched | Columns | Levels) else None


def stacking(model: Model, tree: dict[str, Any], batched: frozenset[str]) -> Stacking | None:
    """None if the model has what may mix frames up: features, paths, fields or counts. `batched` names inputs."""
    if model.time == "paths" or any(node.op == "feature" or node.collective for node in walk(model.terms)):
        return None
    names: dict[Node, Node] = {}

    def new(node: Node) -> Node:
        return names.setdefault(node, make("input", (), f"stacked input {len(names)}"))

    def reads_batch(*nodes: Node) -> bool:
        return any(node.op == "input" and node.data in batched for node in walk(nodes))

    def replacement(node: Node) -> Node | None:
        value = source(tree, node)
        if node.op == "variable":
            return make("variable", [substitute(node.args[0], replacement)], node.data)
        if node.op == "add" and node.args[0] is operand(0):  # from Python's sum; a constant belongs to no example
            return substitute(node.args[1], replacement)
        if node.op == "per_frame" and value is None and not node.tuned and not reads_batch(node):
            return make("per_frame", [new(node.args[0])])
        if isinstance(value, Batched) and model.time != "frame" and node.op != "per_frame":
            return None  # it would have to be repeated for each frame
        if node.op in ("per_frame", "grid"):
            return None if value is None else make(node.op, [new(node)], node.data)
        return None if value is None else make("per_frame", [new(node)]) if isinstance(value, Batched) else new(node)

    terms = [substitute(term, replacement) for term in model.terms]
    frames_of = (node.args[0] for node in walk(terms) if node.op == "per_frame")
    if reads_batch(*terms) or not set(frames_of) <= set(names.values()):
        return None
    whole = Model().retimed("series", terms, {})
    # A factor is cut if its variables are of two examples. So they have to show all the frames that its term reads.
    lags = [({0, group.span}, {member.lag for member in group.scope}) for group in structure(whole).groups]
    if list(whole.variables) != list(model.variables) or not all(ends <= own for ends, own in lags):
        return None
    return Stacking(whole, {own.data: node for node, own in names.items()}, model.time == "frame")


def _looked_up(tree: dict[str, Any], node: Node) -> Any:
    if node.op != "select":
        return tree.get(node.data) if node.op == "input" else None
    whole, key = _looked_up(tree, node.args[0]), node.data.value
    if isinstance(whole, Batched):
        return whole[key] if all(isinstance(k, _VIEWS) for k in (key if isinstance(key, tuple) else [key])) else None
    return whole[key] if type(whole) in (dict, list, tuple) else None
