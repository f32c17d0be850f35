"""Tracking by selection, for individuals: each tracklet chooses the one that continues it, and no two the same.

Every instance starts as a tracklet. Rounds over longer and longer gaps join them, and each is an exact assignment.
A last choice drops what is nobody and, if it is known how many individuals there are, leaves just so many tracks.
"""

from typing import Any

import pgmtrack as pg
from pgmtrack_models.link.classifier import layers, scored
from pgmtrack_models.link.cues import CUES
from pgmtrack_models.link.rounds import ROUNDS
from pgmtrack_models.link.rounds import link_instances as link_instances


def model(skeleton: Any = None, stage: int = 0) -> pg.Model:
    """One round. An early one takes only what is far likelier than not, and leaves the rest to better tracklets."""
    candidates = scored(pg.Input("candidates"), pg.Input("cues"), pg.Input("prior"), *layers(f"round {stage}", CUES))
    successor = pg.Field("successor", None, candidates, optional=True)
    return pg.Model(successor.odds + successor.prior - ROUNDS[stage].margin, pg.all_different(successor, "tracklet"))


def selection(individuals: int | None = None) -> pg.Model:
    """A tracklet that follows itself is dropped, at the cost of its worth. One without a successor ends a track."""
    successor = pg.Field("successor", None, pg.Input("candidates"), optional=True)
    tracks = pg.Model(successor.odds + successor.prior - successor.worth, pg.all_different(successor, "tracklet"))
    return tracks if individuals is None else tracks + pg.require(pg.count(~successor.present) <= individuals)


def naming() -> pg.Model:
    """Each track takes a name that the file gives to many of its poses, and no two the same."""
    called = pg.Field("called", None, pg.Input("candidates"), optional=True)
    return pg.Model(called.share, pg.all_different(called, "name"))
