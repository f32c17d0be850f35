"""One picture of a video, and the things computed from it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from pgmtrack.errors import InputError

Value = TypeVar("Value")

USUAL_RATE = 30.0  # frames a second, where none is stated


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture. Pixel centres are whole numbers, and (0, 0) is the top left one.

    Parameters
    ----------
    index
        Its place among the pictures shown, from 0.
    width, height
        In pixels.
    rgb
        A function that gives the picture as (height, width, 3) of uint8, converted anew on each call.
    """

    index: int
    width: int
    height: int
    rgb: Callable[[], np.ndarray] = field(repr=False)
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, picture: np.ndarray, index: int = 0) -> "Frame":
        """The frame that shows an RGB array."""
        return cls(index, picture.shape[1], picture.shape[0], lambda: picture)

    def derived(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, once per key. The result lives as long as the frame, so it must not refer to other frames."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]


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
