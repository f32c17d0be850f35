"""Motion in a person's window, relative to the contrast there.

What stabilisation leaves of a moving camera's background is a fraction of a pixel times the gradient. Over the
gradient, a difference is roughly a distance moved, whatever the contrast. Less its mean in the window, it no longer
depends on how steady the camera is.
"""

import cv2
import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.features.channels.framing import window_around
from pgmtrack.features.motion.pooling import motion_windows
from pgmtrack.features.motion.stabilisation import differences

CELLS = (16, 8)  # rows and columns in a window
FAINTEST_CHANGE, FAINTEST_EDGE = 1.0, 4.0  # grey levels; under these, both are noise


@feature
def relative_motion(frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For `ft.weakly_stabilised` frames, the window around each of the boxes: (1, states, 16, 8, 2 x steps).

    A cell has the log of each D0 difference over the mean gradient, less the window's mean of that. The first half of
    the channels pool the differences with their signs, and the second half without.
    """
    changes, now = differences(frames[..., :1]), frames[0, ..., 0]
    edges = cv2.magnitude(cv2.Sobel(now, -1, 1, 0, ksize=1), cv2.Sobel(now, -1, 0, 1, ksize=1))
    planes = np.concatenate([changes, np.abs(changes), edges[..., None, None]], axis=2)
    cells = motion_windows(planes, window_around(boxes[0])[None], CELLS, normalise=False)
    logs = np.log((np.abs(cells[..., :-1]) + FAINTEST_CHANGE) / (cells[..., -1:] + FAINTEST_EDGE))
    return logs - logs.mean(axis=(2, 3), keepdims=True)
