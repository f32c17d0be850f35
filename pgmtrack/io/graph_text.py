"""The text of a graph file, with errors that point at a line."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path

from pgmtrack.errors import InputError

MAX_CHARACTERS = 2**30  # after unzipping
MAX_CELLS = 2**27  # of one table, and states of all variables together: 1 GB in float64


@dataclass(frozen=True)
class GraphText:
    path: Path
    text: str

    def error(self, position: int, problem: str) -> InputError:
        """The error for a problem at a position in the text."""
        line = self.text.count("\n", 0, position) + 1
        return InputError(f"{self.path}, line {line}: {problem}")


def read_text(path: Path) -> GraphText:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8; if it is gzipped, end its name in .gz."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}.") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} holds over {MAX_CHARACTERS:,} characters. Build so large a graph with from_tables.")
    return GraphText(path, text)
