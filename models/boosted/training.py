"""The recipe of the shipped weights: INRIA Person and three street sequences."""

from pathlib import Path

import pgmtrack as pg
from pgmtrack.tasks.training.datasets import inria_people, streets
from pgmtrack.tasks.training.labels import negative_shots
from pgmtrack_models.boosted.model import fit


def recipe(data: Path, without: str = "") -> pg.Weights:
    """`without` names sequences to leave out, so that they can be scored."""
    used = streets(data, without)
    shots = [shot for street in used.values() for shot in street.shots(history=8)]
    fitted = fit(inria_people(data) + negative_shots(data / "negatives") + shots)
    return pg.Weights(fitted.arrays, {**fitted.about, "model": "boosted", "trained": ["INRIA Person", *used]})
