"""What rescores a cascade's survivors: trees and a linear SVM on their close-ups, and trees on their motion."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.data.shot import Shot
from pgmtrack.features.channels.cuts import CLOSE_CELL, close_hog, cut_channels
from pgmtrack.features.channels.ensembles import Trees, tree_scores
from pgmtrack.features.channels.framing import person_in
from pgmtrack.features.motion.relative import relative_motion
from pgmtrack.features.motion.stabilisation import frames_in, has_history, weakly_stabilised
from pgmtrack.learning.boosting import boost
from pgmtrack.learning.svm import Svm
from pgmtrack.tasks.training.cascades import Cascade, instance_count
from pgmtrack.tasks.training.windows import Windows, anywhere, instances, pieces, shaken, varied

TREES_PER_POOL = 256  # then the tests that they choose from are drawn anew
MOST_BACKGROUND = 14_000  # windows; those of the last rounds are kept
MOVING_INSTANCES = 4000  # windows
COST, BIAS_UNIT, GAP = 0.01, 3.0, 0.05  # the SVM's C, the bias's feature, and the relative duality gap it stops at


def fit_close_ups(shots: Sequence[Shot], first: Cascade, count: int, depth: int) -> tuple[Trees, np.ndarray, float]:
    """Trees on `ft.close_channels`, and a template on `ft.close_hog` with its bias, against the cascade's mistakes."""
    rng, usual = np.random.default_rng(0), instance_count(shots)
    found = instances(shots, 3 * usual // 2, rng, slack=0.8)
    positives = sum(len(own.windows) for own in found)
    latest = np.cumsum([len(own.windows) for own in first.hard[::-1]]) <= MOST_BACKGROUND
    found += [*first.hard[::-1][: latest.sum()], *pieces(shots, usual // 2, rng)]
    cuts, _ = varied([*found, *anywhere(shots, usual // 5, rng)], CLOSE_CELL, rng)
    wanted = np.arange(len(cuts)) < positives
    template, bias = fit_template(close_hog([cuts])[0], wanted)
    examples = cut_channels(cuts, CLOSE_CELL)
    del cuts
    trees = boost(examples, wanted, np.zeros(len(wanted)), min(count, TREES_PER_POOL), depth, rng)
    while len(trees) < count:
        scores = tree_scores(examples[None], trees)[0]
        trees += boost(examples, wanted, scores, min(count - len(trees), TREES_PER_POOL), depth, rng)
    return trees, template, bias


def fit_motion_trees(shots: Sequence[Shot], first: Cascade, count: int, depth: int) -> Trees | None:
    """Trees on `ft.relative_motion`, against the cascade's mistakes, or None if the shots have none in a video.

    Every window is also seen as if the camera had moved, since a fixed one's background has no differences at all.
    """
    rng = np.random.default_rng(0)
    found: dict[Shot, list[Windows]] = {s: [] for s in shots if has_history(s.earlier, frames_in(s.fps))}
    for own in (*instances([*found], MOVING_INSTANCES, rng), *first.hard):
        found.get(own.shot, []).append(own)
    examples, wanted = [], []
    for shot, sets in ((shot, sets) for shot, sets in found.items() if sets):
        frames = weakly_stabilised([shot.frame], shot.earlier, frames_in(shot.fps))
        boxes = person_in(np.concatenate([own.windows for own in sets]))[None]
        examples += [relative_motion(own, boxes)[0] for own in (frames, shaken(frames, rng))]
        wanted += 2 * [own.boxes is not None for own in sets for _ in own.windows]
    if len(set(wanted)) < 2:
        return None
    windows = np.concatenate(examples)
    windows[::2] = windows[::2, :, ::-1]
    return boost(windows, np.array(wanted), np.zeros(len(wanted)), count, depth, rng)


def fit_template(windows: np.ndarray, wanted: np.ndarray, cost: float = COST) -> tuple[np.ndarray, float]:
    """A linear SVM: the template and the bias that score the `wanted` windows (n, ...) over 1 and the rest under -1."""
    mean, free = windows.mean(axis=0), np.full(windows[0].size + 1, np.inf)
    svm = Svm(np.zeros(len(free)), -free, free, memory=4 * len(free) * (len(windows) + 1))
    for group, (window, sign) in enumerate(zip(windows, np.where(wanted, 1, -1), strict=True)):
        svm.add((sign * np.append(window - mean, BIAS_UNIT)).astype(np.float32), 1, group, cost)
    svm.optimise(GAP)
    template = svm.weights[:-1].reshape(mean.shape)
    return template.astype(np.float32), float(BIAS_UNIT * svm.weights[-1] - (template * mean).sum())
