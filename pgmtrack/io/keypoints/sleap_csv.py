"""SLEAP's analysis CSV: a row per pose, with the columns track, frame_idx, JOINT.x, JOINT.y and JOINT.score.

sleap-io is optional, and keeps no other column, so it is not used here.
"""

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Sheet, text, write_table
from pgmtrack.io.keypoints.instances import NEW, Listing, Poses, changed_poses, tabulate, unscored

_COORDINATES = ("x", "y", "score")
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Contents:
    header: list[str]
    numeric: list[int]  # the columns of `values`
    values: np.ndarray  # (poses, numeric)
    others: dict[int, np.ndarray]  # the remaining columns, of objects
    listing: Listing | None  # a record is a row's index


def recognises(path: Path) -> bool:
    return Sheet.find(path, "frame_idx") is not None


def read(path: Path) -> tuple[Keypoints, Contents]:
    sheet = Sheet.find(path, "frame_idx")
    assert sheet is not None
    line, header = next(
        ((n, list(map(text, row))) for n, row in sheet.rows() if "frame_idx" in map(_key, row)), (0, [])
    )
    joints, keys = [name[:-2] for name in header if name.lower().endswith(".x")], list(map(_key, header))
    if not joints or "track" not in keys:
        raise InputError('The header needs the columns "track", "frame_idx", and JOINT.x and JOINT.y for each joint.')
    columns, track, frame = _columns(header, joints), keys.index("track"), keys.index("frame_idx")
    numeric = sorted(
        {frame, *columns[columns >= 0].tolist(), *(i for i, k in enumerate(keys) if k == "instance.score")}
    )
    body = sheet.body(line, numeric, len(header), len(header), frame)
    others = {}
    for column, cells in body.texts.items():
        meanings = {cell: text(cell) or None if column == track else body.sheet.value(cell) for cell in set(cells)}
        others[column] = np.array([meanings[cell] for cell in cells], object)
    numbers = body.values[:, numeric.index(frame)]
    for row in np.flatnonzero(~(np.abs(numbers) < 2**53) | (numbers != numbers.round()))[:1]:
        raise InputError(f"Line {body.lines[row]} has no whole number under frame_idx. Correct or remove that row.")
    _check_tracks(others[track], numbers, body.lines)
    points = body.values.take(np.searchsorted(numeric, columns), axis=1)
    points[:, columns < 0] = 1
    labelled = unscored(points, points[..., 2])
    poses = Poses(numbers.astype(np.int64), others[track].tolist(), points, np.arange(len(points)), labelled)
    listing = tabulate(joints, poses)
    return listing.keypoints, Contents(header, numeric, body.values, others, listing)


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    if not isinstance(contents, Contents):
        names = [f"{joint}.{coordinate}" for joint in keypoints.joints for coordinate in _COORDINATES]
        header, empty = ["track", "frame_idx", "instance.score", *names], np.empty((0, len(names) + 2))
        contents = Contents(header, list(range(1, len(header))), empty, {0: np.empty(0, object)}, None)
    keys, poses = list(map(_key, contents.header)), changed_poses(keypoints, contents.listing)
    place = {column: place for place, column in enumerate(contents.numeric)}
    if keypoints.labelled is not None:
        poses.points[poses.labelled, :, 2] = np.nan
    new, frame = poses.records == NEW, keys.index("frame_idx")
    rows = np.where(new, len(contents.values) + new.cumsum() - 1, poses.records)
    values = np.pad(contents.values, ((0, new.sum()), (0, 0)), constant_values=np.nan)
    others = {column: np.append(cells, np.full(new.sum(), None)) for column, cells in contents.others.items()}
    columns = _columns(contents.header, list(keypoints.joints))
    values[np.ix_(rows, np.searchsorted(contents.numeric, columns[columns >= 0]))] = poses.points[:, columns >= 0]
    values[rows, place[frame]], others[keys.index("track")][rows] = poses.frames, poses.tracks
    if "instance.score" in keys:
        values[rows[new], place[keys.index("instance.score")]] = poses.points[..., 2][new].mean(axis=-1)
    if new.any():  # they go among the others, in place of the blank row that SLEAP gives an empty frame
        numbers, posed = values[:, place[frame]], ~np.isnan(values[:, np.searchsorted(contents.numeric, columns[:, 0])])
        kept = np.flatnonzero(posed.any(axis=1) | ~np.isin(numbers, poses.frames[new]))
        order = kept[np.argsort(numbers[kept], kind="stable")]
        values, others = values[order], {column: cells[order] for column, cells in others.items()}
    others[frame] = values[:, place[frame], None].astype(np.int64)
    parts: list[np.ndarray] = []
    for apart, run in groupby(range(len(keys)), others.__contains__):
        span = list(run)
        parts += [others[column] for column in span] if apart else [values[:, place[span[0]] : place[span[-1]] + 1]]
    write_table(path, [contents.header], parts)


def _check_tracks(tracks: np.ndarray, frames: np.ndarray, lines: np.ndarray) -> None:
    """Refuse what a spreadsheet's user adds, and what would pass for one more animal."""
    spellings: dict[str, str] = {}
    for name in filter(None, dict.fromkeys(tracks)):
        if _SUMMARY.fullmatch(name) and len(rows := np.flatnonzero(tracks == name)) == 1:
            raise InputError(f'Line {lines[rows[0]]} is a row "{name}", not a pose. Remove it.')
        other = spellings.setdefault(re.sub(r"\W", "", unicodedata.normalize("NFKC", name).casefold()), name)
        if other != name and not np.isin(frames[tracks == name], frames[tracks == other]).any():
            line = lines[(tracks == name).argmax()]
            raise InputError(f'Line {line} has the track "{name}", and others have "{other}". Spell them alike.')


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
