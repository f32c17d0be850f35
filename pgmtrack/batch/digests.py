"""SHA-256 of files and folders, by which a rerun tells what has changed."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from pgmtrack.backups import digest

LARGE_BYTES = 2**24  # a smaller file is always read again


class Stamp(NamedTuple):
    digest: str | None  # None if there is nothing to read
    status: str = ""  # of a large file: its size and its times, of which no program can set the last back


def stamp(path: Path, known: Stamp | None = None) -> Stamp:
    """A large file whose status is as `known` is not read again, so that a rerun over terabytes is quick."""
    try:
        if path.is_dir():
            return Stamp(_of_folder(path))
        if not path.is_file():  # reading a pipe or a device might never end
            return Stamp(None)
        found = path.stat()
        status = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}" if found.st_size >= LARGE_BYTES else ""
        return known if known and status and known.status == status else Stamp(digest(path), status)
    except OSError:
        return Stamp(None)


def _of_folder(folder: Path) -> str:
    inside = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__pycache__")))
    return hashlib.sha256(ascii([(path.name, stamp(path).digest) for path in inside]).encode()).hexdigest()
