"""People in street scenes: boosted channels and motion (Park 2014, chapter 3), on the camera's ground plane (2.4).

In a video, each box is then judged by its track, in `judging.py`.
"""

from collections.abc import Sequence
from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.pedestrian.judging import link_boxes as link_boxes

boosted = pg.load_model("boosted").module

GROUND = 1.5  # the most that standing off the plane costs; 1 and 2 did as well as each other on the MOT sequences


def model(skeleton: Any = None, zoom: float = 1, motion: bool = True, plane: bool = True) -> pg.Model:
    """It finds people from 50 / `zoom` pixels tall. A still is scored without motion and without a plane."""
    person, score, _ = boosted.candidates(zoom, motion)
    if plane:
        score -= pg.fitted("ground", initial=GROUND) * ft.off_ground(pg.Input("ground"), person.box)
    return pg.Model(score, outputs={"box": ft.voted(person.box, score, boosted.TEMPERATURE)})


def fit(shots: Sequence[pg.Shot], motion: bool = True) -> pg.Weights:
    """The trees are those of `boosted`. No plane is stored, since each camera has its own."""
    return as_own(boosted.fit(shots, motion))


def shipped_weights() -> pg.Weights:
    return as_own(pg.read_weights(pg.load_model("boosted").path.with_suffix(".npz")))


def as_own(trees: pg.Weights) -> pg.Weights:
    """The weights of `boosted` as this model's."""
    return pg.Weights(trees.arrays, {**trees.about, "model": "pedestrian", "detect": boosted.DETECT | {"link": True}})
