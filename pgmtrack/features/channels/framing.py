"""How an upright person sits in a window of channel features: 50 pixels tall in 64 x 32, as in the thesis."""

import numpy as np

WINDOW = (32, 16)  # rows and columns of cells
HEIGHT, WIDTH = 25, 0.41 * 25  # of the person, in cells


def window_around(boxes: np.ndarray) -> np.ndarray:
    """The window of each of the boxes (n, 4), by its centre and its height."""
    return _shaped(boxes, WINDOW[1] / HEIGHT, WINDOW[0] / HEIGHT)


def person_in(windows: np.ndarray) -> np.ndarray:
    """The box of usual shape in each of the windows (n, 4)."""
    return _shaped(windows, WIDTH / WINDOW[0], HEIGHT / WINDOW[0])


def usual_shape(boxes: np.ndarray) -> np.ndarray:
    """Boxes (n, 4) whose overlaps don't depend on how far the legs are apart."""
    return _shaped(boxes, WIDTH / HEIGHT, 1)


def _shaped(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    centres, half = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 3:] - boxes[:, 1:2]) * (width / 2, height / 2)
    return np.hstack([centres - half, centres + half])
