"""Boxes in COCO files: labels are read, and detections written."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.boxes import Detections, SearchedPicture
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io.json_file import load, mentions

DECIMALS = 2  # of a pixel
VISIBLE = 2  # COCO's flag


def holds_only_boxes(path: Path) -> bool:
    return (
        path.suffix.lower() == ".json"
        and mentions(path, rb'"bbox"')
        and not mentions(path, rb'"keypoints"\s*:\s*\[\s*[-\d]')
    )


def read_boxes(path: Path) -> dict[str, list[np.ndarray]]:
    """Each picture's boxes (left, top, right, bottom), by its file name. Crowds and empty boxes are left out."""
    document = load(path)
    found: dict[str, list[np.ndarray]] = {}
    try:
        names = {image["id"]: str(image["file_name"]) for image in document["images"]}
        records = [record for record in document["annotations"] if not record.get("iscrowd")]
        categories = {str(record.get("category_id")) for record in records}
        for record in records:
            x, y, width, height = box = np.array(record["bbox"], float)
            if np.isfinite(box).all() and width > 0 and height > 0:
                found.setdefault(names[record["image_id"]], []).append(np.array([x, y, x + width, y + height]))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f'{path} is not a whole COCO file ({error!r}). It needs "images" with "id" and "file_name", and '
            '"annotations" with "image_id" and "bbox": [x, y, width, height].'
        ) from None
    if len(categories) > 1:
        raise InputError(f"{path} has {len(categories)} categories, and a detector learns one. Make a file for each.")
    return found


def write_coco(path: PathLike, pictures: Iterable[SearchedPicture], skeleton: Skeleton) -> None:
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
    boxes, poses = found.xywh.round(DECIMALS).tolist(), found.xy.round(DECIMALS).tolist()
    for box, xy, score in zip(boxes, poses, found.scores, strict=True):
        entry = {"image_id": image, "category_id": 1, "bbox": box, "area": round(box[2] * box[3], DECIMALS)}
        entry |= {"iscrowd": 0, "score": round(float(score), 5)}
        points = [number for point in xy for number in (*point, VISIBLE)]
        yield entry | {"keypoints": points, "num_keypoints": len(xy)} if xy else entry


def _write_list(file: TextIO, entries: Iterable[dict[str, Any]]) -> None:
    file.write("[")
    for index, entry in enumerate(entries):
        file.write(("\n" if index == 0 else ",\n") + json.dumps(entry))
    file.write("]")
