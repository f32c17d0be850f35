"""MMPose's predictions: from its demo scripts, which add `meta_info` and count frames from 1, or its inferencer.

Points may be 3-D.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.io.json_file import load, mentions
from pgmtrack.io.keypoints.instances import Instance, assemble, numbered_track
from pgmtrack.io.keypoints.joint_names import COCO, HALPE, joint_names


def recognises(path: Path) -> bool:
    return mentions(path, rb'"instance_info"|"keypoint_scores"') and not mentions(path, rb'"image_id"')


def read(path: Path) -> tuple[Keypoints, None]:
    document = load(path)
    meta, entries = (document["meta_info"], document["instance_info"]) if isinstance(document, dict) else ({}, document)
    if entries and "frame_id" in entries[0]:
        first = 1 if meta and min(int(entry["frame_id"]) for entry in entries) > 0 else 0
        frames = {int(entry["frame_id"]) - first: entry["instances"] for entry in entries}
    else:
        frames = {0: entries}
    instances = [_instance(frame, record) for frame, listed in frames.items() for record in listed or () if record]
    if "keypoint_id2name" not in meta:
        return assemble(joint_names([i.points for i in instances], (COCO, HALPE)), instances, frames).keypoints, None
    joints = [meta["keypoint_id2name"][str(index)] for index in range(len(meta["keypoint_id2name"]))]
    skeleton = Skeleton.from_edges(
        [(joints[int(a)], joints[int(b)]) for a, b in meta.get("skeleton_links", ())], joints
    )
    return replace(assemble(joints, instances, frames).keypoints, skeleton=skeleton), None


def _instance(frame: int, record: dict[str, Any]) -> Instance:
    place = np.array(record["keypoints"], np.float64)
    points = np.column_stack([place[:, :2], np.array(record["keypoint_scores"], np.float64), place[:, 2:3]])
    points[(place == -1).all(axis=1)] = np.nan  # how its decoders mark an empty heat map
    return Instance(frame, numbered_track(record.get("track_id", -1)), points)
