"""The text of a graph file, with errors that point at a line."""

import gzip
import io
import zlib
from dataclasses import dataclass
from pathlib import Path

from pgmtrack.errors import InputError

MAX_BYTES = 2**30  # after unzipping
MAX_CELLS = 2**27  # of one table, and states of all variables together: 1 GB in float64
MAX_SCOPE = 60  # variables of one table; NumPy has 64 axes
_READ_UNCHECKED = 2**25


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
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(_READ_UNCHECKED)
            if len(content) == _READ_UNCHECKED:  # skipping to the limit takes no memory, even in a gzipped file
                file.seek(MAX_BYTES)
                if file.read(1):
                    raise InputError(f"{path} holds over {MAX_BYTES:,} bytes. Build so large a graph with from_tables.")
                file.seek(len(content))
                content += file.read()
        return GraphText(path, io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read())
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8; if it is gzipped, end its name in .gz."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}.") from None
