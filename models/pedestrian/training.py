"""The recipe of the shipped weights, which are those of `boosted`."""

from pathlib import Path

import pgmtrack as pg
from pgmtrack_models.pedestrian.model import as_own


def recipe(data: Path, without: str = "") -> pg.Weights:
    """`without` names sequences to leave out, so that they can be scored."""
    return as_own(pg.load_model("boosted").call("recipe", pg.Weights, (data,), {"without": without}))
