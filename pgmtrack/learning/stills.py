"""Examples for a detector, from labelled pictures: each instance is cut out with some of its surroundings."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.atomic import PathLike
from pgmtrack.io.boxes import read_boxes
from pgmtrack.io.frame import Frame
from pgmtrack.io.images import images_in, read_image
from pgmtrack.io.keypoints import Keypoints
from pgmtrack.io.pairing import is_video, owner
from pgmtrack.io.video import open_video
from pgmtrack.learning.examples import Example

SURROUNDINGS = 0.35  # of an instance's longer side, on every side of it


def cut_out(picture: np.ndarray, truth: Mapping[str, np.ndarray]) -> Example:
    """The example for one instance of an RGB picture, whose `truth` has points or boxes."""
    points = np.concatenate([np.reshape(value, (-1, 2)) for value in truth.values()])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room, size = SURROUNDINGS * (high - low).max(), np.array(picture.shape[1::-1])
    if (high < 0).any() or (low > size).any():
        raise InputError(f"A label at {low.round().tolist()} lies outside its picture of {size[0]} x {size[1]} pixels.")
    corner = np.floor(low - room).clip(0, size - 1).astype(int)
    end = np.ceil(high + room + 1).clip(corner + 1, size).astype(int)
    frame = Frame.of(picture[corner[1] : end[1], corner[0] : end[0]].copy())
    return Example({"video": [frame]}, {name: value - np.resize(corner, len(value)) for name, value in truth.items()})


def box_examples(labels: Path) -> list[Example]:
    """One for each box of a COCO file."""
    pictures = ((_pixels(_picture_path(labels, name)), boxes) for name, boxes in read_boxes(labels).items())
    return [cut_out(picture, {"box": box}) for picture, boxes in pictures for box in boxes]


def pose_examples(labels: Path, keypoints: Keypoints) -> list[Example]:
    """One for each pose that has two joints or more, in the pictures that the file names or the video beside it."""
    usable = keypoints.seen.sum(axis=-1) >= 2
    rows = np.flatnonzero(usable.any(axis=1))
    return [
        cut_out(picture, dict(zip(keypoints.joints, pose, strict=True)))
        for row, picture in zip(rows, _pictures(labels, keypoints, rows), strict=True)
        for pose in keypoints.xy[row, usable[row]]
    ]


def negative_examples(folder: PathLike) -> list[Example]:
    """One for each picture of a folder. They are checked now, and read again when needed, to spare memory."""
    frames = ((path, read_image(path)) for path in images_in(folder))
    return [Example({"video": [Frame(0, f.width, f.height, partial(_pixels, path))]}) for path, f in frames]


def _pixels(path: Path) -> np.ndarray:
    return read_image(path).rgb()


def _pictures(labels: Path, keypoints: Keypoints, rows: np.ndarray) -> Iterator[np.ndarray]:
    if keypoints.images:
        return (_pixels(_picture_path(labels, keypoints.images[row])) for row in rows)
    path = owner(labels, [path for path in labels.parent.iterdir() if is_video(path)])
    if path is None:
        raise InputError(f"{labels} names no pictures, and no video beside it has a name that begins its own.")
    video, wanted = open_video(path), set(keypoints.frames[rows].tolist())
    if max(wanted, default=0) >= len(video):
        raise InputError(f"{labels} has labels for frame {max(wanted)}, but {path} has only {len(video)} frames.")
    return (frame.rgb() for frame in video.frames(0, max(wanted, default=-1) + 1) if frame.index in wanted)


def _picture_path(labels: Path, name: str) -> Path:
    """COCO names a picture from the file's folder or from "images" there; DeepLabCut keeps it beside the file."""
    given = Path(PureWindowsPath(name).as_posix())
    for path in (labels.parent / given, labels.parent / "images" / given, labels.parent / given.name):
        if path.is_file():
            return path
    raise InputError(f'{labels} names the picture "{name}", which is neither beside it nor in "images" there.')
