"""Delimited text as spreadsheets save it: commas, semicolons or tabs, perhaps under a title, with blank rows.

pandas parses a large table that a program wrote. Any other goes through `csv`, since pandas takes longer to import
than a small file to read, pads a row that was cut, and can't name the line of a bad cell. It also writes
numbers far more slowly than orjson.
"""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.keypoints import BLOCK, check_size, row_blocks
from pgmtrack.errors import InputError

HEADER_LINES = 50  # how far down a header is looked for
LONGEST_LINE = 2**22  # characters
LARGE_BYTES = 2**22  # from here on, pandas makes up for its import
TAIL_BYTES = 2**16  # the last number is compared with those of its column in so much of the file

_MISSING = ("", "na", "n/a", "#n/a", "none", "null")
_FORMULA = ("=", "+", "-", "@")
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{_OTHER_MARK[mark]}\d*)?") for mark in ".,"}


@dataclass(frozen=True, eq=False)
class Body:
    """The rows under a header."""

    lines: np.ndarray  # (rows,): their numbers in the file
    values: np.ndarray  # (rows, columns of numbers), with NaN for an empty cell
    texts: dict[int, list[str]]  # the other columns, by their place
    sheet: "Sheet"  # with the decimal mark that the numbers showed


@dataclass(frozen=True)
class Sheet:
    """A file, its separator, and its decimal mark if that is known."""

    path: Path
    separator: str
    decimal: str | None = None

    @classmethod
    def find(cls, path: Path, keyword: str) -> Self | None:
        """The sheet, if a cell near its top is the regular expression `keyword`. The separator is what follows it."""
        pattern = rf"""(?:^|[,;\t|]) *"?(?:{keyword}) *"? *([,;\t|])"""
        match = re.search(pattern, top_of(path), re.IGNORECASE | re.MULTILINE)
        return cls(path, match[1]) if match else None

    def rows(self, after: int = 0) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of every row that is not blank."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(islice(file, after, None), delimiter=self.separator, skipinitialspace=True)
            yield from ((after + reader.line_num, row) for row in reader if any(map(str.strip, row)))

    def body(self, after: int, numeric: Sequence[int], least: int, width: int, frames: int) -> Body:
        """What follows line `after`. A row has `least` to `width` cells, and numbers in the sorted `numeric`.

        `frames` is the column of frame numbers.
        """
        lines, commas = self._count(after)
        check_size(lines * len(numeric) // 3)
        others = sorted(set(range(width)) - set(numeric))
        regular = self.separator == "," and commas == lines * (width - 1) and self.path.stat().st_size > LARGE_BYTES
        body = self._by_pandas(after, numeric, others, lines) if regular else None
        if body is None:
            sheet = replace(self, decimal=self._decimal_mark(after, numeric))
            body = sheet._by_rows(after, numeric, others, lines, least)
            sheet._refuse_unclear_frames(after, frames)
        if len(body.lines):
            self._refuse_cut_number(numeric, body.lines)
        return body

    def number(self, cell: str, line: int) -> float:
        """A cell's value: NaN if it is empty, and without any marks between its thousands."""
        plain = cell = cell.strip()
        if cell.lower() in _MISSING:
            return math.nan
        if marks := [mark for mark in ".," if mark != self.decimal and mark in cell]:
            if not _GROUPED[marks[0]].fullmatch(cell):
                plain = cell.replace(",", ".") if self.decimal is None else "?"
            elif self.decimal is None:
                raise InputError(
                    f'In "{cell}" on line {line}, "{marks[0]}" may mark thousands or decimals. '
                    "Save the file without separators of thousands, or with another number of decimals."
                )
            else:
                plain = cell.replace(marks[0], "")
        try:
            return float(plain.replace(",", "."))
        except ValueError:
            mark = f' The other numbers have "{self.decimal}" before their decimals.' * bool(marks and self.decimal)
            raise InputError(
                f'Line {line} has "{cell}" where a number belongs.{mark} Correct or empty that cell.'
            ) from None

    def value(self, cell: str) -> int | float | str:
        """A cell that is only passed on: a number if it is one, else text."""
        try:
            return int(cell) if cell.isdecimal() else self.number(cell, line=0)
        except InputError:
            return text(cell)

    def _count(self, after: int) -> tuple[int, int]:
        """The lines and the commas below line `after`."""
        lines, commas, last = 0, 0, "\n"
        with self.path.open(encoding="utf-8-sig") as file:
            for _ in islice(file, after):
                pass
            for last in iter(partial(file.read, 2**18), ""):
                codes = np.frombuffer(last.encode(), np.uint8)
                lines += int(np.count_nonzero(codes == ord("\n")))
                commas += int(np.count_nonzero(codes == ord(",")))
        return lines + (last[-1] != "\n"), commas

    def _by_pandas(self, after: int, numeric: Sequence[int], others: list[int], lines: int) -> Body | None:
        """None if a row needs a closer look. With the commas counted, a short row implies a long one, which fails."""
        import pandas as pd

        kinds: dict[int, type] = dict.fromkeys(numeric, float) | dict.fromkeys(others, object)
        options: dict[str, Any] = {"na_values": {column: ["", "nan", "NaN"] for column in numeric}, "dtype": kinds}
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):  # since when it is exact unasked
            options["float_precision"] = "round_trip"
        try:
            table = pd.read_csv(self.path, header=None, skiprows=after, keep_default_na=False, quoting=3, **options)
        except ValueError:
            return None
        if table.shape != (lines, len(kinds)):
            return None
        values, columns = np.empty((lines, len(numeric))), [table[column].to_numpy() for column in numeric]
        for block in row_blocks(values):  # which is turned while it is in the cache
            values[block] = np.transpose([column[block] for column in columns])
        texts = {column: list(map(str.strip, table[column].tolist())) for column in others}
        blank = (not any(own[row] for own in texts.values()) for row in np.flatnonzero(np.isnan(values).all(axis=1)))
        if any(blank) or any('"' in "".join(own) for own in texts.values()):
            return None
        return Body(after + 1 + np.arange(lines), values, texts, replace(self, decimal="."))

    def _by_rows(self, after: int, numeric: Sequence[int], others: list[int], most: int, least: int) -> Body:
        lines, values, width = list[int](), np.empty((most, len(numeric))), len(numeric) + len(others)
        texts: dict[int, list[str]] = {column: [] for column in others}
        for line, row in self.rows(after):
            if len(row) < least or any(map(str.strip, row[width:])):
                raise InputError(
                    f"Line {line} has {len(row)} cells, where {least} are expected. Is it cut off, or edited there?"
                )
            values[len(lines)] = self._numbers([row[column] or "nan" for column in numeric], line)
            lines.append(line)
            for column, cells in texts.items():
                cells.append(row[column].strip() if column < len(row) else "")
        return Body(np.array(lines, np.int64), values[: len(lines)], texts, self)

    def _numbers(self, cells: list[str], line: int) -> np.ndarray | list[float]:
        if self.decimal == "." or "." not in "".join(cells):
            try:
                return np.fromiter(map(float, cells), np.float64, len(cells))
            except ValueError:
                pass
        return [self.number(cell, line) for cell in cells]

    def _decimal_mark(self, after: int, numeric: Sequence[int]) -> str | None:
        """The first mark that can't separate thousands, or else one that most numbers have, as in 184,512."""
        counts, filled, late = dict.fromkeys(".,", 0), 0, set()
        for _, row in self.rows(after):
            for cell in (row[column].strip() for column in numeric if column < len(row)):
                filled += bool(cell)
                if (place := max(cell.rfind("."), cell.rfind(","))) >= 0:
                    if not _GROUPED[cell[place]].fullmatch(cell):
                        return cell[place]
                    counts[cell[place]] += 1
                    if len(cell.lstrip("+-")) > len("1,138"):  # a picture may well be over 1,000 pixels wide
                        late.add(cell[place])
        usual = (mark for mark in late if 2 * counts[mark] > filled)
        return next(usual, "." if self.separator == "," else None)

    def _refuse_unclear_frames(self, after: int, column: int) -> None:
        """Beside decimal commas, 2,000 may be frame 2 or 2000, unless another frame is written like 0,000."""
        if self.decimal is None or (self.separator, self.decimal) == (",", "."):
            return
        marked = {line: row[column].strip() for line, row in self.rows(after) if self.decimal in row[column]}
        if marked and all(map(_GROUPED[self.decimal].fullmatch, marked.values())):
            line = min(marked)
            raise InputError(
                f'In the frame number "{marked[line]}" on line {line}, "{self.decimal}" may mark thousands or '
                "decimals. Save the frame numbers as digits alone."
            )

    def _refuse_cut_number(self, numeric: Sequence[int], lines: np.ndarray) -> None:
        """Programs end the last line, and people may not. It counts as cut if its last number is unusually short."""
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - TAIL_BYTES))
            tail = file.read().decode(errors="ignore")
        rows = [line.split(self.separator) for line in tail.splitlines()[-len(lines) :]]
        if tail[-1] in '\r\n"' or len(rows[-1]) - 1 not in numeric or not "".join(rows[-1][-2:-1]).strip():
            return
        *above, last = (row[-1].strip() for row in rows if len(row) == len(rows[-1]))
        whole_part = r"^[^.,]*[.,]?" if re.search("[.,]", "".join(above)) else "^"
        *sizes, size = (len(re.sub(whole_part, "", cell)) for cell in [*filter(None, above), last])
        if sizes and size < sorted(sizes)[len(sizes) // 4 if size < 6 else 0]:
            raise InputError(
                f'It seems cut off inside the last number of line {lines[-1]}, "{last}". Copy it again, '
                "or if that number is whole, end the line with Enter."
            )


def top_of(path: Path) -> str:
    """The first lines, in which a header is looked for."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(iter(partial(file.readline, LONGEST_LINE), ""), HEADER_LINES))
    if max(map(len, lines), default=0) == LONGEST_LINE:
        raise InputError(f"A line is longer than {LONGEST_LINE:,} characters, the most that a table's may be.")
    return "".join(lines)


def is_text(cell: str) -> bool:
    """Whether it is neither a number nor a way to say that one is missing."""
    return not re.fullmatch(r"[-+\d.,e]*|-?(nan|inf)", cell.strip().lower()) and cell.strip().lower() not in _MISSING


def text(cell: str) -> str:
    """A name as it was before `write_table` guarded it."""
    name = cell.strip()
    return name[1:] if name.startswith("'") and name[1:].startswith(_FORMULA) else name


def write_table(path: PathLike, header: Iterable[Iterable[object]], columns: Sequence[Any] = ()) -> None:
    """Write CSV: some rows, and under them columns side by side. An array (rows, n) of numbers is n columns.

    NaN is an empty cell. Text that a spreadsheet would run as a formula gets a leading quote.
    """
    rows = BLOCK // max(1, sum(each.shape[1] if _is_numbers(each) else 1 for each in columns)) + 1
    with atomic(path) as temporary, temporary.open("wb") as file:
        file.writelines(b",".join(map(_cell, row)) + b"\n" for row in header)
        for start in range(0, len(columns[0]) if columns else 0, rows):
            parts = [_cells(column[start : start + rows]) for column in columns]
            file.write(b"\n".join(map(b",".join, zip(*parts, strict=True))) + b"\n")


def _is_numbers(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 2


def _cells(column: Any) -> Iterable[bytes]:
    if _is_numbers(column):  # a JSON library finds a float's shortest exact digits 20 times as fast as `repr`
        listed = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
        return listed[2:-2].replace(b"null", b"").split(b"],[")
    spelled = {cell: _cell(cell) for cell in set(column)}
    return map(spelled.__getitem__, column)


def _cell(cell: object) -> bytes:
    if not isinstance(cell, str):
        return b"" if cell is None or cell != cell else str(cell).encode()
    guarded = f"'{cell}" if cell.startswith(_FORMULA) else cell
    return ('"' + guarded.replace('"', '""') + '"' if re.search(r'[",\r\n]', cell) else guarded).encode()
