"""AlphaPose's results: a list of poses, each with the name of its picture."""

from pathlib import Path

from pgmtrack.data.keypoints import Keypoints, picture_numbers
from pgmtrack.io.json_file import load, mentions
from pgmtrack.io.keypoints.instances import Instance, assemble, triples
from pgmtrack.io.keypoints.joint_names import COCO, HALPE, joint_names


def recognises(path: Path) -> bool:
    return mentions(path, rb'\A[^{]*\[\s*\{[^}]*"image_id"\s*:\s*"(?!\d+")') and mentions(path, rb'"keypoints"')


def read(path: Path) -> tuple[Keypoints, None]:
    records = list(filter(None, load(path)))
    images = list(dict.fromkeys(record["image_id"] for record in records))
    numbers = picture_numbers(images)
    frames = dict(zip(images, range(len(images)) if numbers is None else numbers.tolist(), strict=True))
    instances = []
    for record in records:
        track = str(record["idx"]) if isinstance(record.get("idx"), int) else None  # untracked, it is a list or a float
        instances.append(Instance(frames[record["image_id"]], track, triples(record["keypoints"])))
    return assemble(joint_names([pose.points for pose in instances], (COCO, HALPE)), instances).keypoints, None
