"""The bias of the multiresolution model's low resolution, set on sequences of mixed sizes.

The SVM puts both resolutions' background under -1, but the root alone lifts a person less far above that than the root
and parts do. Small people then rank under large false alarms, until their scores are shifted.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import pgmtrack as pg
from benchmarks.detection.sequences import mixed_detections, score_mixed
from pgmtrack.graph.kernels.boxes import suppress
from pgmtrack.tasks.detection.detector import BOX_OVERLAP, THRESHOLD

KEY = "bias of the low resolution"
SHIFTS = (-0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25)

Results = dict[float, pg.Misses]  # by shift


def by_shift(weights: pg.Weights, name: str, zoom: float) -> Results:
    """One search serves all shifts, since a shift moves no peak."""
    detector = pg.load_detector("multiresolution", weights, zoom=zoom, plane="none")
    peaks, levels = mixed_detections(replace(detector, overlap=1), name), weights.about["options"]["levels"]
    limit = pg.Boxes.of(peaks[1.0]).heights.min() * 2 ** ((levels - 0.5) / levels)  # between the two resolutions

    def kept(found: pg.Detections, shift: float) -> pg.Detections:
        found = replace(found, scores=found.scores + shift * (found.boxes[:, 3] - found.boxes[:, 1] < limit))
        found = found[np.argsort(-found.scores, kind="stable")]
        return found[suppress(found.boxes, BOX_OVERLAP)]

    return {
        shift: score_mixed(name, {scale: {f: kept(own[f], shift) for f in own} for scale, own in peaks.items()})
        for shift in SHIFTS
    }


def best_shift(results: Sequence[Results]) -> float:
    return min(SHIFTS, key=lambda shift: sum(own[shift].log_average for own in results))


def shifted(weights: pg.Weights, shift: float) -> pg.Weights:
    """The usual threshold moves too, to stay above the low resolution's background."""
    about = {**weights.about, "detect": {"threshold": round(THRESHOLD + max(shift, 0), 2)}}
    bias = weights[KEY] + shift / pg.load_model("star").module.BIAS_UNIT
    return pg.Weights({**weights.arrays, KEY: np.asarray(bias, np.float32)}, about)
