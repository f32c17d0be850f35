"""The recipe of the shipped weights: Image Parse's training pictures, against INRIA Person's negatives."""

from pathlib import Path

import pgmtrack as pg
from pgmtrack.tasks.training.detectors import with_options

ZOOM = 0.8  # in detection; chosen on held-out training pictures


def recipe(data: Path) -> pg.Weights:
    return with_options(pg.train_detector("parts", [data / "parse/train.json"], data / "negatives"), zoom=ZOOM)
