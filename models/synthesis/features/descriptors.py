"""What pictures are compared by (Park 2014, section 5.5): their pixels in a colour space, or their gradients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.features.maps.hog import hog_cells
from pgmtrack.features.maps.hog_kernels import histograms

CELL = 3  # pixels
_OPPONENT = (np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])).astype(np.float32)


class Descriptor(NamedTuple):
    space: str  # that the pictures are rendered in
    describe: Callable[[np.ndarray], np.ndarray]  # from pictures (n, rows, columns, 3) to vectors (n, entries)


def _pixels(pictures: np.ndarray) -> np.ndarray:
    return pictures.reshape(len(pictures), -1)


def _hog(pictures: np.ndarray) -> np.ndarray:
    _check_size(pictures)
    planes = np.ascontiguousarray(255 * pictures.transpose(0, 3, 1, 2))
    return np.array([hog_cells(each, CELL, 0).ravel() for each in planes])


def _opponent_hog(pictures: np.ndarray) -> np.ndarray:
    """A histogram of gradients for each opponent colour, without HOG's normalisation of contrast."""
    _check_size(pictures)
    count, rows, columns, _ = pictures.shape
    planes = (_OPPONENT @ pictures.reshape(count, -1, 3).swapaxes(1, 2)).reshape(-1, 1, rows, columns)
    cells = [histograms(plane, CELL, rows // CELL, columns // CELL)[1:-1, 1:-1] for plane in planes]
    return np.array(cells).reshape(count, -1)


def _check_size(pictures: np.ndarray) -> None:
    if min(pictures.shape[1:3]) < 3 * CELL:
        raise InputError(f"Gradients need renderings of {3 * CELL} pixels a side or more. Raise the resolution.")


DESCRIPTORS = {
    "luv": Descriptor("luv", _pixels),
    "lab": Descriptor("lab", _pixels),
    "rgb": Descriptor("rgb", _pixels),
    "hog": Descriptor("rgb", _hog),
    "ohog": Descriptor("rgb", _opponent_hog),
}
