"""Instances found in pictures, and their two file formats: MOT text and COCO."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.skeleton import Skeleton

DECIMALS = 2  # of a pixel
VISIBLE = 2  # COCO's flag


@dataclass(frozen=True, eq=False)
class Detections:
    """The instances in one picture, best first. For a model without joints, `xy` has none."""

    scores: np.ndarray  # (instances,)
    boxes: np.ndarray  # (instances, 4), pixels: left, top, right, bottom
    xy: np.ndarray  # (instances, joints, 2), pixels
    joints: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | np.ndarray) -> "Detections":
        return Detections(self.scores[rows], self.boxes[rows], self.xy[rows], self.joints)


@dataclass(frozen=True, eq=False)
class Searched:
    """A picture, named by its file and for a video by its frame too, and what was found in it."""

    file_name: str
    frame: int | None
    width: int
    height: int
    found: Detections


def write_mot(path: PathLike, pictures: Iterable[Searched]) -> None:
    """MOT Challenge text, in which frames and pixels count from 1. Stills are numbered in their order."""
    with atomic(path) as temporary, temporary.open("w") as file:
        for number, picture in enumerate(pictures):
            frame = 1 + (number if picture.frame is None else picture.frame)
            for (x, y, width, height), score in zip(_sized(picture.found.boxes), picture.found.scores, strict=True):
                file.write(f"{frame},-1,{x + 1:.2f},{y + 1:.2f},{width:.2f},{height:.2f},{score:.5f},-1,-1,-1\n")


def write_coco(path: PathLike, pictures: Iterable[Searched], skeleton: Skeleton) -> None:
    """One whole COCO file, with scores. Annotations are written as they come, so that a long video needs no memory."""
    images: list[dict[str, Any]] = []

    def annotations() -> Iterator[dict[str, Any]]:
        for number, picture in enumerate(pictures, start=1):
            image = {"id": number, "file_name": picture.file_name, "width": picture.width, "height": picture.height}
            images.append(image if picture.frame is None else image | {"frame_id": picture.frame})
            yield from _annotations(picture.found, number)

    described: dict[str, Any] = {"id": 1, "name": "instance"}
    if skeleton.joints:
        limbs = [[skeleton.joints.index(joint) + 1 for joint in edge] for edge in skeleton.edges]
        described |= {"keypoints": skeleton.joints, "skeleton": limbs}
    with atomic(path) as temporary, temporary.open("w") as file:
        file.write(f'{{"categories": {json.dumps([described])},\n"annotations": ')
        _write_list(file, ({"id": number} | entry for number, entry in enumerate(annotations(), start=1)))
        file.write(',\n"images": ')
        _write_list(file, images)
        file.write("}\n")


def _annotations(found: Detections, image: int) -> Iterator[dict[str, Any]]:
    for box, xy, score in zip(_sized(found.boxes), found.xy.round(DECIMALS).tolist(), found.scores, strict=True):
        entry = {"image_id": image, "category_id": 1, "bbox": box, "area": round(box[2] * box[3], DECIMALS)}
        entry |= {"iscrowd": 0, "score": round(float(score), 5)}
        points = [number for point in xy for number in (*point, VISIBLE)]
        yield entry | {"keypoints": points, "num_keypoints": len(xy)} if xy else entry


def _write_list(file: TextIO, entries: Iterable[dict[str, Any]]) -> None:
    file.write("[")
    for index, entry in enumerate(entries):
        file.write(("\n" if index == 0 else ",\n") + json.dumps(entry))
    file.write("]")


def _sized(boxes: np.ndarray) -> list[list[float]]:
    """Left, top, width and height."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(DECIMALS).tolist()
