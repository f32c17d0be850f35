"""Pyramids of histograms of oriented gradients (Felzenszwalb et al. 2010). Time and memory are linear in pixels."""

from functools import partial
from typing import Any

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, term
from pgmtrack.errors import ModelError
from pgmtrack.features.maps.hog_kernels import CHANNELS, histograms, normalise
from pgmtrack.features.maps.pyramids import Pictures, feature_pyramid
from pgmtrack.graph.grid import Pyramid

# Where each channel goes when the picture is flipped left to right: directions reflect, and the energies change sides.
_MIRRORED = np.array([*((9 - np.arange(18)) % 18), *(18 + -np.arange(9) % 9), 29, 30, 27, 28, 31])
_OUTSIDE = np.eye(CHANNELS, dtype=np.float32)[-1]


def hog_cells(planes: np.ndarray, cell: int, padding: int) -> np.ndarray:
    """The features (rows, columns, 32) of float32 planes (colours, height, width), less the outer ring of cells."""
    rows, columns = (int(size / cell + 0.5) for size in planes.shape[1:])
    out = np.empty((rows - 2 + 2 * padding, columns - 2 + 2 * padding, CHANNELS), np.float32)
    if padding:
        out[:padding] = out[-padding:] = out[:, :padding] = out[:, -padding:] = _OUTSIDE
    normalise(histograms(planes, cell, rows, columns), out, padding)
    return out


@feature
def hog_pyramid(
    video: Pictures, cell: int = 4, interval: int = 10, padding: int = 4, zoom: float = 1.0, megapixels: float = 1.0
) -> Pyramid:
    """Maps of 32 channels: 18 signed directions, 9 unsigned ones, 4 energies, and a flag for cells in the `padding`.

    Cells are `cell` pixels wide, and there are `interval` levels to an octave. The finest level is the picture enlarged
    `zoom` times, but to no more than `megapixels`, which bounds time and memory on large pictures.
    """
    if cell < 2 or padding < 0:
        raise ModelError(f"HOG needs cells of 2 pixels or more and a padding of 0 or more, not {cell} and {padding}.")
    cells = partial(hog_cells, cell=cell, padding=padding)
    return feature_pyramid(video, cells, cell, 1 - padding, interval, zoom, megapixels)


def mirrored_hog(template: Any) -> Any:
    """A template (rows, columns, 32), weight or array, that answers to the mirror image of what this one does."""
    return term(mirrored)(template) if isinstance(template, Expr) else mirrored(template)


def mirrored(template: Any) -> Any:
    return template[:, ::-1][:, :, _MIRRORED]
