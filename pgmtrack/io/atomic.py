"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pgmtrack.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with its suffix, which becomes `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device, so it can't be written as a file. Choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Raise if an output is one of the inputs under any name, or if two outputs coincide. None is skipped."""
    sources = {_identity(path): path for path in inputs if path is not None}
    taken = set()
    for output in (path for path in outputs if path is not None):
        identity = _identity(output)
        if identity in sources:
            raise InputError(f"Writing {output} would replace the input {sources[identity]}. Choose another output.")
        if identity in taken:
            raise InputError(f"Two results would both be written to {output}. Give the inputs different names.")
        taken.add(identity)


def _identity(path: PathLike) -> object:
    """The same for all the names of one file: links, and other spellings where the disk ignores case."""
    file = Path(path)
    return (file.stat().st_dev, file.stat().st_ino) if file.exists() else file.resolve()
