"""Outputs that appear whole or not at all, and never in place of an input."""

import io
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pgmtrack.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with its suffix, which becomes `path` if the block succeeds.

    An error in writing, such as a full disk, names `path`. For a library that may not raise one, see `buffered`.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device, so it can't be written as a file. Choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f"{_partial_name(target)}-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # a network disk may only now say that it is full
        temporary.replace(target)
    except OSError as error:
        if error.filename and temporary.name not in f"{error.filename} {getattr(error, 'filename2', '')}":
            raise  # about another file, which the block was reading
        cause = os.strerror(error.errno) if error.errno else str(error).rstrip(".")
        outcome = "the old file is unchanged" if target.exists() else "it was not written"
        raise OSError(error.errno, f"{cause}, so {outcome}", os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def buffered(path: PathLike) -> Iterator[io.BytesIO]:
    """Yield a file in memory, which becomes `path`. On a full disk HDF5 may crash, and Pillow cuts a JPEG silently."""
    buffer = io.BytesIO()
    yield buffer
    with atomic(path) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def remove_partial(paths: Iterable[Path]) -> None:
    """Delete what `atomic` left of these outputs in a process that was killed."""
    targets = [path.resolve() for path in paths]
    ours = {target.with_name(_partial_name(target)) for target in targets}
    for folder in {target.parent for target in targets}:
        for left in folder.glob(".partial-*"):
            if left.with_name("-".join(left.name.split("-")[:2])) in ours:
                left.unlink(missing_ok=True)


def _partial_name(target: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(target.name)):08x}"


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
