"""Weights that were fitted for the `refine` of pgmtrack 0.1, whose selection had other terms."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_files import Weights
from pgmtrack_models.refine.features.network import shipped

# Where each started. Two entries were for noisy and for precise files.
STARTS: dict[str, Any] = {
    "confidence": [5.7, 2.7],
    "support": 1.1,
    "misfit": [2, 2.9],
    "jump": [1.8, 1.6],
    "switch": 0.68,
}
SOURCES, PLACES = [0, 1.4, 0.24, 1, 1.5, -0.3], [0, 2, 5, 3, 1]  # and where each of today's sources stood
GONE = ("refuted", "unseen", "steady", "long", "short", "half swap", "limb swap")


def migrate_weights(weights: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """What a fit added to a term's starting weight is added to that term's weight of today."""
    changes = {key: np.mean(np.subtract(weights[key], start)) for key, start in STARTS.items() if key in weights}
    if "source" in weights:
        changes["source"] = np.subtract(weights["source"], SOURCES)[PLACES]
    if gone := [key for key in GONE if key in weights]:
        warnings.warn(f"These weights are of pgmtrack 0.1. The model no longer reads: {', '.join(gone)}.", stacklevel=1)
    if not changes and not gone:
        return weights
    return Weights({**shipped(), **{("select", key): shipped()["select", key] + own for key, own in changes.items()}})
