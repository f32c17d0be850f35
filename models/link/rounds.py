"""The stages of linking, wired together: each model's solution makes the tracklets that the next one is given."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import pgmtrack as pg
from pgmtrack_models.link.candidates import Candidates, Search, candidates, pairs
from pgmtrack_models.link.cues import CUES, worth_cues
from pgmtrack_models.link.ends import surroundings
from pgmtrack_models.link.names import claims, name_prior, pinned, rejoined, restored
from pgmtrack_models.link.network import activations, among_rivals
from pgmtrack_models.link.tracklets import Tracklets

Weights = Mapping[Any, np.ndarray]


class Round(NamedTuple):
    search: Search
    network: str
    margin: float  # the log-odds that a link must exceed


NETWORKS = {"step": (CUES, 24, 16), "leap": (CUES, 48, 32), "worth": (7, 8, 8)}
# These were chosen by cross-validation on DanceTrack and MOT17.
ROUNDS = (
    Round(Search(0, 3, 1.5), "step", 2.5),
    Round(Search(0.1, 3, 2), "leap", 2),
    Round(Search(0.4, 4, 3), "leap", 1),
    Round(Search(2, 8, 5, 3, 8), "leap", 1),
    Round(Search(0.5, 4, 3, 1, 2), "leap", 0),
    Round(Search(4, 8, 6, 2, 12), "leap", 0),
    Round(Search(8, 10, 8, 4, 16), "leap", -0.5),
    Round(Search(15, 10, 10, 6, 20), "leap", -1.5),
)
FAINT = 0.3  # the confidence under which a box is not considered
LEAST = -6.0  # the score of any link when the individuals are counted: less is beyond what the network has seen
SETTLED = 0.9  # the probability under which a link is decided anew then
WINDOW, CONTEXT = 2**15, 20.0  # instances that are decided at once, and seconds on each side that are in view


def link_instances(instances: pg.Instances, weights: Weights, individuals: int | None = None) -> pg.Links:
    """The hook of `link`. Without a number of `individuals`, every pose is kept, since its estimator chose it."""
    links = _links(instances, weights, individuals)
    if individuals is None:
        links = rejoined(instances, links)
    return pinned(instances, restored(instances, links))


def _links(instances: pg.Instances, weights: Weights, individuals: int | None) -> pg.Links:
    if (step := np.gcd.reduce(np.diff(instances.frames[considered(instances)]))) > 1:  # frames were skipped
        instances = replace(instances, frames=instances.frames // step, fps=instances.fps / step)
    tracklets, real = _in_windows(instances, weights)
    tracks, probability = np.full(len(instances), -1), tracklets.probability
    if individuals is not None and len(rows := considered(instances)):
        tracklets, kept = _selected(tracklets.among(rows), weights, individuals)
        probability[rows], held = tracklets.probability, kept[tracklets.numbers]
        rows = rows[held]
    else:
        kept = (tracklets.totals(real - 0.5) > 0) | (tracklets.totals(instances.certain) > 0)
        rows = held = kept[tracklets.numbers]
    tracks[rows] = _named((kept.cumsum() - 1)[tracklets.numbers[held]], instances.names[rows], individuals)
    return pg.Links(tracks, probability)


def considered(instances: pg.Instances) -> np.ndarray:
    return np.flatnonzero(instances.certain | (instances.confidence >= (0 if instances.points.shape[1] else FAINT)))


def joined(tracklets: Tracklets, stage: int, found: Candidates, weights: Weights) -> Tracklets:
    if not len(found.cues):
        return tracklets
    prior = name_prior(tracklets, found.tracklets, found.later)
    chosen = pg.solve(pg.bind(_declared("model", None, stage), weights, candidates=found, prior=prior))["successor"]
    linked = chosen.tracklet >= 0
    return tracklets.joined(found.tracklets[linked], found.tracklets[chosen.tracklet[linked]], chosen.odds[linked])


def _in_windows(instances: pg.Instances, weights: Weights) -> tuple[Tracklets, np.ndarray]:
    """All the rounds, and the probability that each instance is of somebody. A window inherits the links before it."""
    whole, real, frames = Tracklets.single(instances), np.zeros(len(instances), np.float32), instances.frames
    context, start = CONTEXT * instances.fps, 0
    while start < len(instances):
        stop = min(start + WINDOW, len(instances))
        low, high = np.searchsorted(
            frames, np.ceil([frames[start] - context, frames[stop - 1] + context + 1]).astype(int)
        )
        start = stop = high if high == len(instances) else stop
        if not len(rows := low + considered(instances[low:high])):
            continue
        own = whole.among(rows)
        for stage, each in enumerate(ROUNDS):
            own = joined(own, stage, candidates(own, each.search), weights)
        decided = (own.before >= 0) & (rows < stop)
        whole.before[rows[decided]] = rows[own.before[decided]]
        whole.probability[rows[decided]], real[rows] = own.probability[decided], 1
        if not instances.points.shape[1]:
            odds = _scores(worth_cues(own, surroundings(own)[0]), "worth", weights)
            real[rows] = ((1 + np.tanh(odds / 2)) / 2)[own.numbers]
    return whole, real


def _selected(tracklets: Tracklets, weights: Weights, individuals: int) -> tuple[Tracklets, np.ndarray]:
    """The tracks, and a mask of those that are kept."""
    instances = tracklets.instances
    tracklets = _cut_where_crowded(tracklets.cut(tracklets.probability < SETTLED), individuals)
    found = candidates(tracklets, Search(np.inf, 8 + 2 * min(individuals, 32), np.inf))
    scores = _scores(found.cues, "leap", weights) + weights["leap", "likeness"] * found.likeness
    scores, (a, b) = np.maximum(scores, LEAST + scores / 100).astype(float), pairs(found.later)
    later = np.column_stack([found.tracklets, found.later])  # the first state of each tracklet is itself
    score, worth = np.where(later < 0, -np.inf, 0), np.zeros(later.shape)
    score[:, 1:][found.later >= 0] = scores
    worth[:, 0] = tracklets.totals(-LEAST * instances.confidence**2 + 1e4 * instances.certain)
    prior = np.pad(name_prior(tracklets, found.tracklets, found.later), ((0, 0), (1, 0)))
    states = pg.States(tracklet=later, score=score, prior=prior, worth=worth)
    chosen = pg.solve(pg.bind(_declared("selection", individuals), candidates=states))["successor"].tracklet
    kept = chosen != found.tracklets
    a, b, scores = (own[kept[a] & kept[b]] for own in (a, b, scores))
    odds, taken = among_rivals(scores - LEAST, a, b), chosen[a] == b  # to end a track is now the least likely thing
    tracks = tracklets.joined(a[taken], b[taken], odds[taken])
    return tracks, kept[tracklets.numbers[tracks.firsts]]


def _cut_where_crowded(tracklets: Tracklets, individuals: int) -> Tracklets:
    """Where there are too many at once, cut them all whenever one begins or ends, so that any part can be dropped."""
    frames = tracklets.instances.frames
    starts, stops = frames[tracklets.firsts], np.sort(frames[tracklets.lasts])
    changes = np.union1d(starts, stops + 1)
    crowded = np.searchsorted(starts, changes, "right") - np.searchsorted(stops, changes) > individuals
    pieces = np.searchsorted(changes[crowded | np.r_[False, crowded[:-1]]], frames, "right")
    return tracklets.cut(pieces != pieces[tracklets.before])


def _named(tracks: np.ndarray, names: np.ndarray, individuals: int | None) -> np.ndarray:
    """A track that gets none of the file's names has a new number, or one left over if the individuals are counted."""
    if not (names >= 0).any():
        return tracks
    called = pg.solve(pg.bind(_declared("naming"), candidates=claims(tracks, names)))["called"].name.astype(int)
    spare = np.setdiff1d(
        np.arange(len(called) + names.max() + 1), called if individuals else np.arange(names.max() + 1)
    )
    called[called < 0] = spare[: np.count_nonzero(called < 0)]
    return called[tracks]


def _scores(cues: np.ndarray, network: str, weights: Weights) -> np.ndarray:
    return activations(cues, [weights[network, str(layer)] for layer in range(len(NETWORKS[network]))])[-1]


@cache
def _declared(function: str, *options: int | None) -> pg.Model:
    return getattr(pg.load_model("link").module, function)(*options)
