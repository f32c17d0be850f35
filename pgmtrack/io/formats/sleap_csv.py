"""SLEAP's analysis CSV: a row per pose, with the columns track, frame_idx, JOINT.x, JOINT.y and JOINT.score."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Sheet, text, write_rows
from pgmtrack.io.formats.instances import Instance, Listing, assemble, changed_instances
from pgmtrack.io.keypoints import Keypoints

_COORDINATES = ("x", "y", "score")


@dataclass(frozen=True, eq=False)
class Contents:
    header: list[str]
    rows: list[list[object]]
    listing: Listing | None  # a record is a row's index


def recognises(path: Path) -> bool:
    return Sheet.find(path, "frame_idx") is not None


def read(path: Path) -> tuple[Keypoints, Contents]:
    sheet = Sheet.find(path, "frame_idx")
    assert sheet is not None
    lines = sheet.rows()
    header = next([text(cell) for cell in cells] for _, cells in lines if "frame_idx" in map(_key, cells))
    joints = [name[:-2] for name in header if name.lower().endswith(".x")]
    keys = list(map(_key, header))
    if not joints or "track" not in keys:
        raise InputError('The header needs the columns "track", "frame_idx", and JOINT.x and JOINT.y for each joint.')
    columns, track, frame = _columns(header, joints), keys.index("track"), keys.index("frame_idx")
    numeric = [frame, *columns[columns >= 0].tolist()]
    rows: list[list[object]] = []
    instances = []
    for line, cells in lines:
        if len(cells) != len(header):
            raise InputError(f"Line {line} has {len(cells)} cells, and the header {len(header)}. Is the file cut off?")
        number, *values = sheet.numbers([cells[column] for column in numeric], line)
        if not number.is_integer():
            raise InputError(f'Line {line} has "{cells[frame]}" where a frame number belongs.')
        points = np.ones(columns.shape)
        points[columns >= 0] = values
        instances.append(Instance(int(number), text(cells[track]) or None, points, len(rows)))
        rows.append([text(cell) if column == track else sheet.value(cell) for column, cell in enumerate(cells)])
    listing = assemble(joints, instances)
    return listing.keypoints, Contents(header, rows, listing)


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    if not isinstance(contents, Contents):
        names = [f"{joint}.{coordinate}" for joint in keypoints.joints for coordinate in _COORDINATES]
        contents = Contents(["track", "frame_idx", "instance.score", *names], [], None)
    keys, rows = list(map(_key, contents.header)), [row.copy() for row in contents.rows]
    columns = _columns(contents.header, list(keypoints.joints))
    for instance in changed_instances(keypoints, contents.listing):
        if instance.record is None:
            known = {
                "track": instance.track,
                "frame_idx": instance.frame,
                "instance.score": instance.points[:, 2].mean(),
            }
            rows.append([known.get(key) for key in keys])
        row = rows[-1 if instance.record is None else instance.record]
        for column, value in zip(columns[columns >= 0], instance.points[columns >= 0].tolist(), strict=True):
            row[column] = value
    frame = keys.index("frame_idx")
    write_rows(path, [contents.header, *sorted(rows, key=lambda row: float(str(row[frame])))])


def _key(name: str) -> str:
    return name.strip().lower()


def _columns(header: list[str], joints: list[str]) -> np.ndarray:
    """(joints, 3): the columns of x, y and score, with -1 for a score that the file lacks."""
    places = {}
    for column, name in enumerate(header):
        joint, _, coordinate = name.rpartition(".")
        places[joint, coordinate.lower()] = column
    for joint in joints:
        if (joint, "y") not in places:
            raise InputError(f'The header has "{joint}.x" but no "{joint}.y".')
    return np.array([[places.get((joint, coordinate), -1) for coordinate in _COORDINATES] for joint in joints])
