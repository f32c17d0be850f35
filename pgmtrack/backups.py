"""No command destroys a file that it could not make again: it keeps a copy, and says where.

Copies, and the records of what was written, lie in the hidden folder `.pgmtrack` beside the output.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from pgmtrack.atomic import PathLike, atomic, refuse_overwrite

UNRECORDED = "was already there, with no record of its making"
EDITED = "was edited or cut after it was written"
OTHER_INPUT = "was made from another input"


class Backup(NamedTuple):
    """A copy of a file that is about to be replaced."""

    path: Path
    copy: Path
    why: str

    @classmethod
    def of(cls, path: Path, why: str) -> Self:
        """Make the copy. It is named for its contents, so it replaces no other."""
        copy = hidden(path, f"{digest(path)[:8]}.bak")
        with atomic(copy) as temporary:
            shutil.copyfile(path, temporary)
        return cls(path, copy, why)

    def settle(self) -> str | None:
        """After the work: a word for the user, or none and no copy if the file is as it was."""
        if not self.path.is_file() or digest(self.path) != digest(self.copy):
            return f"{self.path} {self.why}. It is now made anew, and the old one is kept as {self.copy}."
        self.copy.unlink(missing_ok=True)
        return None


def hidden(output: Path, ending: str) -> Path:
    """The place for a copy or a record of this output."""
    return output.parent / ".pgmtrack" / f"{output.name}.{ending}"


def digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def protected(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> Iterator[None]:
    """Around a command's work: refuse to write over an input, and keep any other file that is replaced.

    Only what an earlier run wrote from the same inputs, and nobody has changed since, goes without a copy.
    None is skipped.
    """
    paths, sources = ([Path(path) for path in each if path is not None] for each in (outputs, inputs))
    refuse_overwrite(paths, sources)
    made_from = hashlib.sha256(b"\0".join(os.fsencode(path.resolve()) for path in sources)).hexdigest()
    versions = list(map(_version, paths))
    backups = [Backup.of(path, why) for path in paths if path.is_file() and (why := _why_keep(path, made_from))]
    try:
        yield
    finally:
        for message in filter(None, map(Backup.settle, backups)):
            print(f"Warning: {message}", file=sys.stderr)
        for path, version in zip(paths, versions, strict=True):
            if _version(path) != version:
                with suppress(OSError), atomic(hidden(path, "made")) as record:  # without it, the next run keeps a copy
                    record.write_text(f"{digest(path)} {made_from}")


def _why_keep(path: Path, made_from: str) -> str | None:
    try:
        contents, source = hidden(path, "made").read_text().split()
    except (OSError, ValueError):
        return UNRECORDED
    return EDITED if contents != digest(path) else OTHER_INPUT if source != made_from else None


def _version(path: Path) -> tuple[int, int] | None:
    """Differs once `atomic` has replaced the file, even by the same bytes."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None
