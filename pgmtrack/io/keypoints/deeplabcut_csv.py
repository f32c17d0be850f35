"""DeepLabCut's and Lightning Pose's CSV: predictions or labels, of one animal or several."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Body, Sheet, is_text, text, write_table
from pgmtrack.io.keypoints.deeplabcut_table import COORDINATE, SCORER, Rows, Table, from_keypoints, to_keypoints

_LEVELS = ("scorer", "individuals", "bodyparts", "coords")
_BOOLEANS = {"false": 0, "true": 1}


def recognises(path: Path) -> bool:
    return Sheet.find(path, "coords") is not None


def read(path: Path) -> tuple[Keypoints, Table]:
    sheet = Sheet.find(path, "coords")
    assert sheet is not None
    header, margin, line = _header(sheet.rows())
    coords = header["coords"]
    stop = max(i for i, name in enumerate(coords) if name) + 1
    first = next((i for i, name in enumerate(coords) if i and name), None)  # a path may take three columns
    if first is None:
        raise InputError('The header row "coords" names no column.')
    width = max(i for row in header.values() for i, name in enumerate(row) if name) + 1  # with any columns of notes
    cells = [cell.strip().lower() for cell in next(sheet.rows(line), (0, []))[1][margin:stop]]
    while len(cells) == stop > first + 2 and _is_note(coords[stop - 1], cells[-1]):
        stop, cells = stop - 1, cells[:-1]
    booleans = [place for place in range(first, len(cells)) if cells[place] in _BOOLEANS]
    numeric = [margin + place for place in range(first, stop) if place not in booleans]
    body = sheet.body(line, numeric, margin + stop, margin + width, frames=margin)
    values = body.values
    for place in booleans:
        flags = [_BOOLEANS.get(cell.lower(), np.nan) for cell in body.texts[margin + place]]
        values = np.insert(values, place - first, flags, axis=1)
    header.setdefault("scorer", [SCORER] * stop)
    levels = tuple(level for level in _LEVELS if level in header)
    columns = list(zip(*(_spread(header[level], first, stop) for level in levels), strict=True))
    notes = [
        [*("".join(header[level][place : place + 1]) for level in levels), *map(text, body.texts[margin + place])]
        for place in range(stop, width)
    ]
    rows = _rows([body.texts[margin + place] for place in range(first)], body)
    table = Table(levels, columns, rows, values, notes=notes, booleans=[place - first for place in booleans])
    return to_keypoints(table), table


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    table = from_keypoints(keypoints, contents, "deeplabcut-csv")
    rows = table.rows
    labels = [rows[:, None]] if isinstance(rows, np.ndarray) else list(zip(*rows, strict=True))
    header = [
        [level, *[""] * (len(labels) - 1), *table.names(level), *(column[place] for column in table.notes)]
        for place, level in enumerate(table.levels)
    ]
    parts = np.split(table.values, [place + after for place in table.booleans for after in (0, 1)], axis=1)
    parts[1::2] = [np.where(flags[:, 0] == 1, "True", "False") for flags in parts[1::2]]
    columns = [*labels, *(part for part in parts if part.shape[-1]), *(own[len(header) :] for own in table.notes)]
    write_table(path, header, columns)


def _is_note(coordinate: str, first_cell: str) -> bool:
    return not COORDINATE.fullmatch(coordinate) and first_cell not in _BOOLEANS and is_text(first_cell)


def _header(lines: Iterator[tuple[int, list[str]]]) -> tuple[dict[str, list[str]], int, int]:
    """The header rows by name, the number of empty columns on their left, and their last line. Above is a title."""
    header = {}
    for line, cells in lines:
        margin = next(i for i, cell in enumerate(cells) if cell.strip())
        level = cells[margin].strip().lower()
        if level in _LEVELS:
            header[level] = [text(cell) for cell in cells[margin:]]
        if level == "coords":
            return header, margin, line
    raise InputError('No row begins with "coords", as the last row of a DeepLabCut header does.')


def _spread(cells: list[str], first: int, stop: int) -> list[str]:
    """Names for the columns first..stop, where a merged cell has left the name in its first column only."""
    names: list[str] = []
    for cell in (cells + [""] * stop)[first:stop]:
        names.append(cell or (names[-1] if names else ""))
    return names


def _rows(columns: list[list[str]], body: Body) -> Rows:
    if not len(body.lines) or (len(columns) == 1 and all(map(str.isdecimal, columns[0]))):
        return np.array(columns[0], np.int64)
    labels, frames = [tuple(map(text, cells)) for cells in zip(*columns, strict=True)], []
    for label, line in zip(labels, body.lines.tolist(), strict=True):
        if re.search(r"[a-zA-Z]", "".join(label)):
            named = "/".join(label)
        elif len(label) == 1 and (frame := body.sheet.number(label[0], line)).is_integer():
            frames.append(int(frame))
        else:
            raise InputError(f'Line {line} begins with "{label[0]}", where a frame number or a picture belongs.')
    if 0 < len(frames) < len(labels):
        raise InputError(f'The first column has frame numbers, but also "{named}". Remove that row.')
    return np.array(frames, np.int64) if frames else labels
