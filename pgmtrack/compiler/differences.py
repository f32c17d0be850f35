"""Recognising a term that depends only on how far apart two variables' labels are."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.compiler.evaluation import Evaluator
from pgmtrack.dsl.node import Node, walk

_COMPARISONS = ("subtract", "equal", "not_equal")


def reads_only_differences(parts: Sequence[Node], evaluator: Evaluator) -> bool:
    """Whether terms of two variables see them only in `a - b`, `a == b` or `a != b`, of evenly spaced whole numbers.

    Every diagonal of their table is then constant, to the last digit.
    """

    def is_comparison(node: Node) -> bool:
        return node.op in _COMPARISONS and len(node.scope) == 2 and all(len(arg.scope) == 1 for arg in node.args)

    nodes = list(walk(parts, lambda node: len(node.scope) == 2 and not is_comparison(node)))
    if any(len(node.scope) == 1 or node.op == "kernel" or node.on_paths for node in nodes):
        return False
    return all(_are_alike(*map(evaluator.array, node.args)) for node in nodes if is_comparison(node))


def _are_alike(left: np.ndarray, right: np.ndarray) -> bool:
    if left.shape != right.shape or left.shape != (1, 1, left.size) or left.size < 2:
        return False
    left, right = left.ravel().astype(np.float64), right.ravel().astype(np.float64)
    steps = np.diff([left, right])
    return bool((steps == steps[0, 0]).all() and not np.append(left % 1, right % 1).any())
