"""The part of a frame around a subject, at a scale set by the subject's size.

All picture features work on such views, so their cost does not depend on the video's resolution. A view and its optical
flow (DIS: Kroeger et al., ECCV 2016) are computed once, and are kept on their frame.
"""

from dataclasses import dataclass
from math import sqrt

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.jit.threads import ahead

SNAP = 16  # a view's edges are multiples of this, so that consecutive frames often share them
SMALLEST = 48  # DIS needs room for its pyramid


@dataclass(frozen=True)
class View:
    """A rectangle of the picture that a frame gives when enlarged by `zoom`."""

    zoom: float
    left: int
    top: int
    width: int
    height: int

    @property
    def shift(self) -> tuple[float, float]:
        """The video's pixel p lies at `zoom * p + shift` in the view."""
        centre = (self.zoom - 1) / 2
        return centre - self.left, centre - self.top

    def rgb(self, frame: Frame) -> np.ndarray:
        return frame.derived(("rgb", self), lambda: self.cut(frame))

    def flow(self, before: Frame, frame: Frame) -> np.ndarray:
        """(height, width, 2): how far each pixel of `frame` has moved since `before`, in the video's pixels."""
        begun = frame.derived(("flow begun", self, before.index), lambda: None)
        if begun and not begun.cancel():  # one that still waits for a thread is sooner done here
            return begun.result()
        return frame.derived(("flow", self, before.index), lambda: self._flow(before, frame))

    def begin_flow(self, before: Frame, frame: Frame) -> None:
        """Compute the flow on another thread, while the caller solves the frame before."""
        frame.derived(("flow begun", self, before.index), lambda: ahead(lambda: self._flow(before, frame)))

    def _flow(self, before: Frame, frame: Frame) -> np.ndarray:
        now, then = (cv2.cvtColor(self.rgb(each), cv2.COLOR_RGB2GRAY) for each in (frame, before))
        return _flow_estimator().calc(now, then, None) * np.float32(-1 / self.zoom)  # type: ignore[call-overload]

    def cut(self, frame: Frame) -> np.ndarray:
        """Average whole blocks of pixels, which is quick and does not alias, and interpolate the rest of the way."""
        block = max(1, min(int(1.25 / self.zoom), frame.width, frame.height))
        blocks = np.array([frame.width, frame.height]) // block
        corner, scale = np.array([self.left, self.top]), self.zoom * block
        low = np.clip(corner // scale - 1, 0, blocks - 1).astype(int)
        high = np.clip(np.add(corner, (self.width, self.height)) // scale + 2, low + 1, blocks).astype(int)
        source = frame.rgb()[low[1] * block : high[1] * block, low[0] * block : high[0] * block]
        if block > 1:
            source = cv2.resize(source, tuple(high - low), interpolation=cv2.INTER_AREA)
        x, y = scale * (low + 0.5) - 0.5 - corner
        transform = np.array([[scale, 0, x], [0, scale, y]])
        return cv2.warpAffine(source, transform, (self.width, self.height), borderMode=cv2.BORDER_REPLICATE)


def views_around(xy: np.ndarray, margin: float, zoom: float, frame: Frame) -> list[View]:
    """Views of equal size, one for each frame's points (frames, points, 2), with a `margin` in zoomed pixels."""
    whole = np.ceil(zoom * np.array([frame.width, frame.height])).astype(int)
    low = np.clip((zoom * xy.min(axis=1) - margin) // SNAP * SNAP, 0, whole)
    high = np.clip(-((zoom * xy.max(axis=1) + margin) // -SNAP) * SNAP, 0, whole)
    size = np.maximum((high - low).max(axis=0), SMALLEST).astype(int)
    corners = np.maximum(np.minimum(low, whole - size), 0).astype(int)
    return [View(zoom, *corner, *size.tolist()) for corner in corners.tolist()]


def whole_view(frame: Frame, pixels: float) -> View:
    """The whole picture, made smaller if it has more than so many pixels."""
    zoom = min(1.0, sqrt(pixels / (frame.width * frame.height)))
    return View(zoom, 0, 0, *(max(round(zoom * side), SMALLEST) for side in (frame.width, frame.height)))


def _flow_estimator() -> cv2.DISOpticalFlow:
    """Full resolution and little smoothing, for thin limbs. Chosen on the J-HMDB training clips."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    estimator.setFinestScale(0)
    estimator.setPatchStride(4)
    estimator.setGradientDescentIterations(12)
    estimator.setVariationalRefinementIterations(2)
    estimator.setVariationalRefinementAlpha(5)
    return estimator
