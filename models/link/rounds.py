"""The stages of linking, wired together: each model's solution makes the tracklets that the next one is given."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import pgmtrack as pg
from pgmtrack.tasks.linking.instances import Instances, Links
from pgmtrack_models.link.classifier import LAYERS, forward
from pgmtrack_models.link.cues import successors, worth_cues
from pgmtrack_models.link.names import claims, pinned
from pgmtrack_models.link.tracklets import Tracklets

Weights = Mapping[Any, np.ndarray]


class Round(NamedTuple):
    frames: int  # the longest gap is so many frames or so many seconds, whichever is more
    seconds: float
    candidates: int  # for each tracklet
    reach: float  # in sizes of the box
    margin: float  # the log-odds that a link must exceed
    shortest: int = 1  # instances of a tracklet that takes part


ROUNDS = (
    Round(1, 0, 2, 1.5, 5),
    Round(1, 0, 3, 2, 3),
    Round(2, 0.1, 4, 2, 2),
    Round(4, 0.2, 4, 3, 1),
    Round(8, 0.4, 5, 3, 0),
    Round(16, 1, 6, 4, -1),
    Round(32, 2.5, 8, 5, -1.5),
    Round(64, 6, 10, 8, -2),
)
NAME = 6.0, 1.5  # log-odds for keeping the file's name: from one frame to the next, and over a long gap
FAINT = 0.4  # the confidence under which a box is not considered
LEAST_ODDS = -6.0  # of any link when the individuals are counted: less is beyond what the classifier has seen


def link_instances(instances: Instances, weights: Weights, individuals: int | None = None) -> Links:
    """The hook of `link`. Without a number of `individuals`, every pose is kept, since its estimator chose it."""
    rows = considered(instances)
    links = Links(np.full(len(instances), -1), np.ones(len(instances)))
    if len(rows):
        tracklets = Tracklets.single(instances[rows])
        for stage in range(len(ROUNDS)):
            tracklets = joined(tracklets, stage, *candidates(tracklets, stage), weights)
        kept = np.ones(len(rows), bool)
        if individuals is not None or not instances.points.shape[1]:
            tracklets, kept = _selected(tracklets, weights, individuals)
        numbers = np.unique(tracklets.numbers[kept], return_inverse=True)[1]
        links.tracks[rows[kept]] = _named(numbers, instances.names[rows[kept]], individuals)
        links.probability[rows] = tracklets.probability
    return pinned(instances, links)


def _named(tracks: np.ndarray, names: np.ndarray, individuals: int | None) -> np.ndarray:
    """A track that gets none of the file's names has a new number, or one left over if the individuals are counted."""
    if not (names >= 0).any():
        return tracks
    called = pg.solve(pg.bind(_declared("naming"), candidates=claims(tracks, names)))["called"].name.astype(int)
    spare = np.setdiff1d(np.arange(len(called) + names.max() + 1), called if individuals else names)
    called[called < 0] = spare[: np.count_nonzero(called < 0)]
    return called[tracks]


def _prior(tracklets: Tracklets, later: np.ndarray) -> np.ndarray:
    """The log-odds that the file's own names add to a link. Trackers go wrong in gaps, so they fade with its length."""
    names, stops, starts = tracklets.instances.names, tracklets.stops, tracklets.starts
    same = (names[stops.rows, None] == names[starts.rows][later]) & (names[stops.rows, None] >= 0)
    hidden = (starts.frames[later] - stops.frames[:, None] - 1).clip(0)
    return same * (NAME[1] + (NAME[0] - NAME[1]) / (1 + hidden))


def considered(instances: Instances) -> np.ndarray:
    return np.flatnonzero(instances.certain | (instances.confidence >= (0 if instances.points.shape[1] else FAINT)))


def candidates(tracklets: Tracklets, stage: int) -> tuple[np.ndarray, np.ndarray]:
    frames, seconds, most, reach, _, shortest = ROUNDS[stage]
    return successors(tracklets, float(max(frames, seconds * tracklets.instances.fps)), most, float(reach), shortest)


def joined(tracklets: Tracklets, stage: int, later: np.ndarray, cues: np.ndarray, weights: Weights) -> Tracklets:
    chosen = pg.solve(
        pg.bind(_declared("model", None, stage), weights, candidates=later, cues=cues, prior=_prior(tracklets, later))
    )["successor"]
    earlier = np.flatnonzero(chosen.tracklet >= 0)
    return tracklets.joined(earlier, chosen.tracklet[earlier], chosen.odds[earlier])


def _selected(tracklets: Tracklets, weights: Weights, individuals: int | None) -> tuple[Tracklets, np.ndarray]:
    """The tracks, and a mask of the instances in them."""
    stage = len(ROUNDS) - 1
    if individuals is None:
        later, cues = candidates(tracklets, stage)
        worth = tracklets.lengths * np.tanh(_odds(worth_cues(tracklets), "worth", weights) / 2)
    else:
        tracklets = _cut_where_crowded(tracklets, individuals)
        later, cues = successors(tracklets, np.inf, ROUNDS[stage].candidates + 2 * individuals, np.inf)
        worth = -LEAST_ODDS * np.bincount(tracklets.numbers, tracklets.instances.confidence**2)
    worth = worth + 1e6 * np.bincount(tracklets.numbers, tracklets.instances.certain)
    odds, prior = _odds(cues, f"round {stage}", weights), np.pad(_prior(tracklets, later), ((0, 0), (1, 0)))
    # The first state of each tracklet is itself.
    later, odds = np.column_stack([np.arange(len(later)), later]), np.column_stack([np.zeros(len(later)), odds])
    costs = worth[:, None] * (np.arange(later.shape[1]) == 0)
    floored = np.where(later < 0, -np.inf, np.maximum(odds, LEAST_ODDS + odds / 100))
    states = pg.States(tracklet=later, odds=floored, prior=prior, worth=costs)
    chosen = pg.solve(pg.bind(_declared("selection", individuals), candidates=states))["successor"]
    dropped = chosen.tracklet == np.arange(len(later))
    earlier = np.flatnonzero((chosen.tracklet >= 0) & ~dropped)
    return tracklets.joined(earlier, chosen.tracklet[earlier], chosen.odds[earlier]), ~dropped[tracklets.numbers]


def _cut_where_crowded(tracklets: Tracklets, individuals: int) -> Tracklets:
    """Where there are too many at once, cut them all whenever one begins or ends, so that any part can be dropped."""
    starts, stops = tracklets.starts.frames, np.sort(tracklets.stops.frames)
    changes = np.union1d(starts, stops + 1)
    crowded = np.searchsorted(starts, changes, "right") - np.searchsorted(stops, changes) > individuals
    cuts = changes[crowded | np.r_[False, crowded[:-1]]]
    pieces = np.searchsorted(cuts, tracklets.instances.frames, "right")
    return tracklets.cut(pieces != pieces[tracklets.successors])


def _odds(cues: np.ndarray, name: str, weights: Weights) -> np.ndarray:
    return forward(cues, *(weights[name, layer] for layer in LAYERS))


@cache
def _declared(function: str, *options: int | None) -> pg.Model:
    return getattr(pg.load_model("link").module, function)(*options)
