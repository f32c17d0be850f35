"""Pyramids of the ten channel features (Dollar et al. 2009). Time and memory are linear in pixels."""

from functools import partial

import cv2
import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import ModelError
from pgmtrack.features.channels.channel_kernels import gradients, sum_cells
from pgmtrack.features.maps.pyramids import Pictures, feature_pyramid, rgb_pictures
from pgmtrack.graph.grid import Pyramid

CELL = 2  # pixels
MEGAPIXELS = 2.1  # of the finest level, at most: Full HD
SURROUNDINGS = 11  # pixels across the square whose mean gradient a gradient is divided by
NOISE = 4.0  # is added to that mean, so that the grain of a flat wall stays faint
_SMOOTH = np.array([1, 2, 1], np.float32) / (4 * CELL)  # applied both ways, it also turns sums into means


def as_bytes(picture: np.ndarray) -> np.ndarray:
    return picture if picture.dtype == np.uint8 else picture.clip(0, 255).astype(np.uint8)


def luv(picture: np.ndarray) -> np.ndarray:
    """An RGB picture in CIE LUV, with every channel scaled from 0 to 255."""
    return cv2.cvtColor(as_bytes(picture), cv2.COLOR_RGB2Luv)


def channel_cells(planes: np.ndarray, padding: int = 0) -> np.ndarray:
    """The map (rows, columns, 10) of float32 LUV planes (3, height, width). The padding repeats its edge."""
    length, angle = gradients(planes[0])
    usual: np.ndarray = cv2.blur(length, (SURROUNDINGS, SURROUNDINGS))
    usual += NOISE
    length /= usual
    cells = cv2.sepFilter2D(sum_cells(planes, length, angle), -1, _SMOOTH, _SMOOTH, borderType=cv2.BORDER_REPLICATE)
    return cv2.copyMakeBorder(cells, padding, padding, padding, padding, cv2.BORDER_REPLICATE)


@feature
def channel_pyramid(video: Pictures, interval: int = 8, padding: int = 6, zoom: float = 1.0) -> Pyramid:
    """Maps of 10 channels: L, U and V, the gradient's length relative to its surroundings, and that by 6 orientations.

    Cells are 2 pixels apart, and each pools 4 x 4. There are `interval` levels to an octave. The finest is the picture
    enlarged `zoom` times, but to no more than 2.1 megapixels, which bounds time and memory on large pictures.
    """
    if padding < 0:
        raise ModelError(f"A pyramid's padding is 0 cells or more, not {padding}.")
    pictures = [luv(picture) for picture in rgb_pictures(video)]
    cells = partial(channel_cells, padding=padding)
    return feature_pyramid(pictures, cells, CELL, -padding, interval, zoom, MEGAPIXELS, averaged=False)
