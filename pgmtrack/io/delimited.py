"""Delimited text as spreadsheets save it: commas, semicolons or tabs, perhaps under a title, with blank rows."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pgmtrack.errors import InputError
from pgmtrack.io.atomic import PathLike, atomic

HEADER_LINES = 50  # how far down a header is looked for

_MISSING = {"", "na", "n/a", "#n/a", "none", "null"}
_FORMULA = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Sheet:
    """A file and its separator."""

    path: Path
    separator: str

    @classmethod
    def find(cls, path: Path, keyword: str) -> "Sheet | None":
        """The sheet, if a cell near its top is the regular expression `keyword`. The separator is what follows it."""
        with path.open(encoding="utf-8-sig") as file:
            top = "".join(islice(file, HEADER_LINES))
        match = re.search(rf"""(?:^|[,;\t|]) *"?(?:{keyword}) *"? *([,;\t|])""", top, re.IGNORECASE | re.MULTILINE)
        return cls(path, match[1]) if match else None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of every row that is not blank."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            for row in reader:
                if any(map(str.strip, row)):
                    yield reader.line_num, row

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
    """A name as it was before `write_rows` guarded it."""
    name = cell.strip()
    return name[1:] if name.startswith("'") and name[1:].startswith(_FORMULA) else name


def write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """Write CSV, with NaN as an empty cell. Text that a spreadsheet would run as a formula gets a leading quote."""

    def shown(cell: object) -> object:
        if isinstance(cell, str):
            return f"'{cell}" if cell.startswith(_FORMULA) else cell
        return "" if cell != cell else cell

    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(shown, row) for row in rows)
