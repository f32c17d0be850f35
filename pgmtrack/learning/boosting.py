"""Gentle boosting of shallow trees on windows of features (Friedman, Hastie and Tibshirani 2000), by LightGBM.

The trees choose among a random pool of tests: single entries of a window, and differences between two cells of one
channel. An example's weight is that of the logistic loss, which bounds the pull of a wrong label, and the weights are
renormalised for every tree, so that the margin keeps growing once the examples are told apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import log_expit

from pgmtrack.errors import InputError

ALONE = -1  # in place of a node's second entry, where it tests the first alone
POOL, TRIED = (400, 2000), 160  # the least and the most tests in the pool, and those that each tree may choose from
SINGLE_SHARE = 0.3  # of the pool
REACH = 3.0  # cells: the standard deviation of the step between the two cells of a difference
RATE = 0.4  # the most that one tree can add to a score
BINS = 31  # thresholds tried for each test
LIGHTEST_LEAF = 0.002  # as a share of the examples' weight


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


def boost(
    windows: np.ndarray, wanted: np.ndarray, scores: np.ndarray, count: int, depth: int, rng: np.random.Generator
) -> Trees:
    """`count` trees that raise the `scores` of the `wanted` windows (n, rows, columns, channels) and lower the others'.

    The two kinds weigh the same in all. The trees have no floors.
    """
    try:
        import lightgbm
    except ImportError:
        raise InputError('Training boosted trees needs LightGBM: pip install "pgmtrack[boosting]".') from None
    if wanted.all() or not wanted.any():
        raise InputError("Boosting needs both instances and background, and the examples hold only one of the two.")
    pool, flat = _pool(windows.shape[1:], rng), windows.reshape(len(windows), -1)
    table = flat.take(pool[:, 0], axis=1)
    paired = np.count_nonzero(pool[:, 1] != ALONE)
    table[:, :paired] -= flat.take(pool[:paired, 1], axis=1)
    signs, priors = np.where(wanted, 1.0, -1.0), -np.log(np.where(wanted, wanted.sum(), (~wanted).sum()))

    def objective(added: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        logs = priors + log_expit(-2 * signs * (scores + added))
        weights = np.exp(logs - logs.max())
        weights *= len(weights) / weights.sum()
        return -signs * weights, weights

    settings = {"objective": objective, "learning_rate": RATE, "max_depth": depth, "num_leaves": 2**depth}
    settings |= {"feature_fraction": TRIED / len(pool), "min_sum_hessian_in_leaf": LIGHTEST_LEAF * len(table)}
    settings |= {"max_bin": BINS, "bin_construct_sample_cnt": 2000, "enable_bundle": False, "use_missing": False}
    settings |= {"min_data_in_leaf": 0, "feature_pre_filter": False, "force_col_wise": True, "deterministic": True}
    settings |= {"seed": int(rng.integers(2**31)), "verbosity": -1}
    grown = lightgbm.train(settings, lightgbm.Dataset(table, wanted), count).dump_model()["tree_info"]
    return _as_arrays([tree["tree_structure"] for tree in grown], pool, count, depth)


def _pool(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Tests as pairs of entries, with the differences first."""
    count = int(np.clip(np.prod(shape), *POOL))
    first = rng.integers(shape, size=(count, 3))
    second = (first + rng.normal(0, (REACH, REACH, 0), (count, 3)).round().astype(int)).clip(0, np.array(shape) - 1)
    pool = np.stack([np.ravel_multi_index(tuple(cells.T), shape) for cells in (first, second)], axis=1)
    pool[(pool[:, 0] == pool[:, 1]) | (rng.random(count) < SINGLE_SHARE), 1] = ALONE
    return pool[np.argsort(pool[:, 1] == ALONE, kind="stable")]


def _as_arrays(grown: list[dict[str, Any]], pool: np.ndarray, count: int, depth: int) -> Trees:
    """A branch that ends early has its leaf copied below it, and trees that were not grown add nothing."""
    inner = 2**depth - 1
    entries, thresholds = np.zeros((count, inner, 2), int), np.zeros((count, inner), np.float32)
    leaves = np.zeros((count, inner + 1), np.float32)

    def place(tree: int, index: int, node: dict[str, Any]) -> None:
        if index >= inner:
            leaves[tree, index - inner] = node["leaf_value"]
            return
        if "split_feature" in node:
            entries[tree, index], thresholds[tree, index] = pool[node["split_feature"]], node["threshold"]
        place(tree, 2 * index + 1, node.get("left_child", node))
        place(tree, 2 * index + 2, node.get("right_child", node))

    for tree, root in enumerate(grown):
        place(tree, 0, root)
    return Trees(entries, thresholds, leaves, np.full(count, -np.inf, np.float32))
