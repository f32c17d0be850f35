"""Pictures in memory, as the frames of a video."""

from collections.abc import Iterable

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.errors import InputError


def as_frames(pictures: Iterable[Frame | np.ndarray]) -> list[Frame]:
    """Frames stay as they are, and RGB arrays are numbered by their place."""
    frames = [own if isinstance(own, Frame) else _checked(np.asarray(own), at) for at, own in enumerate(pictures)]
    if len({(frame.width, frame.height) for frame in frames}) != 1:
        raise InputError("A video needs at least one picture, and all its pictures must be of one size.")
    return frames


def _checked(array: np.ndarray, index: int) -> Frame:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise InputError(
            f"A video's pictures are RGB arrays (rows, columns, 3) of uint8, and picture {index} is {array.dtype} "
            f"of shape {array.shape}."
        )
    return Frame.of(array, index)
