"""The recipe of the shipped weights: half of INRIA Person, and a few frames of three street sequences."""

from dataclasses import replace
from pathlib import Path

import pgmtrack as pg
from pgmtrack.tasks.training.datasets import inria_examples, streets
from pgmtrack.tasks.training.labels import box_examples

EVERY = 25  # frames
SMALLEST = 0.55  # of an INRIA person's size, which is then just over the template's
SETTINGS = pg.Settings(cost=0.004)  # as for `star`


def recipe(data: Path) -> pg.Weights:
    shots = [shot for street in streets(data).values() for shot in replace(street, every=EVERY).shots(history=8)]
    return pg.fit_detector("rigid", inria_examples(data, SMALLEST)[::2] + box_examples(shots), settings=SETTINGS)
