"""Maps between pictures that shift, turn and scale. Points are complex numbers x + iy."""

from dataclasses import dataclass

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.features.video.view import View


@dataclass(frozen=True)
class Similarity:
    """The map from z to `turn * z + shift`. `a @ b` is b and then a, and `~a` is the inverse."""

    turn: complex = 1
    shift: complex = 0

    @classmethod
    def into(cls, view: View) -> "Similarity":
        """From the video's pixels to a view's."""
        return cls(view.zoom, complex(*view.shift))

    def __call__(self, places: np.ndarray) -> np.ndarray:
        return self.turn * places + self.shift

    def __matmul__(self, first: "Similarity") -> "Similarity":
        return Similarity(self.turn * first.turn, self.turn * first.shift + self.shift)

    def __invert__(self) -> "Similarity":
        return Similarity(1 / self.turn, -self.shift / self.turn)

    @property
    def matrix(self) -> np.ndarray:
        """(2, 3): the same map, from (x, y, 1)."""
        turn, shift = self.turn, self.shift
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]], float)

    def warp(self, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The picture of `size` (width, height) whose pixel z shows `picture` at `self(z)`. Its edge repeats."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, self.matrix, size, None, flags, cv2.BORDER_REPLICATE)

    def cut(self, frame: Frame, size: tuple[int, int], zoom: float) -> np.ndarray:
        """Like `warp`, from a frame, by way of a view of that `zoom`, which shrinks without aliasing."""
        corners = zoom * self(np.add.outer((0, size[0]), (0, 1j * size[1])))
        left, top = int(corners.real.min()) - 3, int(corners.imag.min()) - 3
        view = View(zoom, left, top, int(corners.real.max()) + 4 - left, int(corners.imag.max()) + 4 - top)
        return (Similarity.into(view) @ self).warp(view.cut(frame), size)
