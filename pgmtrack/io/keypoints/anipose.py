"""Anipose's CSV of 3-D poses: a row per frame, with the columns fnum, JOINT_x, JOINT_y, JOINT_z and JOINT_score.

It is DeepLabCut's table under a header of one row.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Sheet, is_text, text, top_of, write_table
from pgmtrack.io.keypoints.deeplabcut_table import Table, from_keypoints, to_keypoints

_Z = r"[^,;\t|\n]{1,200}_z"
_NUMERIC = re.compile(r"(_[xyz]|_score|^fnum)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Contents:
    table: Table


def recognises(path: Path) -> bool:
    return Sheet.find(path, _Z) is not None and re.search(r"\bfnum\b", top_of(path), re.IGNORECASE) is not None


def read(path: Path) -> tuple[Keypoints, Contents]:
    sheet = Sheet.find(path, _Z)
    assert sheet is not None
    rows = ((line, list(map(text, row))) for line, row in sheet.rows())
    line, header = next((each for each in rows if any(name.lower().endswith("_z") for name in each[1])), (0, []))
    first = dict(enumerate(next(rows, (0, []))[1]))
    noted = [p for p, name in enumerate(header) if is_text(first.get(p, "")) and not _NUMERIC.search(name)]
    named = [place for place, name in enumerate(header) if name and place not in noted]
    columns = [_column(header[place]) for place in named]
    fnum = columns.index(("", "fnum"))
    body = sheet.body(line, named, named[-1] + 1, len(header), named[fnum])
    frames = body.values[:, fnum]
    if (wrong := ~(np.abs(frames) < 2**53) | (frames % 1 != 0)).any():
        raise InputError(f"Line {body.lines[wrong.argmax()]} has no whole number under fnum. Correct or remove it.")
    notes = [[header[place], *map(text, body.texts[place])] for place in noted]
    table = Table(("bodyparts", "coords"), columns, frames.astype(np.int64), body.values, notes=notes)
    return to_keypoints(table), Contents(table)


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    if keypoints.z is None or len(keypoints.individuals) > 1:
        raise InputError(f"Anipose's CSV holds one individual in 3-D. Write {path} as deeplabcut-csv.")
    own = contents.table if isinstance(contents, Contents) else None
    table = from_keypoints(replace(keypoints, candidates=None), own, "anipose")
    if own is None:
        table = _completed(table, keypoints.joints)
    names = ["_".join(filter(None, column[-2:])).replace("_likelihood", "_score") for column in table.columns]
    place = names.index("fnum") if "fnum" in names else len(names)
    parts = (table.values[:, :place], np.asarray(table.rows)[:, None], table.values[:, place + 1 :])
    header = [*names[:place], "fnum", *names[place + 1 :], *(own[0] for own in table.notes)]
    write_table(path, [header], [*(part for part in parts if part.shape[1]), *(own[1:] for own in table.notes)])


def _completed(table: Table, joints: Sequence[str]) -> Table:
    """With the columns by which Anipose and movement know the format: no errors or counts, and the axes unchanged."""
    added = {(joint, name): np.nan for joint in joints for name in ("error", "ncams")}
    added |= {("M", f"{row}{column}"): float(row == column) for row in range(3) for column in range(3)}
    added |= {("center", str(axis)): 0.0 for axis in range(3)}
    values = np.hstack([table.values, np.tile(list(added.values()), (len(table.values), 1))])
    return replace(table, columns=[*table.columns, *added], values=values)


def _column(name: str) -> tuple[str, ...]:
    joint, _, coordinate = name.rpartition("_")
    return joint, {"score": "likelihood", "fnum": "fnum"}.get(coordinate.lower(), coordinate)
