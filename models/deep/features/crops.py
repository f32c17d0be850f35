"""The part of a frame that a network is shown: around a subject, at a scale set by its size, and turned with it."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.features.networks.backbones import Backbone
from pgmtrack.features.video.similarity import Similarity
from pgmtrack.features.video.subject import as_complex, as_points

BODY_PIXELS = 126  # a body size in a crop: nine of DINOv2's cells
MARGIN = 0.35  # body sizes around the joints
WHOLE_PIXELS = 280 * 210  # of a crop that shows the whole picture
LONGEST = 448  # pixels along a crop's side, which bounds a network's time


@dataclass(frozen=True)
class Crop:
    """Points are complex numbers x + iy. The crop's pixel p shows the video's pixel `corner + step * p`."""

    corner: complex
    step: complex
    width: int
    height: int

    @classmethod
    def centred(cls, centre: complex, step: complex, width: float, height: float, cell: int) -> "Crop":
        """At least this wide and high, in whole cells."""
        width, height = (cell * max(ceil(side / cell), 2) for side in (width, height))
        return cls(centre - step * complex(width - 1, height - 1) / 2, step, width, height)

    @classmethod
    def around(cls, xy: np.ndarray, size: float, cell: int, turn: complex = 1) -> "Crop":
        """Of points (..., 2) on a subject of this body size, which has turned by a unit complex number."""
        step = complex(turn * size / BODY_PIXELS)
        points = as_points(as_complex(xy).ravel() / step)
        low, high = points.min(axis=0), points.max(axis=0)
        width, height = (high - low + 2 * MARGIN * BODY_PIXELS).clip(max=LONGEST).tolist()
        return cls.centred(step * complex(*(low + high)) / 2, step, width, height, cell)

    @classmethod
    def whole(cls, frame: Frame, cell: int, zoom: float = 1.0) -> "Crop":
        step = max(sqrt(frame.width * frame.height / WHOLE_PIXELS), max(frame.width, frame.height) / LONGEST) / zoom
        centre = complex(frame.width - 1, frame.height - 1) / 2
        return cls.centred(centre, step, round(frame.width / step), round(frame.height / step), cell)

    @property
    def size(self) -> float:
        """In the video's pixels: the body size that it suits."""
        return abs(self.step) * BODY_PIXELS

    def inside(self, xy: np.ndarray) -> np.ndarray:
        """Points (..., 2) of the video, in the crop's pixels."""
        return as_points((as_complex(xy) - self.corner) / self.step)

    def margin(self, xy: np.ndarray) -> float:
        """In the crop's pixels: how near to its edge any of the points comes."""
        points = self.inside(xy)
        return float(np.minimum(points, (self.width, self.height) - points).min())

    def transform(self, backbone: Backbone, parts: int = 1) -> np.ndarray:
        """(2, 3): from (column, row, 1) of the backbone's map, with each cell cut in parts x parts, to the video."""
        step = backbone.cell / parts
        first = backbone.origin - step * (parts - 1) / 2
        return Similarity(self.step * step, self.corner + self.step * complex(first, first)).matrix

    def rgb(self, frame: Frame) -> np.ndarray:
        """Beyond the picture, its edge repeats."""
        zoom = min(1 / abs(self.step), 1.0)
        return Similarity(self.step, self.corner).cut(frame, (self.width, self.height), zoom)
