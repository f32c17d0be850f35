"""The recipe of `link`: each round's classifier is fitted on the tracklets that the rounds before it have made."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import pgmtrack as pg
from pgmtrack.graph.kernels.boxes import iou
from pgmtrack.io.gzipped import unzipped
from pgmtrack.tasks.linking.instances import Instances
from pgmtrack_models.link import classifier
from pgmtrack_models.link.cues import OVERLAP, worth_cues
from pgmtrack_models.link.rounds import ROUNDS, candidates, considered, joined
from pgmtrack_models.link.tracklets import Tracklets

SETS = {"dancetrack": 1, "mot17": 3, "mot15": 2}  # and what an example counts for, since the streets are far fewer
MOST_PAIRS = 30_000  # for one classifier
NOBODY = -1


class Labelled(NamedTuple):
    instances: Instances
    identities: np.ndarray
    share: float


def recipe(data: Path, without: str = "") -> pg.Weights:
    """`without` names sequences to leave out, between commas."""
    return fitted([own for name, own in sequences(data) if name not in without.split(",")])


def sequences(data: Path, sets: Collection[str] = SETS) -> Iterator[tuple[str, Labelled]]:
    """Each sequence of boxes, also backward at a lower frame rate; and flies' poses, made hard by thinning them."""
    for folder in (data / "identity" / name for name in sets):
        for name, fps in pd.read_csv(folder / "sequences.csv")[["name", "fps"]].itertuples(index=False):
            found = pg.read_mot(folder / f"{name}.det.txt.gz")
            identities = _matched(found, pg.read_mot(folder / f"{name}.gt.txt.gz"))
            own = Labelled(Instances.of_boxes(found, fps), identities, SETS[folder.name])
            yield from ((name, own), (name, _backward(own, 2)))
    flies = data / "identity/flies"
    with unzipped(flies / "four_flies.keypoints.json.gz") as plain:
        poses = Instances.of_poses(pg.read_keypoints(plain), 30)
    own, rng = Labelled(poses, pg.read_mot(flies / "four_flies.gt.txt.gz").ids, 1), np.random.default_rng(0)
    for step in (1, 2, 3, 5, 8, 13):
        yield "four_flies", _backward(_with_faults(own, rng), step)


def fitted(examples: list[Labelled]) -> pg.Weights:
    rng, weights = np.random.default_rng(0), {}
    examples = [_some(own, considered(own.instances)) for own in examples]
    tracklets = [Tracklets.single(own.instances) for own in examples]

    def fit(name: str, parts: list[tuple[np.ndarray, ...]]) -> None:
        cues, truth, shares = map(np.concatenate, zip(*parts, strict=True))
        # Of a large round, keep every wrong link that looks right and every right one that doesn't.
        chance = (
            np.where((cues[:, OVERLAP] > 0.6) == truth, MOST_PAIRS / len(cues), 1).clip(0, 1)
            if truth.dtype == bool
            else 1
        )
        rows = rng.random(len(cues)) < chance
        layers = classifier.fit(cues[rows], truth[rows], (shares / chance)[rows])
        weights.update({(name, key): layer for key, layer in zip(classifier.LAYERS, layers, strict=True)})

    for stage in range(len(ROUNDS)):
        pairs = [candidates(own, stage) for own in tracklets]
        fit(f"round {stage}", [_judged(*each) for each in zip(tracklets, examples, pairs, strict=True)])
        tracklets = [joined(own, stage, *pair, pg.Weights(weights)) for own, pair in zip(tracklets, pairs, strict=True)]
    real = [
        np.bincount(own.numbers, truth.identities != NOBODY) for own, truth in zip(tracklets, examples, strict=True)
    ]
    fit("worth", [(worth_cues(own), n / own.lengths, own.lengths**0.5) for own, n in zip(tracklets, real, strict=True)])
    return pg.Weights(weights, {"fitted on": "DanceTrack, MOT17, MOT15, and four flies"})


def _judged(tracklets: Tracklets, truth: Labelled, pairs: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
    """Cues, truth and shares. Right is the earliest candidate that is mostly of the same individual."""
    later, cues = pairs
    counts = np.zeros((len(tracklets), truth.identities.max() + 2))
    np.add.at(counts, (tracklets.numbers, truth.identities), 1)  # nobody is the last column
    whose = np.where(counts[:, :-1].any(axis=1), counts[:, :-1].argmax(axis=1), np.nan)
    same = (whose[:, None] == whose[later]) & (later >= 0)
    right = same & (later == np.where(same, later, len(later)).min(axis=1, keepdims=True))
    known = later >= 0
    return cues[known], right[known], np.full(known.sum(), truth.share)


def _matched(found: pg.Boxes, truth: pg.Boxes) -> np.ndarray:
    """The identity of the true box that each found one overlaps by half, one to one."""
    identities, truth = np.full(len(found), NOBODY), truth[truth.scores != 0]
    for frame in np.intersect1d(found.frames, truth.frames):
        first, own = np.searchsorted(found.frames, frame), truth.at(frame)
        overlaps = np.array([iou(box, found.at(frame).boxes) for box in own.boxes])
        true, rows = linear_sum_assignment(overlaps * (overlaps >= 0.5), maximize=True)
        identities[first + rows] = np.where(overlaps[true, rows] >= 0.5, own.ids[true], NOBODY)  # type: ignore[index]
    return identities


def _some(own: Labelled, rows: np.ndarray) -> Labelled:
    return Labelled(own.instances[rows], own.identities[rows], own.share)


def _backward(own: Labelled, step: int) -> Labelled:
    own = _some(own, np.flatnonzero(own.instances.frames % step == 0)[::-1])
    frames = (own.instances.frames[0] - own.instances.frames) // step
    return own._replace(instances=replace(own.instances, frames=frames, fps=own.instances.fps / min(step, 2)))


def _with_faults(own: Labelled, rng: np.random.Generator) -> Labelled:
    """With joints missing and jittered, and each individual hidden now and then."""
    instances = own.instances
    points = instances.points + rng.normal(0, 1.5, instances.points.shape)
    points[rng.random(points.shape[:2]) < rng.beta(1, 5, (len(points), 1))] = np.nan
    hidden = np.isnan(points).all(axis=(1, 2))
    for row in rng.choice(len(points), len(points) // 100):
        frames = instances.frames - instances.frames[row]
        hidden |= (own.identities == own.identities[row]) & (frames >= 0) & (frames < np.exp(rng.uniform(0, 5)))
    every = pg.Keypoints.single([str(joint) for joint in range(points.shape[1])], points[~hidden])
    faulty = replace(Instances.of_poses(every, instances.fps), frames=instances.frames[~hidden])
    return Labelled(faulty, own.identities[~hidden], own.share)
