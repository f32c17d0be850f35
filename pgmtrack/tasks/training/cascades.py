"""A soft cascade on the ten channels, from labelled pictures (Dollar et al. 2014).

Each round appends trees. They see fresh, varied copies of the instances, the background that the trees so far let
through in fresh, varied copies of the pictures, and the hardest of the earlier background.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve

from pgmtrack.data.shot import Shot
from pgmtrack.errors import InputError
from pgmtrack.features.channels.cells import CELL, as_bytes, channel_pyramid
from pgmtrack.features.channels.crops import crop_channels
from pgmtrack.features.channels.framing import person_in
from pgmtrack.features.channels.search import cascade, nearest_windows
from pgmtrack.features.channels.trees import Trees, tree_scores
from pgmtrack.graph.kernels.boxes import suppress
from pgmtrack.learning.boosting import boost
from pgmtrack.tasks.training.sampling import (
    SMALLEST,
    Windows,
    augmented_crops,
    body_parts,
    hue_jitter,
    instances,
    is_background,
    learnable,
    random_background,
    searchable,
)

FLOOR = -1.5  # under which a window is dropped
COPIES, MOST_INSTANCES = 20, 5000  # windows a round: of one instance, and of all
BACKGROUND, KEPT = 6000, 6000  # windows a round, at most: fresh, and from earlier rounds
MINED_PIXELS = 8e7  # searched in a round, at most
PER_MEGAPIXEL = 150  # windows taken from a picture, at most
RIDGE = 0.1  # on standardised entries, per example
MIRROR = np.array([2, 1, 0, 3]), np.array([-1, 1, -1, 1])  # the order and the signs of a box's sides


@dataclass(frozen=True, eq=False)
class Cascade:
    """`trees` for `ft.cascade`, `coefficients` for `ft.tightened`, and the background that fooled the earlier trees."""

    trees: Trees
    coefficients: np.ndarray
    hard: list[Windows]


def instance_count(shots: Sequence[Shot]) -> int:
    """How many windows of instances to learn from at a time."""
    count = sum(len(learnable(shot)) for shot in shots)
    if not count:
        raise InputError(f"No labelled box is {SMALLEST:.0f} pixels tall or more. Enlarge the pictures.")
    return min(COPIES * count, MOST_INSTANCES)


def fit_cascade(shots: Sequence[Shot], rounds: Sequence[int], depth: int) -> Cascade:
    """A cascade for upright instances, which gains as many trees in each round as `rounds` says."""
    rng, count = np.random.default_rng(0), instance_count(shots)
    if not searchable(shots, rng):
        raise InputError(
            "The labels leave no background to learn from. Add pictures without instances, as --negatives."
        )

    def features(found: Sequence[Windows]) -> np.ndarray:
        return crop_channels(augmented_crops(found, CELL, rng)[0], CELL)

    trees: Trees | None = None
    hard: list[Windows] = []
    background = [features([*random_background(shots, count, rng)])]
    for added in rounds:
        for found, windows in _mined(shots, trees, rng) if trees else ():
            hard.append(found)
            background.append(windows)
        background.append(features([*body_parts(shots, count // 4, rng)]))
        examples = np.concatenate([features(instances(shots, count, rng)), *background])
        wanted = np.arange(len(examples)) < len(examples) - sum(map(len, background))
        scores = tree_scores(examples[None], trees)[0] if trees else np.zeros(len(examples))
        more = replace(boost(examples, wanted, scores, added, depth, rng), floors=np.full(added, FLOOR))
        scores += tree_scores(examples[None], more)[0]
        background = [examples[np.flatnonzero(~wanted)[np.argsort(-scores[~wanted])[:KEPT]]]]
        trees = trees + more if trees else more
    assert trees is not None
    return Cascade(trees, _regression(instances(shots, 2 * count, rng, slack=2.5), rng), hard)


def _mined(shots: Sequence[Shot], trees: Trees, rng: np.random.Generator) -> Iterator[tuple[Windows, np.ndarray]]:
    """The best distinct windows of background and their features, in picture after picture until there are enough."""
    count = pixels = 0
    for shot in searchable(shots, rng):
        picture, mirrored = hue_jitter(as_bytes(shot.frame.rgb()), rng), rng.random() < 0.5
        pyramid = channel_pyramid(picture[:, ::-1] if mirrored else picture, 3, zoom=2 ** rng.uniform(-0.3, 0.1))
        seen = cascade(pyramid, trees).box[0]
        true = seen[:, MIRROR[0]] * MIRROR[1] + (shot.frame.width - 1) * (MIRROR[1] < 0) if mirrored else seen
        (usable,) = np.nonzero(is_background(true, shot))
        area = shot.frame.width * shot.frame.height
        best = usable[suppress(person_in(seen[usable]), 0.5, True)][: int(PER_MEGAPIXEL * area / 1e6) + 1]
        if len(best):
            yield Windows(shot, true[best]), nearest_windows(pyramid, seen[None, best])[0]
        count, pixels = count + len(best), pixels + area
        if pixels > MINED_PIXELS or count >= BACKGROUND:
            return


def _regression(found: Sequence[Windows], rng: np.random.Generator) -> np.ndarray:
    """Ridge regression of each side's error, on every other row and column of cells, since neighbours overlap."""
    crops, mirrored = augmented_crops(found, CELL, rng)
    errors = np.concatenate([(boxes - windows) / (windows[:, 3:] - windows[:, 1:2]) for _, windows, boxes in found])
    errors[mirrored] = errors[mirrored][:, MIRROR[0]] * MIRROR[1]
    examples = crop_channels(crops, CELL)
    used = np.arange(examples[0].size).reshape(examples.shape[1:])[::2, ::2].ravel()
    table = examples.reshape(len(examples), -1)[:, used]
    mean, spread = table.mean(axis=0), table.std(axis=0) + 1e-3
    table = (table - mean) / spread
    gram = table.T @ table + RIDGE * len(table) * np.eye(len(used))
    coefficients = np.zeros((examples[0].size + 1, 4), np.float32)
    coefficients[used] = solve(gram, table.T @ (errors - errors.mean(axis=0)), assume_a="pos") / spread[:, None]
    coefficients[-1] = errors.mean(axis=0) - mean @ coefficients[used]
    return coefficients
