"""What rescores a cascade's survivors: trees and a linear SVM on their close-ups, and trees on their motion."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.features.channels.cuts import CLOSE_CELL, close_hog, cut_channels
from pgmtrack.features.channels.ensembles import Trees, tree_scores
from pgmtrack.io.shots import Shot
from pgmtrack.learning import crops
from pgmtrack.learning.boosting import boost
from pgmtrack.learning.cascades import Cascade, instance_count
from pgmtrack.learning.svm import Svm

TREES_PER_POOL = 256  # then the tests that they choose from are drawn anew
MOST_BACKGROUND = 14_000  # windows; those of the last rounds are kept
COST, BIAS_UNIT, GAP = 0.01, 3.0, 0.05  # the SVM's C, the bias's feature, and the relative duality gap it stops at


def fit_close_ups(shots: Sequence[Shot], first: Cascade, count: int, depth: int) -> tuple[Trees, np.ndarray, float]:
    """Trees on `ft.close_channels`, and a template on `ft.close_hog` with its bias, against the cascade's mistakes."""
    rng, instances = np.random.default_rng(0), instance_count(shots)
    found = crops.instances(shots, 3 * instances // 2, rng, slack=0.8)
    positives = sum(len(own.windows) for own in found)
    latest = np.cumsum([len(own.windows) for own in first.hard[::-1]]) <= MOST_BACKGROUND
    found += [*first.hard[::-1][: latest.sum()], *crops.pieces(shots, instances // 2, rng)]
    cuts, _ = crops.varied([*found, *crops.anywhere(shots, instances // 5, rng)], CLOSE_CELL, rng)
    wanted = np.arange(len(cuts)) < positives
    template, bias = fit_template(close_hog([cuts])[0], wanted)
    examples = cut_channels(cuts, CLOSE_CELL)
    del cuts
    trees = boost(examples, wanted, np.zeros(len(wanted)), min(count, TREES_PER_POOL), depth, rng)
    while len(trees) < count:
        scores = tree_scores(examples[None], trees)[0]
        trees += boost(examples, wanted, scores, min(count - len(trees), TREES_PER_POOL), depth, rng)
    return trees, template, bias


def fit_template(windows: np.ndarray, wanted: np.ndarray, cost: float = COST) -> tuple[np.ndarray, float]:
    """A linear SVM: the template and the bias that score the `wanted` windows (n, ...) over 1 and the rest under -1."""
    mean, free = windows.mean(axis=0), np.full(windows[0].size + 1, np.inf)
    svm = Svm(np.zeros(len(free)), -free, free, memory=4 * len(free) * (len(windows) + 1))
    for group, (window, sign) in enumerate(zip(windows, np.where(wanted, 1, -1), strict=True)):
        svm.add((sign * np.append(window - mean, BIAS_UNIT)).astype(np.float32), 1, group, cost)
    svm.optimise(GAP)
    template = svm.weights[:-1].reshape(mean.shape)
    return template.astype(np.float32), float(BIAS_UNIT * svm.weights[-1] - (template * mean).sum())
