"""Labelled boxes from a COCO file."""

from pathlib import Path

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.json_file import load, mentions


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
