"""Each candidate's window cut from the picture at 128 x 64 pixels, and the features of that."""

from collections.abc import Sequence

import cv2
import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.features.channels.cells import CELL, as_bytes, channel_cells, luv
from pgmtrack.features.channels.channel_kernels import CHANNELS
from pgmtrack.features.channels.framing import WINDOW, window_around
from pgmtrack.features.maps.hog import hog_cells
from pgmtrack.features.maps.pyramids import Pictures, rgb_pictures

CLOSE_CELL = 4  # pixels in a cell of a close-up; HOG's cells are twice that
MARGIN = 8  # pixels around a window, for pooling and normalisation to see
MOST_SAMPLES = 3  # across a pixel of a shrunken window, against aliasing
BATCH = 16  # windows whose features are computed as one tall picture, which still fits in the cache
HOG_SHAPE = (WINDOW[0] // 2, WINDOW[1] // 2, 32)


def crop(picture: np.ndarray, window: np.ndarray, cell: int) -> np.ndarray:
    """A window (left, top, right, bottom) and its margin, at `cell` pixels a cell. The picture's edge is repeated."""
    size, step = cell * np.array(WINDOW[::-1]) + 2 * MARGIN, (window[3] - window[1]) / (cell * WINDOW[0])
    samples = int(np.clip(np.ceil(step - 0.2), 1, MOST_SAMPLES))
    matrix = np.column_stack([np.eye(2) * step / samples, window[:2] + step * (0.5 / samples - MARGIN)])
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(picture, matrix, (samples * size).tolist(), flags=how, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(fine, size.tolist(), interpolation=cv2.INTER_AREA)


def crop_channels(crops: Sequence[np.ndarray] | np.ndarray, cell: int) -> np.ndarray:
    """The channels (n, 32, 16, 10) of what `crop` gave."""
    out, rim = np.empty((len(crops), *WINDOW, CHANNELS), np.float32), MARGIN // cell
    for first in range(0, len(crops), BATCH):
        cells = channel_cells(_planes(luv(np.concatenate(crops[first : first + BATCH]))))
        if cell > CELL:
            cells = cv2.resize(cv2.blur(cells, (3, 3)), None, fx=CELL / cell, fy=CELL / cell)
        out[first : first + BATCH] = cells.reshape(-1, WINDOW[0] + 2 * rim, *cells.shape[1:])[:, rim:-rim, rim:-rim]
    return out


@feature
def close_ups(video: Pictures, boxes: np.ndarray) -> np.ndarray:
    """RGB pictures (1, states, 144, 80, 3) in which each of the boxes (1, states, 4) is centred and 100 pixels tall."""
    picture = as_bytes(rgb_pictures(video)[0])
    crops = [crop(picture, window, CLOSE_CELL) for window in window_around(boxes[0])]
    return np.array(crops, np.uint8).reshape(1, len(crops), *(CLOSE_CELL * np.array(WINDOW) + 2 * MARGIN), 3)


@feature
def close_channels(pictures: np.ndarray) -> np.ndarray:
    """The ten channels of `ft.close_ups`, in cells of 4 pixels: (1, states, 32, 16, 10)."""
    return crop_channels(pictures[0], CLOSE_CELL)[None]


@feature
def close_hog(pictures: np.ndarray) -> np.ndarray:
    """The HOG of `ft.close_ups`, in cells of 8 pixels: (1, states, 16, 8, 32)."""
    maps = [hog_cells(_planes(picture), 2 * CLOSE_CELL, 0) for picture in pictures[0]]
    return np.array(maps, np.float32).reshape(1, len(maps), *HOG_SHAPE)


def _planes(picture: np.ndarray) -> np.ndarray:
    return picture.transpose(2, 0, 1).astype(np.float32, order="C")
