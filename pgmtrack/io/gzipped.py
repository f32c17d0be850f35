"""Gzipped files, for readers that need a plain file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pgmtrack.errors import InputError

MOST_BYTES, BLOCK = 2**30, 2**20


def plain_name(path: Path) -> Path:
    """Without any .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """The file itself, or if its name ends in .gz, a temporary one with its contents."""
    if plain_name(path) == path:
        yield path
        return
    with TemporaryDirectory() as folder:
        plain = Path(folder, path.stem)
        try:
            with gzip.open(path) as source, plain.open("wb") as copy:
                while block := source.read(BLOCK):
                    if copy.write(block) and copy.tell() > MOST_BYTES:
                        raise InputError(f"It unpacks to more than {MOST_BYTES >> 30} GiB. Unpack it first.")
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError("It is not gzipped, or is cut off. Copy it again.") from None
        yield plain
