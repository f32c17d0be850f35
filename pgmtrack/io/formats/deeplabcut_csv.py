"""DeepLabCut's and Lightning Pose's CSV: predictions or labels, of one animal or several."""

import re
from array import array
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.delimited import Sheet, text, write_rows
from pgmtrack.io.formats.deeplabcut_table import SCORER, Row, Table, from_keypoints, to_keypoints
from pgmtrack.io.keypoints import Keypoints

_LEVELS = ("scorer", "individuals", "bodyparts", "coords")


def recognises(path: Path) -> bool:
    return Sheet.find(path, "coords") is not None


def read(path: Path) -> tuple[Keypoints, Table]:
    sheet = Sheet.find(path, "coords")
    assert sheet is not None
    lines = sheet.rows()
    header, margin = _header(lines)
    coords = header["coords"]
    first = next((i for i, name in enumerate(coords) if i and name), len(coords))  # a path may take three columns
    stop = max(i for i, name in enumerate(coords) if name) + 1
    width = max(i for row in header.values() for i, name in enumerate(row) if name) + 1  # with any columns of notes
    rows, values, notes = [], array("d"), []
    for line, whole in lines:
        cells = whole[margin:]
        if len(cells) < stop or any(map(str.strip, cells[width:])):
            raise InputError(
                f"Line {line} has {len(cells)} cells, and the header has {stop}. Is the file cut off, or edited there?"
            )
        rows.append(_row(cells[:first], line))
        values.extend(sheet.numbers(cells[first:stop], line))
        if width > stop:
            notes.append([text(cell) for cell in cells[stop:width]])
    header.setdefault("scorer", [SCORER] * stop)
    levels = tuple(level for level in _LEVELS if level in header)
    columns = list(zip(*(_spread(header[level], first, stop) for level in levels), strict=True))
    titles = [header[level][stop:width] for level in levels] if width > stop else []
    notes = [cells + [""] * (width - stop - len(cells)) for cells in titles + notes]
    table = Table(levels, columns, rows, np.array(values).reshape(len(rows), len(columns)), notes=notes)
    return to_keypoints(table), table


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    table = from_keypoints(keypoints, contents if isinstance(contents, Table) else None)
    labels = [row if isinstance(row, tuple) else (row,) for row in table.rows]
    padding = [""] * (len(labels[0]) - 1 if labels else 0)
    header = ([level, *padding, *table.names(level)] for level in table.levels)
    body = ([*label, *values.tolist()] for label, values in zip(labels, table.values, strict=True))
    notes = chain(table.notes, repeat(()))
    write_rows(path, ([*cells, *more] for cells, more in zip(chain(header, body), notes, strict=False)))


def _header(lines: Iterator[tuple[int, list[str]]]) -> tuple[dict[str, list[str]], int]:
    """The header rows by name, and the number of empty columns on their left. Anything above them is a title."""
    header = {}
    for _, cells in lines:
        margin = next(i for i, cell in enumerate(cells) if cell.strip())
        level = cells[margin].strip().lower()
        if level in _LEVELS:
            header[level] = [text(cell) for cell in cells[margin:]]
        if level == "coords":
            return header, margin
    raise InputError('No row begins with "coords", as the last row of a DeepLabCut header does.')


def _spread(cells: list[str], first: int, stop: int) -> list[str]:
    """Names for the columns first..stop, where a merged cell has left the name in its first column only."""
    names: list[str] = []
    for cell in (cells + [""] * stop)[first:stop]:
        names.append(cell or (names[-1] if names else ""))
    return names


def _row(cells: list[str], line: int) -> Row:
    label = tuple(map(text, cells))
    if len(label) == 1 and (match := re.fullmatch(r"(-?\d{1,18})([.,]0*)?", label[0])):
        return int(match[1])
    if not re.search(r"[a-zA-Z]", "".join(label)):
        raise InputError(f'Line {line} begins with "{label[0]}", where a frame number or a picture\'s name belongs.')
    return label
