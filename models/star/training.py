"""The recipe of the shipped weights: INRIA Person, at full to half size."""

from pathlib import Path

import pgmtrack as pg
from pgmtrack.tasks.training.datasets import inria_examples
from pgmtrack.tasks.training.detectors import with_options

SETTINGS = pg.Settings(cost=0.004)  # chosen on held-out crops and negatives
ZOOM = 2.3  # in training, so that a person in a halved crop is a little above the finest level


def recipe(data: Path) -> pg.Weights:
    weights = pg.fit_detector("star", inria_examples(data, 0.5), options={"zoom": ZOOM}, settings=SETTINGS)
    return with_options(weights, zoom=2.0, levels=8)
