"""COCO keypoints: a whole file, or a bare list of results.

A frame is an image's frame_id, or else the number in its file name, or else its id.
"""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.atomic import atomic
from pgmtrack.data.keypoints import Keypoints, picture_numbers
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io.json_file import load, mentions
from pgmtrack.io.keypoints.instances import NEW, Instance, Listing, assemble, changed_poses, new_tracks, triples
from pgmtrack.io.keypoints.joint_names import COCO, HALPE, joint_names

Record = dict[str, Any]

OCCLUDED, VISIBLE = 1, 2
_TRACK_KEYS = ("track_id", "track_name")


@dataclass(frozen=True, eq=False)
class Contents:
    document: Record | list[Record]
    listing: Listing | None
    flags: bool  # every point's third number is 0, 1 or 2 for its visibility, and not a score
    category: int
    image_ids: dict[int, int]  # by frame


def recognises(path: Path) -> bool:
    return mentions(path, rb'"keypoints"') and mentions(path, rb'"image_id"|"annotations"')


def read(path: Path) -> tuple[Keypoints, Contents]:
    document = load(path)
    whole = document if isinstance(document, dict) else {}
    records = {index: record for index, record in enumerate(_annotations(document)) if record.get("keypoints")}
    flags = all(map(_could_be_flags, records.values()))
    frames, numbered = _frames(whole.get("images", []))
    instances = [_instance(index, record, flags, frames, bool(whole)) for index, record in records.items()]
    category = _category(whole.get("categories", []), {record.get("category_id", 1) for record in records.values()})
    joints = category.get("keypoints") or joint_names([instance.points for instance in instances], (COCO, HALPE))
    images = {frames[image["id"]]: image.get("file_name", "") for image in whole.get("images", [])}
    listing = assemble(joints, instances, images)
    names = tuple(images.get(frame, "") for frame in listing.keypoints.frames.tolist())
    pictures, skeleton = names if all(names) else None, _skeleton(path, category, joints)
    keypoints = replace(listing.keypoints, images=pictures, skeleton=skeleton, numbered=numbered)
    if flags and all(record.get("score") == 1 for record in records.values()):  # labels or predictions
        keypoints = replace(keypoints, labelled=None)
    return keypoints, Contents(document, listing, flags, category["id"], {frame: key for key, frame in frames.items()})


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    original = contents if isinstance(contents, Contents) else _empty(keypoints)
    annotations = [dict(record) for record in _annotations(original.document)]
    last_id = max((record.get("id", 0) for record in annotations), default=0)
    tracks = _track_fields(annotations, new_tracks(keypoints) or keypoints.individuals)
    for instance in changed_poses(keypoints, original.listing):
        if instance.record == NEW:
            last_id += 1
            annotations.append(_new_record(instance, last_id, original.category))
            annotations[-1]["image_id"] = original.image_ids.get(instance.frame, instance.frame)
        record = annotations[instance.record]  # a new one is the last
        if _track(record) != instance.track:
            _set_track(record, tracks[instance.track])
        is_label = isinstance(original.document, dict) and _is_label(record, original.flags)
        if instance.record == NEW or (is_label and not instance.labelled):
            is_label = instance.labelled
            if not is_label or keypoints.labelled is None:
                record["score"] = float(instance.points[:, 2].mean())
            _fill(record, instance.points, is_label)
        else:
            _fill(record, instance.points, is_label or original.flags)
    document = original.document | {"annotations": annotations} if isinstance(original.document, dict) else annotations
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(document), encoding="utf-8")


def _annotations(document: Record | list[Record]) -> list[Record]:
    return document["annotations"] if isinstance(document, dict) else document


def _frames(images: list[Record]) -> tuple[dict[int, int], bool]:
    """Each image's frame by its id, and whether the file says so. An id seldom counts as the video's frames do."""
    ids = [image["id"] for image in images]
    # PoseTrack's frame_id begins with the digits of its vid_id.
    stated = [int(image["frame_id"]) for image in images if "frame_id" in image and "vid_id" not in image]
    if len(set(stated)) == len(ids):
        return dict(zip(ids, stated, strict=True)), True
    named = picture_numbers([image.get("file_name", "") for image in images])
    return dict(zip(ids, map(int, ids if named is None else named), strict=True)), named is not None


def _could_be_flags(record: Record) -> bool:
    return all(float(third or 0) in (0, OCCLUDED, VISIBLE) for third in record["keypoints"][2::3])


def _is_label(record: Record, flags: bool) -> bool:
    """A label has flags and no score. Among predictions, it is told by a visible point."""
    unscored = "score" not in record and "keypoints" in record
    return unscored and (flags or (VISIBLE in record["keypoints"][2::3] and _could_be_flags(record)))


def _instance(index: int, record: Record, flags: bool, frames: dict[int, int], whole: bool) -> Instance:
    points, labelled = triples(record["keypoints"]), whole and _is_label(record, flags)
    if flags or labelled:
        points[points[:, 2] == 0] = np.nan
        points[:, 2] = 1
    image = record["image_id"]
    return Instance(frames[image] if image in frames else int(image), _track(record), points, index, labelled)


def _category(categories: list[Record], used: set[int]) -> Record:
    posed = [entry for entry in categories if entry.get("keypoints") and (entry["id"] in used or not used)]
    if any(entry["keypoints"] != posed[0]["keypoints"] for entry in posed):
        names = ", ".join(str(entry.get("name")) for entry in posed)
        raise InputError(f"Its categories ({names}) have different joints. Split it into a file for each.")
    return posed[0] if posed else {"id": min(used, default=1)}


def _skeleton(path: Path, category: Record, joints: Sequence[str]) -> Skeleton | None:
    edges = [list(map(int, edge)) for edge in category.get("skeleton") or ()]
    if not edges:
        return None
    low, high = min(map(min, edges)), max(map(max, edges))
    first = min(1, low)  # COCO counts these from 1, and some exporters from 0
    if low < 0 or high - first >= len(joints) or any(len(set(edge)) != 2 or len(edge) > 2 for edge in edges):
        problem = f"Its edges, from {low} to {high}, are not pairs of its {len(joints)} joints"
        warnings.warn(f"The skeleton in {path} does not fit. {problem}, so it is not used.", stacklevel=2)
        return None
    return Skeleton.from_edges([(joints[a - first], joints[b - first]) for a, b in edges], joints)


def _empty(keypoints: Keypoints) -> Contents:
    frames = keypoints.frames.tolist()
    names = keypoints.images or [f"{frame:06d}.png" for frame in frames]
    edges = [(keypoints.indices(edge) + 1).tolist() for edge in keypoints.limbs]
    document = {
        "images": [
            {"id": frame, "file_name": name} | ({"frame_id": frame} if keypoints.numbered else {})
            for frame, name in zip(frames, names, strict=True)
        ],
        "categories": [{"id": 1, "name": "individual", "keypoints": keypoints.joints, "skeleton": edges}],
        "annotations": [],
    }
    return Contents(document, None, False, 1, {})


def _new_record(instance: Instance, number: int, category: int) -> Record:
    low, high = np.nanmin(instance.points[:, :2], axis=0), np.nanmax(instance.points[:, :2], axis=0)
    record: Record = {"id": number, "category_id": category, "iscrowd": 0}
    record |= {"bbox": [*low.tolist(), *(high - low).tolist()], "area": float(np.prod(high - low)), "num_keypoints": 0}
    return record


def _track(record: Record) -> str | None:
    fields = _track_of(record)
    track = fields.get("track_name", fields.get("track_id"))
    return None if track is None or track == -1 else str(track)


def _track_of(record: Record) -> Record:
    """The fields that name its track. CVAT keeps them among its "attributes"."""
    holders = (record, record.get("attributes"))
    found = ({key: own[key] for key in _TRACK_KEYS if key in own} for own in holders if isinstance(own, dict))
    return next(filter(None, found), {})


def _set_track(record: Record, fields: Record) -> None:
    holder = record
    if isinstance(record.get("attributes"), dict) and not record.keys() & _TRACK_KEYS:
        holder = record["attributes"] = dict(record["attributes"])
    for key in _TRACK_KEYS:
        holder.pop(key, None)
    holder |= fields


def _track_fields(annotations: list[Record], individuals: Sequence[str]) -> dict[str | None, Record]:
    """What a record says to belong to each individual: as the file's own records do, if it has any."""
    fields: dict[str | None, Record] = {
        name: {"track_id": int(name)} if name.isdecimal() else {"track_id": index, "track_name": name}
        for index, name in enumerate(individuals)
    }
    return fields | {None: {}} | {_track(record): _track_of(record) for record in annotations}


def _fill(record: Record, points: np.ndarray, flags: bool) -> None:
    before = record.get("keypoints", [VISIBLE] * points.size)[2::3]
    record["keypoints"] = []
    for (x, y, likelihood), flag in zip(points.tolist(), before, strict=True):
        third = ((likelihood > 0 and flag) or OCCLUDED) if flags else likelihood
        record["keypoints"] += [0, 0, 0] if np.isnan(x) else [x, y, third]
    if "num_keypoints" in record:
        record["num_keypoints"] = int(np.isfinite(points[:, 0]).sum())
