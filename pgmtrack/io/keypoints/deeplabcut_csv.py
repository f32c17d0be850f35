"""DeepLabCut's and Lightning Pose's CSV: predictions or labels, of one animal or several."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Sheet, text, write_table
from pgmtrack.io.keypoints.deeplabcut_pickles import crop_of
from pgmtrack.io.keypoints.deeplabcut_table import SCORER, Rows, Table, from_keypoints, to_keypoints

_LEVELS = ("scorer", "individuals", "bodyparts", "coords")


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
    body = sheet.body(line, range(margin + first, margin + stop), margin + stop, margin + width)
    header.setdefault("scorer", [SCORER] * stop)
    levels = tuple(level for level in _LEVELS if level in header)
    columns = list(zip(*(_spread(header[level], first, stop) for level in levels), strict=True))
    notes = [
        [*("".join(header[level][place : place + 1]) for level in levels), *map(text, body.texts[margin + place])]
        for place in range(stop, width)
    ]
    rows = _rows([body.texts[margin + place] for place in range(first)], body.lines)
    table = Table(levels, columns, rows, body.values, notes=notes)
    return replace(to_keypoints(table), crop=crop_of(path)), table


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    table = from_keypoints(keypoints, contents if isinstance(contents, Table) else None)
    rows = table.rows
    labels = [rows[:, None]] if isinstance(rows, np.ndarray) else list(zip(*rows, strict=True))
    header = [
        [level, *[""] * (len(labels) - 1), *table.names(level), *(column[place] for column in table.notes)]
        for place, level in enumerate(table.levels)
    ]
    write_table(path, header, [*labels, table.values, *(column[len(header) :] for column in table.notes)])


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


def _rows(columns: list[list[str]], lines: np.ndarray) -> Rows:
    if not len(lines) or (len(columns) == 1 and all(map(str.isdecimal, columns[0]))):
        return np.array(columns[0], np.int64)
    labels = [tuple(map(text, cells)) for cells in zip(*columns, strict=True)]
    numbers = [len(label) == 1 and re.fullmatch(r"(-?\d{1,18})([.,]0*)?", label[0]) for label in labels]
    for label, number, line in zip(labels, numbers, lines.tolist(), strict=True):
        if not number and not re.search(r"[a-zA-Z]", "".join(label)):
            raise InputError(
                f'Line {line} begins with "{label[0]}", where a frame number or a picture\'s name belongs.'
            )
    frames = [int(number[1]) for number in numbers if number]
    if 0 < len(frames) < len(labels):
        named = next(label for label, number in zip(labels, numbers, strict=True) if not number)
        raise InputError(f'The first column has frame numbers, but also "{"/".join(named)}". Remove that row.')
    return np.array(frames, np.int64) if frames else labels
