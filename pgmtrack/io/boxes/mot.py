"""Boxes in the frames of one video, read from MOT Challenge text: `frame,id,x,y,width,height,score[,...]`."""

import csv
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.boxes import Boxes, Searched
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import HEADER_LINES, Sheet

LEAST_VISIBLE = 0.65  # as in the Caltech protocol
PEDESTRIAN, UNSTATED = 1, -1  # classes
SHORTEST_ROW, ROW_WITH_CLASS = 6, 9  # the rows of 2015 have 10 cells, and end in world coordinates instead
_LAYOUT = "MOT text has a line for each box: frame,id,x,y,width,height,score."


def is_mot(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() == ".txt"


def read_mot(path: PathLike) -> Boxes:
    """A file of labels or detections. A label is wanted if it is flagged 1, a pedestrian, and 65% visible or more."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        table = np.array([*_rows(Path(path))], float).reshape(-1, ROW_WITH_CLASS)
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not text in UTF-8. {_LAYOUT}") from None
    except InputError as error:
        raise InputError(f"Can't read {path}. {error}") from None
    frames, _, x, y, width, height, scores, classes, visible = table[np.argsort(table[:, 0], kind="stable")].T
    wanted = (scores != 0) & np.isin(classes, (PEDESTRIAN, UNSTATED)) & ((visible >= LEAST_VISIBLE) | (visible < 0))
    return Boxes(frames.astype(int) - 1, np.stack([x, y, x + width, y + height], axis=1) - 1, scores, wanted)


def _rows(path: Path) -> Iterator[list[float]]:
    """Nine numbers for each box, below any title or header."""
    with path.open(encoding="utf-8-sig") as file:
        top = "".join(islice(file, HEADER_LINES))
    sheet = Sheet(path, next((mark for mark in ";\t|, " if top.count(mark) >= _boxes_in(top)), ","))
    headers = ([cell.strip().lower() for cell in cells] for _, cells in islice(sheet.rows(), HEADER_LINES))
    first = next((names.index("frame") for names in headers if "frame" in names), 0)  # pandas puts its index before
    empty = True
    for line, whole in dropwhile(lambda row: not _is_number(row[1][0]), sheet.rows()):
        cells = whole[first:]
        while cells and not cells[-1].strip():
            cells.pop()
        row, empty = sheet.numbers(cells[: ROW_WITH_CLASS if len(cells) == ROW_WITH_CLASS else 7], line), False
        if len(row) < SHORTEST_ROW or not np.isfinite(row).all():
            raise InputError(f"Line {line} lacks a number. {_LAYOUT}")
        if not 1 <= row[0] < 2**31 or row[0] % 1 or min(row[4:6]) <= 0:
            raise InputError(f"Line {line} needs a whole frame number from 1, and a width and height over 0. {_LAYOUT}")
        yield row + [1] * (ROW_WITH_CLASS - len(row))
    if empty and next(sheet.rows(), None):
        raise InputError(f"No line starts with a frame number. {_LAYOUT}")


def _boxes_in(text: str) -> int:
    """How many separators the lines that start with a digit need between them."""
    return (SHORTEST_ROW - 1) * max(1, sum(line.lstrip(' "')[:1].isdigit() for line in text.splitlines()))


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-")[:1].isdigit() and not any(map(str.isspace, cell.strip()))


def write_mot(path: PathLike, pictures: Iterable[Searched]) -> None:
    """MOT Challenge text, in which frames and pixels count from 1. Stills are numbered in their order."""
    with atomic(path) as temporary, temporary.open("w") as file:
        for number, picture in enumerate(pictures):
            frame = 1 + (number if picture.frame is None else picture.frame)
            for (x, y, width, height), score in zip(picture.found.xywh.round(2), picture.found.scores, strict=True):
                file.write(f"{frame},-1,{x + 1:.2f},{y + 1:.2f},{width:.2f},{height:.2f},{score:.5f},-1,-1,-1\n")
