"""How far off each finished point is: a distribution, which gives both its likelihood and its error bar."""

from collections.abc import Mapping

import numpy as np

import pgmtrack as pg
from pgmtrack_models.refine.features.cues import RIGHT, Cues, Evidence
from pgmtrack_models.refine.features.network import judge
from pgmtrack_models.refine.smoothing import Track

RADII = RIGHT * 2.0 ** np.arange(-5, 5)  # body sizes; a miss is within one of these, and beyond the one before
COVERED = 0.68  # the share of the truths that lie within their error bars

miss = pg.Field("miss", pg.Input("scores").shape[:2], len(RADII))
MODEL = pg.Model(pg.Input("scores")[..., miss])


def measure(track: Track, evidence: Evidence) -> Cues:
    given = evidence.predictions
    places = [(track.points, track.sureness, 1), (given.guesses[..., 0], given.confidence[..., 0], track.own)]
    return evidence.cues(places, track.points, track.sureness, track.cues(), always=2)


def calibrated(track: Track, evidence: Evidence, network: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """(frames, joints) twice: the probability that a point is right, and its error bar in pixels."""
    chances = pg.marginals(pg.bind(MODEL, scores=judge(network, measure(track, evidence))[1]))[miss]
    within = chances.cumsum(axis=-1)
    doublings = ((COVERED - within + chances) / (chances + 1e-12)).clip(0, 1).sum(axis=-1)
    return within[..., RADII == RIGHT][..., 0], RADII[0] * 2 ** (doublings - 1) * evidence.predictions.norms.size
