"""Boosted decision trees among a model's weights, and their sum over windows of a feature map."""

from dataclasses import fields

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.weights import fitted
from pgmtrack.errors import ModelError
from pgmtrack.features.channels.tree_kernels import sum_trees
from pgmtrack.learning.boosting import ALONE, Trees

Tests = tuple[np.ndarray, np.ndarray, np.ndarray]  # offsets, tests and leaves


def boosted_trees(key: str, count: int, depth: int) -> Expr:
    """Declare `count` trees, which are stored with a model's weights under (key, "entries") and so on."""
    nodes = 2**depth - 1
    shapes = (count, nodes, 2), (count, nodes), (count, nodes + 1), (count,)
    return trees(*(fitted((key, f.name), shape) for f, shape in zip(fields(Trees), shapes, strict=True)))


@feature
def trees(*arrays: np.ndarray) -> Trees:
    return Trees(*arrays)


@feature
def tree_scores(windows: np.ndarray, trees: Trees) -> np.ndarray:
    """The sum of all the trees for each of the windows (frames, states, ...), whatever the floors."""
    size = int(np.prod(windows.shape[2:]))
    values, never = np.ascontiguousarray(windows, np.float32).ravel(), np.full(len(trees), -np.inf, np.float32)
    scores = sum_trees(values, np.arange(0, len(values), size), *node_tests(trees, (size,), (1,)), never)
    return scores.reshape(windows.shape[:2])


def node_tests(trees: Trees, shape: tuple[int, ...], strides: tuple[int, ...]) -> Tests:
    """What `sum_trees` needs for windows of a `shape`, in an array that has these `strides`, in entries."""
    table, entries = np.tensordot(strides, np.indices(shape), 1).ravel(), trees.entries
    if not (entries.min() >= ALONE and entries.max() < len(table)):
        raise ModelError(
            f"These trees read entries {entries.min():.0f} to {entries.max():.0f} of a window, and one "
            f"of shape {shape} has {len(table)}. Use the features and the window that they were trained on."
        )
    tests = np.stack([entries[..., 1] != ALONE, trees.thresholds], axis=-1, dtype=np.float32)
    return table.astype(np.uint32)[entries.astype(int).clip(0)], tests, trees.leaves.astype(np.float32)
