"""Delimited text as spreadsheets save it: commas, semicolons or tabs, perhaps under a title, with blank rows."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.keypoints import BLOCK, check_size
from pgmtrack.errors import InputError

HEADER_LINES = 50  # how far down a header is looked for
LONGEST_LINE = 2**22  # characters

_MISSING = {"", "na", "n/a", "#n/a", "none", "null"}
_FORMULA = ("=", "+", "-", "@")


@dataclass(frozen=True, eq=False)
class Body:
    """The rows under a header."""

    lines: np.ndarray  # (rows,): their numbers in the file
    values: np.ndarray  # (rows, columns of numbers), with NaN for an empty cell
    texts: dict[int, list[str]]  # the other columns, by their place


@dataclass(frozen=True)
class Sheet:
    """A file and its separator."""

    path: Path
    separator: str

    @classmethod
    def find(cls, path: Path, keyword: str) -> "Sheet | None":
        """The sheet, if a cell near its top is the regular expression `keyword`. The separator is what follows it."""
        with path.open(encoding="utf-8-sig") as file:
            lines = list(islice(iter(partial(file.readline, LONGEST_LINE), ""), HEADER_LINES))
        if max(map(len, lines), default=0) == LONGEST_LINE:
            raise InputError(f"A line is longer than {LONGEST_LINE:,} characters, the most that a table's may be.")
        top = "".join(lines)
        match = re.search(rf"""(?:^|[,;\t|]) *"?(?:{keyword}) *"? *([,;\t|])""", top, re.IGNORECASE | re.MULTILINE)
        return cls(path, match[1]) if match else None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of every row that is not blank."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            yield from self._rows(file)

    def body(self, after: int, numeric: Sequence[int], least: int, width: int) -> Body:
        """What follows line `after`. A row has `least` to `width` cells, and numbers in the columns `numeric`."""
        rows = self._line_count()
        check_size(rows * len(numeric) // 3)
        lines, values, count = np.empty(rows, np.int64), np.empty((rows, len(numeric))), 0
        texts: dict[int, list[str]] = {column: [] for column in sorted(set(range(width)) - set(numeric))}
        with self.path.open(encoding="utf-8-sig") as file:
            rest = islice(file, after, None)
            while block := list(islice(rest, BLOCK // width + 1)):
                if (plain := self._plain(block, numeric, width)) is None:
                    break
                done = slice(count, count := count + len(block))
                lines[done], values[done] = after + 1 + np.arange(done.start, done.stop), plain
                for column, cells in texts.items():
                    cells += [line.split(self.separator, column + 1)[column].strip() for line in block]
            for line, row in self._rows(chain(block, rest), after + count):
                if len(row) < least or any(map(str.strip, row[width:])):
                    raise InputError(
                        f"Line {line} has {len(row)} cells, and the header has {least}. "
                        "Is the file cut off, or edited there?"
                    )
                lines[count], values[count] = line, self.numbers([row[column] for column in numeric], line)
                count += 1
                for column, cells in texts.items():
                    cells.append(row[column].strip() if column < len(row) else "")
        return Body(lines[:count], values[:count], texts)

    def _line_count(self) -> int:
        """At least the number of lines, whichever way they end."""
        with self.path.open("rb") as file:
            chunks = iter(partial(file.read, 2**20), b"")
            return 1 + sum(c.count(b"\n") + (c.count(b"\r") - c.count(b"\r\n") if b"\r" in c else 0) for c in chunks)

    def _plain(self, block: list[str], numeric: Sequence[int], width: int) -> np.ndarray | None:
        """The numbers of lines as a program writes them, parsed in C; None if one needs a closer look."""
        mark, whole = self.separator, "".join(block).removesuffix("\n") + "\n"
        if '"' in whole or {line.count(mark) for line in block} != {width - 1}:
            return None
        if mark != ",":
            whole = whole.replace(",", ".").replace(mark, ",")
        filled = whole.replace(",,", ",nan,").replace(",,", ",nan,").replace(",\n", ",nan\n").split("\n")[:-1]
        try:
            values = np.loadtxt(filled, delimiter=",", comments=None, usecols=numeric, ndmin=2)
        except ValueError:
            return None
        blank = any(not block[row].replace(mark, "").strip() for row in np.flatnonzero(np.isnan(values[:, 0])))
        return None if blank or len(values) < len(block) else values

    def _rows(self, lines: Iterable[str], skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        return ((skipped + reader.line_num, row) for row in reader if any(map(str.strip, row)))

    def numbers(self, cells: Sequence[str], line: int) -> list[float]:
        """The cells' values, with NaN for an empty one."""
        try:
            return [float(cell) if cell else math.nan for cell in cells]
        except ValueError:
            return [self._number(cell.strip(), line) for cell in cells]

    def value(self, cell: str) -> int | float | str:
        """A cell that is only passed on: a number if it is one, else text."""
        try:
            return int(cell) if cell.isdecimal() else self._number(cell.strip(), line=0)
        except InputError:
            return text(cell)

    def _number(self, cell: str, line: int) -> float:
        if cell.lower() in _MISSING:
            return math.nan
        try:
            return float(cell if self.separator == "," else cell.replace(",", "."))
        except ValueError:
            raise InputError(f'Line {line} has "{cell}" where a number belongs. Correct or empty that cell.') from None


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
