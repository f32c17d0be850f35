"""OpenPose's output: a folder with a JSON file for each frame, or one such file.

A missing file is an empty frame, and a null an absent person.
"""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.json_file import load, mentions
from pgmtrack.io.keypoints.instances import Instance, assemble, numbered_track, triples
from pgmtrack.io.keypoints.joint_names import COCO, HALPE, OPENPOSE, joint_names

LONGEST_GAP = 1_000_000  # frames; further apart, the numbers are time stamps or the like

_EXTRAS = ("hand_left", "hand_right", "face")


def recognises(path: Path) -> bool:
    return any(mentions(file, rb'"people"\s*:\s*(\[|null)') for file in _files(path)[:1])


def read(path: Path) -> tuple[Keypoints, None]:
    files = _by_frame(path)
    people = [(frame, person or {}) for frame, file in sorted(files.items()) for person in load(file)["people"] or ()]
    if any(person.get("pose_keypoints_3d") for _, person in people):
        warnings.warn(f"{path} also holds points from OpenPose's 3-D module. Only the pixels are read.", stacklevel=2)
    bodies = [body for _, person in people if len(body := _part(person, "pose"))]
    joints = list(joint_names(bodies, (*OPENPOSE, HALPE, COCO)))  # Pose2Sim and AlphaPose write these in this format
    sizes = {"pose": len(joints)}
    for part in _EXTRAS:
        sizes[part] = max((len(_part(person, part)) for _, person in people), default=0)
        joints += [f"{part}_{index}" for index in range(sizes[part])]
    instances = [Instance(frame, numbered_track(p.get("person_id", -1)), _pose(p, sizes)) for frame, p in people]
    span = range(min(files), max(files) + 1)
    return assemble(joints, instances, span if len(span) - len(files) <= LONGEST_GAP else files).keypoints, None


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".json" and file.is_file())


def _by_frame(path: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for file in _files(path):
        match = re.search(r"(\d{1,18})\D*$", file.stem)
        if match is None and path.is_dir():
            raise InputError(f"{file.name} has no frame number in its name. Move it out of the folder.")
        frame = int(match[1]) if match else 0
        if files.setdefault(frame, file) != file:
            raise InputError(f"{files[frame].name} and {file.name} are both frame {frame}. Give each video a folder.")
    return files


def _part(person: dict[str, Any], part: str) -> np.ndarray:
    return triples(person.get(f"{part}_keypoints_2d", person.get(f"{part}_keypoints")) or [])


def _pose(person: dict[str, Any], sizes: dict[str, int]) -> np.ndarray:
    parts = [(_part(person, part), size) for part, size in sizes.items()]
    return np.concatenate([points if len(points) else np.full((size, 3), np.nan) for points, size in parts])
