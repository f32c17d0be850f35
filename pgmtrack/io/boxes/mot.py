"""MOT Challenge text: a line `frame,id,x,y,width,height,score[,...]` for each box, with frames and pixels from 1."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.boxes import Boxes, SearchedPicture
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import HEADER_LINES, Sheet, top_of, write_table
from pgmtrack.io.gzipped import unzipped

LEAST_VISIBLE = 0.65  # as in the Caltech protocol
PEDESTRIAN, UNSTATED = 1, -1  # classes
SHORTEST_ROW, ROW_WITH_CLASS = 6, 9  # the rows of 2015 have 10 cells, and end in world coordinates instead

_LAYOUT = "MOT text has a line for each box: frame,id,x,y,width,height,score."
_USUAL = ("frame", "id", "left", "top", "width", "height", "score", "class", "visible")
_SPELLINGS = {  # of a header's names, in lower case and without punctuation
    "frame": "(frame|fr|image)(id|idx|index|no|num|number)?",
    "id": "(track|tracker|object|target)?id|track|identity",
    "left": "(b?box|bb)?(left|x|x0|x1|xmin|minx|xtl)",
    "top": "(b?box|bb)?(top|y|y0|y1|ymin|miny|ytl)",
    "right": "(b?box|bb)?(right|x1|x2|xmax|maxx|xbr)",
    "bottom": "(b?box|bb)?(bottom|y1|y2|ymax|maxy|ybr)",
    "middle_x": "cx|xc|xcent(er|re)|cent(er|re)x",
    "middle_y": "cy|yc|ycent(er|re)|cent(er|re)y",
    "width": "(b?box|bb)?(w|width)",
    "height": "(b?box|bb)?(h|height)",
    "score": "(det|detection)?(score|conf|confidence)|prob|probability|flag|mark|active|consider|notignored",
    "class": "(class|cls|category)(id)?",
    "visible": "vis|visible|visibility(ratio)?",
}


def is_mot(path: Path) -> bool:
    """By its name."""
    return path.name.lower().endswith((".txt", ".txt.gz"))


def read_mot(path: PathLike) -> Boxes:
    """Read labels or detections. A label is wanted if it is flagged 1, a pedestrian, and 65% visible or more.

    Parameters
    ----------
    path
        MOT text, perhaps gzipped. A header may reorder the columns, and give a box by its corners or its centre.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        with unzipped(Path(path)) as plain:
            return _read(plain)
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not text in UTF-8. {_LAYOUT}") from None
    except InputError as error:
        raise InputError(f"Can't read {path}. {error}") from None


def write_mot(path: PathLike, pictures: Iterable[SearchedPicture]) -> None:
    """Stills are numbered in their order."""
    with atomic(path) as temporary, temporary.open("w") as file:
        for number, picture in enumerate(pictures):
            frame = 1 + (number if picture.frame is None else picture.frame)
            for (x, y, width, height), score in zip(picture.found.xywh.round(2), picture.found.scores, strict=True):
                file.write(f"{frame},-1,{x + 1:.2f},{y + 1:.2f},{width:.2f},{height:.2f},{score:.5f},-1,-1,-1\n")


def write_tracks(path: PathLike, boxes: Boxes) -> None:
    """Boxes that have `ids`."""
    corners, sizes = boxes.boxes[:, :2], boxes.boxes[:, 2:] - boxes.boxes[:, :2]
    numbers = [np.hstack([corners + 1, sizes]).round(2), boxes.scores.round(5)[:, None], np.full((len(boxes), 3), -1)]
    write_table(path, [], [np.column_stack([boxes.frames + 1, boxes.ids]), *numbers])  # type: ignore[list-item]


def _read(path: Path) -> Boxes:
    text = top_of(path)
    needed = (SHORTEST_ROW - 1) * max(1, sum(line.lstrip(' "')[:1].isdigit() for line in text.splitlines()))
    sheet = Sheet(path, next((mark for mark in ";\t|, " if text.count(mark) >= needed), ","))
    rows = list(islice(sheet.rows(), HEADER_LINES))
    if not rows:
        return Boxes.of({})
    start = next((place for place, (_, cells) in enumerate(rows) if _is_box(cells)), len(rows))
    count = max((place + 1 for _, cells in rows[start:][:1] for place, cell in enumerate(cells) if cell), default=0)
    places = _places([cells for _, cells in rows[:start]], count)
    id_place = places.pop("id", 1)
    after, numeric = rows[start - 1][0] if start else 0, sorted(places.values())
    width = max(count, numeric[-1] + 1, *(len(cells) for _, cells in rows[start:]))
    body = sheet.body(after, numeric, max(count, numeric[-1] + 1), width, places["frame"])
    own = {name: body.values[:, numeric.index(place)] for name, place in places.items()}

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            raise InputError(f"Line {body.lines[wrong.argmax()]} {problem}. {_LAYOUT}")

    refuse(~np.isfinite(body.values).all(axis=1), "lacks a number")
    left, right = _span(own, "left right middle_x width")
    top, bottom = _span(own, "top bottom middle_y height")
    frames, scores, classes, visible = (own.get(name, np.ones(len(left))) for name in ("frame", *_USUAL[6:]))
    wrong = (frames < 1) | (frames >= 2**31) | (frames % 1 != 0) | (right <= left) | (bottom <= top)
    refuse(wrong, "needs a whole frame number from 1, and a width and height over 0")
    wanted = (scores != 0) & np.isin(classes, (PEDESTRIAN, UNSTATED)) & ((visible >= LEAST_VISIBLE) | (visible < 0))
    ids = _ids(body.texts.get(id_place, [""]))  # none, if a header gave that column to something else
    boxes = Boxes(frames.astype(int) - 1, np.stack([left, top, right, bottom], axis=1) - 1, scores, wanted, ids)
    return boxes[np.argsort(frames, kind="stable")]


def _ids(cells: Sequence[str]) -> np.ndarray | None:
    """None unless all are whole numbers from 0, which NumPy, pandas and spreadsheets may write as 7.0."""
    try:
        numbers = np.array([cell.replace(",", ".") for cell in cells], float)
    except ValueError:
        return None
    return (
        numbers.astype(np.int64) if ((numbers == numbers.round()) & (numbers >= 0) & (numbers < 2**53)).all() else None
    )


def _is_box(cells: list[str]) -> bool:
    """Whether a row is mostly numbers, and so no title or header, even if it has a bad cell."""
    numbers = [bool(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell.strip())) for cell in cells if cell.strip()]
    return sum(numbers) >= max(2, len(numbers) / 2)


def _places(above: list[list[str]], count: int) -> dict[str, int]:
    """The column of each quantity, by the header among the rows `above` the boxes, which have `count` cells."""
    header = next((cells for cells in reversed(above) if sum(map(bool, cells)) >= SHORTEST_ROW - 1), [])
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        plain = re.sub(r"[^a-z0-9]", "", cell.lower())
        if free := [name for name in _SPELLINGS if name not in places and re.fullmatch(_SPELLINGS[name], plain)]:
            places[free[0]] = place
    if len(places) < 2 and sum(map(bool, header)) != count:  # only a title
        places = {name: place for place, name in enumerate(_USUAL[: count if count == ROW_WITH_CLASS else 7])}
        return {name: place for name, place in places.items() if name != "id" and place < max(count, SHORTEST_ROW)}
    if not count and not header:
        raise InputError(f"No line starts with a frame number. {_LAYOUT}")
    sides = ({"left", "width"}, {"left", "right"}, {"middle_x", "width"})
    ends = ({"top", "height"}, {"top", "bottom"}, {"middle_y", "height"})
    if "frame" not in places or not all(any(pair <= set(places) for pair in axis) for axis in (sides, ends)):
        raise InputError(
            f'The header "{",".join(header)[:200]}" does not name a frame and a box. '
            "Name the columns frame, and x, y, width, height or x1, y1, x2, y2."
        )
    return places


def _span(columns: dict[str, np.ndarray], names: str) -> tuple[np.ndarray, np.ndarray]:
    """Where the boxes begin and end along one axis, from any two of the named start, end, middle and size."""
    start, end, middle, size = names.split()
    first = columns[start] if start in columns else columns[middle] - columns[size] / 2
    return first, columns[end] if end in columns else first + columns[size]
