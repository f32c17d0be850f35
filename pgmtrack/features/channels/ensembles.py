"""Boosted decision trees as plain arrays, and their sum over windows of a feature map."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.weights import fitted
from pgmtrack.errors import ModelError
from pgmtrack.features.channels.tree_kernels import sum_trees

ALONE = -1  # in place of a node's second entry, where it tests the first alone


@dataclass(frozen=True, eq=False)
class Trees:
    """Complete binary trees, whose node n has the children 2n + 1 and 2n + 2.

    A node compares one entry of a flattened window, less a second one unless that is -1, with its threshold, and leads
    to its second child if that is exceeded. In a cascade, a window is dropped when its sum falls under a tree's floor.
    """

    entries: np.ndarray  # (trees, nodes, 2)
    thresholds: np.ndarray  # (trees, nodes)
    leaves: np.ndarray  # (trees, nodes + 1)
    floors: np.ndarray  # (trees,)

    def __len__(self) -> int:
        return len(self.leaves)

    def __add__(self, later: "Trees") -> "Trees":
        return Trees(*(np.concatenate([getattr(self, f.name), getattr(later, f.name)]) for f in fields(self)))

    def weights(self, key: str) -> dict[Any, np.ndarray]:
        """The values of `ft.boosted_trees(key, ...)`."""
        return {(key, f.name): getattr(self, f.name).astype(np.float32) for f in fields(self)}

    @classmethod
    def stored(cls, weights: Mapping[Any, np.ndarray], key: str) -> "Trees":
        return cls(*(weights[key, f.name] for f in fields(cls)))

    def tests(self, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `sum_trees` needs for windows of a `shape`, in an array that has these `strides`, in entries."""
        table = np.tensordot(strides, np.indices(shape), 1).ravel()
        if not (self.entries.min() >= ALONE and self.entries.max() < len(table)):
            raise ModelError(
                f"These trees read entries {self.entries.min():.0f} to {self.entries.max():.0f} of a window, and one "
                f"of shape {shape} has {len(table)}. Use the features and the window that they were trained on."
            )
        offsets = table.astype(np.uint32)[self.entries.astype(int).clip(0)]
        tests = np.stack([self.entries[..., 1] != ALONE, self.thresholds], axis=-1, dtype=np.float32)
        return offsets, tests, self.leaves.astype(np.float32)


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
    scores = sum_trees(values, np.arange(0, len(values), size), *trees.tests((size,), (1,)), never)
    return scores.reshape(windows.shape[:2])
