"""What rescores a cascade's survivors: trees and a linear SVM on their close-ups, and trees on their motion."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.data.shot import Shot
from pgmtrack.features.channels.crops import CLOSE_CELL, close_hog, crop_channels
from pgmtrack.features.channels.framing import person_in
from pgmtrack.features.channels.trees import Trees, tree_scores
from pgmtrack.features.motion.relative import relative_motion
from pgmtrack.features.motion.stabilisation import frames_in, has_history, weakly_stabilised
from pgmtrack.learning.boosting import boost
from pgmtrack.learning.svm import fit_template
from pgmtrack.tasks.training.cascades import Cascade, instance_count
from pgmtrack.tasks.training.sampling import (
    Windows,
    augmented_crops,
    body_parts,
    camera_shake,
    instances,
    random_background,
)

TREES_PER_POOL = 256  # then the tests that they choose from are drawn anew
MOST_BACKGROUND = 14_000  # windows; those of the last rounds are kept
MOVING_INSTANCES = 4000  # windows


def fit_close_ups(shots: Sequence[Shot], first: Cascade, count: int, depth: int) -> tuple[Trees, np.ndarray, float]:
    """Trees on `ft.close_channels`, and a template on `ft.close_hog` with its bias, against the cascade's mistakes."""
    rng, usual = np.random.default_rng(0), instance_count(shots)
    found = instances(shots, 3 * usual // 2, rng, slack=0.8)
    positives = sum(len(own.windows) for own in found)
    latest = np.cumsum([len(own.windows) for own in first.hard[::-1]]) <= MOST_BACKGROUND
    found += [*first.hard[::-1][: latest.sum()], *body_parts(shots, usual // 2, rng)]
    crops, _ = augmented_crops([*found, *random_background(shots, usual // 5, rng)], CLOSE_CELL, rng)
    wanted = np.arange(len(crops)) < positives
    template, bias = fit_template(close_hog([crops])[0], wanted)
    examples = crop_channels(crops, CLOSE_CELL)
    del crops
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
        examples += [relative_motion(own, boxes)[0] for own in (frames, camera_shake(frames, rng))]
        wanted += 2 * [own.boxes is not None for own in sets for _ in own.windows]
    if len(set(wanted)) < 2:
        return None
    windows = np.concatenate(examples)
    windows[::2] = windows[::2, :, ::-1]
    return boost(windows, np.array(wanted), np.zeros(len(wanted)), count, depth, rng)
