"""Any feature map at many scales. The first octave is resampled from the picture, and the others by halving it."""

from collections.abc import Callable, Sequence
from math import floor, log2, sqrt
from numbers import Real

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError, ModelError
from pgmtrack.graph.grid import Pyramid
from pgmtrack.jit.threads import in_chunks

Pictures = Sequence[Frame] | Frame | np.ndarray

SMALLEST_LEVEL = 5  # cells along the shorter side
CELLS_PER_PIXEL = 30  # a pixel's features take about as long as this many cells of a dense product


@feature
def feature_pyramid(
    video: Pictures,
    features: Callable[[np.ndarray], np.ndarray],
    cell: int,
    first: int = 0,
    interval: int = 10,
    zoom: float = 1.0,
    megapixels: float = 1.0,
    averaged: bool = True,
) -> Pyramid:
    """`features` of each scaled picture, from float32 planes (3, height, width) to a map (rows, columns, channels).

    The map's cells are `cell` pixels wide, and its first one is number `first` from the picture's corner. Level l is
    scaled by `zoom * 2 ** (-l / interval)`, with `zoom` lowered until level 0 has at most `megapixels`. The first
    octave is `averaged` over areas, or else interpolated, which is faster and a little sharper.
    """
    for name, value in ("interval", interval), ("zoom", zoom), ("megapixels", megapixels):
        if not (isinstance(value, Real) and float(value) > 0):
            raise ModelError(f"A pyramid's {name} is a number over 0, not {value!r}.")
    pictures = [picture.transpose(2, 0, 1).astype(np.float32, order="C") for picture in rgb_pictures(video)]
    height, width = pictures[0].shape[1:]
    zoom = min(zoom, sqrt(1e6 * megapixels / (height * width)))
    levels = max(0, 1 + floor(interval * log2(zoom * min(height, width) / (SMALLEST_LEVEL * cell))))
    scales = zoom * 2.0 ** (-np.arange(levels) / interval)
    maps: dict[int, np.ndarray] = {}

    def octaves(start: int, stop: int) -> None:
        for finest in range(start, stop):
            scaled = [_resized(planes, scales[finest], averaged) for planes in pictures]
            for level in range(finest, levels, interval):
                if level > finest:
                    scaled = [_halved(planes) for planes in scaled]
                frames = [features(planes) for planes in scaled]
                maps[level] = np.stack(frames) if len(frames) > 1 else frames[0][None]

    in_chunks(octaves, min(interval, levels), CELLS_PER_PIXEL * len(pictures) * height * width * (scales**2).sum())
    steps = np.repeat(cell / scales[:, None], 2, axis=1)
    return Pyramid(tuple(maps[level] for level in range(levels)), (first + 0.5) * steps - 0.5, steps)


@feature
def coarser(pyramid: Pyramid, levels: int) -> Pyramid:
    """The pyramid without its finest `levels`. Dropping one octave gives a root half the resolution of its parts."""
    return Pyramid(pyramid.maps[levels:], pyramid.origins[levels:], pyramid.steps[levels:])


@feature
def finest(pyramid: Pyramid, levels: int) -> Pyramid:
    """Only the pyramid's finest `levels`: those that `coarser` drops."""
    return Pyramid(pyramid.maps[:levels], pyramid.origins[:levels], pyramid.steps[:levels])


def rgb_pictures(video: Pictures) -> list[np.ndarray]:
    """Each picture as an array (height, width, 3), all of one size."""
    frames = [video] if isinstance(video, Frame | np.ndarray) else video
    pictures = [frame.rgb() if isinstance(frame, Frame) else np.asarray(frame) for frame in frames]
    shapes = {picture.shape for picture in pictures}
    if len(shapes) != 1 or pictures[0].shape[2:] != (3,) or not pictures[0].size:
        raise InputError(f"A pyramid needs RGB pictures of one size, shaped (height, width, 3), and got {shapes}.")
    return pictures


def _resized(planes: np.ndarray, scale: float, averaged: bool) -> np.ndarray:
    height, width = (int(size * scale + 0.5) for size in planes.shape[1:])
    out = np.empty((len(planes), height, width), np.float32)
    method = cv2.INTER_AREA if averaged and scale < 1 else cv2.INTER_LINEAR
    for plane, target in zip(planes, out, strict=True):
        cv2.resize(plane, (width, height), target, interpolation=method)
    return out


def _halved(planes: np.ndarray) -> np.ndarray:
    out = np.empty((len(planes), (planes.shape[1] + 1) // 2, (planes.shape[2] + 1) // 2), np.float32)
    for plane, target in zip(planes, out, strict=True):
        cv2.pyrDown(plane, target, borderType=cv2.BORDER_REPLICATE)
    return out
