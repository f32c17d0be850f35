"""The recipe of `link`. Each round's examples are the tracklets that the rounds before it have made."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

import pgmtrack as pg
from pgmtrack_models.link.candidates import Candidates, candidates, pairs
from pgmtrack_models.link.cues import worth_cues
from pgmtrack_models.link.ends import surroundings
from pgmtrack_models.link.fitting import Batch, Fit
from pgmtrack_models.link.rounds import NETWORKS, ROUNDS, considered, joined
from pgmtrack_models.link.scenes import Scene, scenes
from pgmtrack_models.link.tracklets import Tracklets

BATCH, STEPS, LAST_STEPS = 512, 400, 3000
NEAR = 40  # instances from an end, whose majority says whose it is


def recipe(data: Path, without: str = "") -> pg.Weights:
    """`without` names sequences to leave out, between commas."""
    return fitted(scenes(data, without.split(",")))


def fitted(examples: Iterable[Scene]) -> pg.Weights:
    truths = [scene.some(considered(scene.instances)) for scene in examples]
    tracklets, rng = [Tracklets.single(truth.instances) for truth in truths], np.random.default_rng(0)
    weights: dict[tuple[str, str], np.ndarray] = {}
    fits: dict[str, tuple[Fit, list[Batch]]] = {}
    for stage, (search, network, _) in enumerate(ROUNDS):
        found = [candidates(own, search) for own in tracklets]
        fresh = _batches([_judged(*each) for each in zip(tracklets, truths, found, strict=True)], rng)
        if network not in fits:
            fits[network] = Fit(NETWORKS[network], np.concatenate([own.cues for own in fresh[:100]])), []
        fit, batches = fits[network]
        batches += fresh
        fit.descend(batches, STEPS if 0 < stage < len(ROUNDS) - 1 else LAST_STEPS)
        weights |= fit.weights(network)
        tracklets = [joined(own, stage, each, pg.Weights(weights)) for own, each in zip(tracklets, found, strict=True)]
    worth = [_worth(*each) for each in zip(tracklets, truths, strict=True) if not each[1].instances.points.shape[1]]
    fit = Fit(NETWORKS["worth"], np.concatenate([own.cues for own in worth]))
    fit.descend(_batches(worth, rng), 2 * STEPS)
    return pg.Weights(weights | fit.weights("worth"), {"fitted on": "DanceTrack, MOT17, MOT15, flies and a mouse"})


def _batches(parts: Sequence[Batch], rng: np.random.Generator) -> list[Batch]:
    """Each is four runs of links that are near in time, so that most of their rivals are with them."""
    starts = [(own, start) for own in parts for start in range(0, len(own.a), BATCH // 4)]
    runs = [Batch(*(column[start : start + BATCH // 4] for column in own)) for own, start in starts]
    runs = [
        own._replace(a=4 * (own.a - own.a.min()) + place % 4, b=4 * (own.b - own.b.min()) + place % 4)
        for place, own in enumerate(runs[index] for index in rng.permutation(len(runs)))
    ]
    return [Batch(*map(np.concatenate, zip(*runs[at : at + 4], strict=True))) for at in range(0, len(runs), 4)]


def _judged(tracklets: Tracklets, truth: Scene, found: Candidates) -> Batch:
    """The right links are between ends of one individual: those between the longest first, while the ends are free."""
    a, b = pairs(found.later)
    tails, heads = tracklets.lasts[found.tracklets], tracklets.firsts[found.tracklets]
    stops, starts = (
        _whose(tracklets, truth.identities, end)[found.tracklets] for end in (tracklets.lasts, tracklets.firsts)
    )
    frames, right = tracklets.instances.frames, np.zeros(len(a), bool)
    links = np.flatnonzero((stops[a] == starts[b]) & (stops[a] >= 0))
    links = links[np.argsort(abs(frames[heads[b[links]]] - frames[tails[a[links]]] - 1), kind="stable")]
    for ends in (a, b):
        links = links[np.sort(np.unique(ends[links], return_index=True)[1])]
    right[links] = True
    lengths = tracklets.lengths[found.tracklets]
    shares = truth.share * np.minimum(np.sqrt(lengths[a] * lengths[b]), 64) ** 0.5
    return Batch(found.cues, found.likeness, a, b, right, shares)


def _whose(tracklets: Tracklets, identities: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The commonest identity near one end of each tracklet, or -1 if that is nobody."""
    frames, count = tracklets.instances.frames, identities.max() + 2
    near = abs(frames - frames[ends][tracklets.numbers]) < NEAR
    keys, votes = np.unique((tracklets.numbers * count + identities + 1)[near], return_counts=True)
    whose, keys = np.empty(len(tracklets), int), keys[np.argsort(votes / np.where(keys % count, 1, 3), kind="stable")]
    whose[keys // count] = keys % count - 1
    return whose


def _worth(tracklets: Tracklets, truth: Scene) -> Batch:
    """As links without rivals."""
    own, real = np.arange(len(tracklets)), tracklets.totals(truth.identities >= 0) / tracklets.lengths
    cues = worth_cues(tracklets, surroundings(tracklets)[0])
    return Batch(cues, np.zeros(len(own), np.float32), own, own, real, tracklets.lengths**0.5)
