"""The recipe of the shipped weights: INRIA Person at full to quarter size, and one bias set on street sequences.

The SVM puts both resolutions' background under -1, but the root alone lifts a person less far above that than the root
and parts do. Small people then rank under large false alarms, until their scores are shifted.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

import pgmtrack as pg
from pgmtrack.graph.kernels.boxes import suppress
from pgmtrack.tasks.detection.detector import BOX_OVERLAP, THRESHOLD
from pgmtrack.tasks.training.datasets import Street, inria_examples, streets
from pgmtrack.tasks.training.detectors import with_options
from pgmtrack_models.star.model import BIAS_UNIT
from pgmtrack_models.star.training import SETTINGS, ZOOM

LOW_BIAS, LEVELS = "bias of the low resolution", 8
SHIFTS = (-0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25)
SCALES, MIN_HEIGHT = (1.0, 0.5), 25  # a sequence is scored at both sizes together, on people of so many pixels


def recipe(data: Path, resolutions: str = "joint", shift: bool = True) -> pg.Weights:
    """Without `shift`, or with other `resolutions`, the biases stay as the SVM leaves them."""
    options = {"zoom": ZOOM, "resolutions": resolutions}
    weights = pg.fit_detector("multiresolution", inria_examples(data, 0.25, every=2), None, options, SETTINGS)
    weights = with_options(weights, zoom=1.0, levels=LEVELS)
    if not shift or resolutions != "joint":
        return weights
    return shifted(weights, best_shift(misses_by_shift(weights, street) for street in streets(data).values()))


def misses_by_shift(weights: pg.Weights, street: Street, zoom: float = 1) -> dict[float, pg.Misses]:
    """One search serves all shifts, since a shift moves no peak."""
    detector = replace(pg.load_detector("multiresolution", weights, zoom=zoom, plane="none"), overlap=1)
    peaks = {sized: sized.detections(detector) for sized in (replace(street, scale=scale) for scale in SCALES)}
    limit = pg.Boxes.of(peaks[street]).heights.min() * 2 ** ((LEVELS - 0.5) / LEVELS)  # between the two resolutions

    def kept(found: pg.Detections, shift: float) -> pg.Detections:
        found = replace(found, scores=found.scores + shift * (found.boxes[:, 3] - found.boxes[:, 1] < limit))
        found = found[np.argsort(-found.scores, kind="stable")]
        return found[suppress(found.boxes, BOX_OVERLAP)]

    def misses(sized: Street, shift: float) -> pg.Misses:
        return sized.misses({frame: kept(found, shift) for frame, found in peaks[sized].items()}, MIN_HEIGHT)

    return {shift: pg.Misses.pooled(misses(sized, shift) for sized in peaks) for shift in SHIFTS}


def best_shift(results: Iterable[dict[float, pg.Misses]]) -> float:
    return SHIFTS[np.sum([[own[shift].log_average for shift in SHIFTS] for own in results], axis=0).argmin()]


def shifted(weights: pg.Weights, shift: float) -> pg.Weights:
    """The usual threshold moves too, to stay above the low resolution's background."""
    about = {**weights.about, "detect": {"threshold": round(THRESHOLD + max(shift, 0), 2)}}
    return pg.Weights({**weights, LOW_BIAS: np.asarray(weights[LOW_BIAS] + shift / BIAS_UNIT, np.float32)}, about)
