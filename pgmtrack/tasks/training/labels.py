"""What a detector is trained on: shots from files of labels, and each instance cut out with its surroundings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import Frame
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.shot import Shot
from pgmtrack.errors import InputError
from pgmtrack.features.ground.plane import fit_ground
from pgmtrack.io.boxes.coco import read_boxes
from pgmtrack.io.boxes.mot import is_mot, read_mot
from pgmtrack.io.pairing import is_video, video_of
from pgmtrack.io.video.images import images_in, read_image
from pgmtrack.io.video.shots import labelled_shots, shots_at
from pgmtrack.io.video.streams import Video, open_video
from pgmtrack.learning.examples import Example

SURROUNDINGS = 0.35  # of an instance's longer side, on every side of it
MOST_FRAMES = 100  # of one video with boxes; its neighbouring frames teach much the same


def cut_out(shot: Shot, truths: Iterable[Mapping[str, np.ndarray]]) -> Iterator[Example]:
    """An example for each instance of a shot, whose truth has points or boxes. Earlier frames are cut alike."""
    pictures = [(frame.index, frame.rgb()) for frame in (*shot.earlier, shot.frame)]
    size = np.array([shot.frame.width, shot.frame.height])
    for truth in truths:
        points = np.concatenate([np.reshape(value, (-1, 2)) for value in truth.values()])
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        if (high < 0).any() or (low > size).any():
            raise InputError(
                f"A label at {low.round().tolist()} is outside its picture of {size[0]} x {size[1]} pixels."
            )
        room = SURROUNDINGS * (high - low).max()
        corner = np.floor(low - room).clip(0, size - 1).astype(int)
        end = np.ceil(high + room + 1).clip(corner + 1, size).astype(int)
        *earlier, frame = (Frame.of(rgb[corner[1] : end[1], corner[0] : end[0]].copy(), i) for i, rgb in pictures)
        inputs = Shot(frame, earlier, shot.fps, ground=shot.ground and shot.ground.from_corner(corner)).inputs
        yield Example(inputs, {name: value - np.resize(corner, len(value)) for name, value in truth.items()})


def box_examples(shots: Sequence[Shot]) -> list[Example]:
    """A positive for each box, and a negative for each shot that is not to be ignored as a whole."""
    examples: list[Example] = []
    for shot in shots:
        examples += cut_out(shot, ({"box": box} for box in shot.boxes)) if len(shot.boxes) else ()
        if not (shot.ignore == whole_picture(shot.frame)).all(axis=1).any():
            examples.append(Example(shot.inputs, ignore=np.concatenate([shot.boxes, shot.ignore])))
    return examples


def box_shots(labels: Path, history: int) -> list[Shot]:
    """The pictures of a COCO file, whose backgrounds are not trusted, or frames of the video beside a MOT file.

    Every other frame has the ground plane of the labels, since a model has to work before it has found one, too.
    """
    if not is_mot(labels):
        frames = ((_on_demand(_picture_path(labels, name)), boxes) for name, boxes in read_boxes(labels).items())
        return [Shot(frame, boxes=np.array(boxes), ignore=whole_picture(frame)) for frame, boxes in frames]
    truth = read_mot(labels)
    ground = fit_ground(truth.boxes[truth.wanted])
    shots = labelled_shots(_video_beside(labels), truth, MOST_FRAMES, history)
    return [replace(shot, ground=None if number % 2 else ground) for number, shot in enumerate(shots)]


def pose_examples(labels: Path, keypoints: Keypoints, history: int = 0) -> list[Example]:
    """One for each pose that has two joints or more, in the pictures that the file names or the video beside it."""
    usable = keypoints.seen.sum(axis=-1) >= 2
    rows = np.flatnonzero(usable.any(axis=1))
    examples: list[Example] = []
    for row, shot in zip(rows, _pose_shots(labels, keypoints, rows, history), strict=True):
        examples += cut_out(
            shot, (dict(zip(keypoints.joints, xy, strict=True)) for xy in keypoints.xy[row, usable[row]])
        )
    return examples


def negative_shots(folder: PathLike) -> list[Shot]:
    """One for each picture of a folder."""
    return [Shot(_on_demand(path)) for path in images_in(folder)]


def whole_picture(frame: Frame) -> np.ndarray:
    return np.array([[0.0, 0, frame.width, frame.height]])


def _on_demand(path: Path) -> Frame:
    """A picture that is checked now, and read again when it is needed, to spare memory."""
    return replace(read_image(path), rgb=partial(_pixels, path))


def _pixels(path: Path) -> np.ndarray:
    return read_image(path).rgb()


def _pose_shots(labels: Path, keypoints: Keypoints, rows: np.ndarray, history: int) -> Iterator[Shot]:
    if keypoints.images:
        return (Shot(read_image(_picture_path(labels, keypoints.images[row]))) for row in rows)
    video, wanted = _video_beside(labels), keypoints.frames[rows].tolist()
    if max(wanted, default=0) >= len(video):
        raise InputError(f"{labels} has labels for frame {max(wanted)}, but {video.path} has only {len(video)} frames.")
    return shots_at(video, wanted, history)


def _video_beside(labels: Path) -> Video:
    path = video_of(labels, [path for path in labels.parent.iterdir() if is_video(path)])
    if path is None:
        raise InputError(f"{labels} names no pictures, and no video beside it has a name that begins its own.")
    return open_video(path)


def _picture_path(labels: Path, name: str) -> Path:
    """COCO names a picture from the file's folder or from "images" there; DeepLabCut keeps it beside the file."""
    given = Path(PureWindowsPath(name).as_posix())
    for path in (labels.parent / given, labels.parent / "images" / given, labels.parent / given.name):
        if path.is_file():
            return path
    raise InputError(f'{labels} names the picture "{name}", which is neither beside it nor in "images" there.')
