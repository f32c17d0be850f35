"""Tracking by selection, for individuals: each tracklet chooses the one that continues it, and no two the same.

Every instance starts as a tracklet. Rounds over longer and longer gaps join them, and each is an exact assignment.
If it is known how many individuals there are, a last choice leaves just so many tracks.
"""

from typing import Any

import pgmtrack as pg
from pgmtrack_models.link.network import layers, successors
from pgmtrack_models.link.rounds import NETWORKS, ROUNDS
from pgmtrack_models.link.rounds import link_instances as link_instances


def model(skeleton: Any = None, stage: int = 0) -> pg.Model:
    """One round. An early one takes only what is far likelier than not, and leaves the rest to better tracklets."""
    _, network, margin = ROUNDS[stage]
    scoring = pg.fitted((network, "likeness")), *layers(network, NETWORKS[network])
    successor = pg.Field(
        "successor", None, successors(pg.Input("candidates"), pg.Input("prior"), *scoring), optional=True
    )
    return pg.Model(successor.odds - margin, successor.prior, pg.all_different(successor, "tracklet"))


def selection(individuals: int) -> pg.Model:
    """A tracklet that follows itself is dropped, at the cost of its worth. One without a successor ends a track."""
    successor = pg.Field("successor", None, pg.Input("candidates"), optional=True)
    return pg.Model(
        successor.score + successor.prior - successor.worth,
        pg.all_different(successor, "tracklet"),
        pg.require(pg.count(~successor.present) <= individuals),
    )


def naming() -> pg.Model:
    """Each track takes a name that the file gives to many of its poses, and no two the same."""
    called = pg.Field("called", None, pg.Input("candidates"), optional=True)
    return pg.Model(called.share, pg.all_different(called, "name"))
