"""Examples for a detector, from labelled pictures: each instance is cut out with some of its surroundings."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from pgmtrack.io.atomic import PathLike
from pgmtrack.io.frame import Frame
from pgmtrack.io.images import images_in, read_image
from pgmtrack.learning.examples import Example

SURROUNDINGS = 0.35  # of an instance's longer side, on every side of it


def cut_out(picture: np.ndarray, truth: Mapping[str, np.ndarray]) -> Example:
    """The example for one instance of an RGB picture, whose `truth` has points or boxes."""
    points = np.concatenate([np.reshape(value, (-1, 2)) for value in truth.values()])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room, size = SURROUNDINGS * (high - low).max(), np.array(picture.shape[1::-1])
    corner = np.floor(low - room).clip(0, size - 1).astype(int)
    end = np.ceil(high + room + 1).clip(corner + 1, size).astype(int)
    frame = Frame.of(picture[corner[1] : end[1], corner[0] : end[0]].copy())
    return Example({"video": [frame]}, {name: value - np.resize(corner, len(value)) for name, value in truth.items()})


def negative_examples(folder: PathLike) -> list[Example]:
    """One for each picture of a folder. They are checked now, and read again when needed, to spare memory."""
    frames = [(path, read_image(path)) for path in images_in(folder)]
    return [Example({"video": [Frame(0, f.width, f.height, partial(_pixels, path))]}) for path, f in frames]


def _pixels(path: Path) -> np.ndarray:
    return read_image(path).rgb()
