"""What the JSON formats share: loading, and a look at the keys that tell them apart."""

import json
import mmap
import re
from pathlib import Path
from typing import Any

from pgmtrack.errors import InputError

MOST_BYTES = 2**30  # parsed, JSON takes several times its size


def mentions(path: Path, pattern: bytes) -> bool:
    """Whether the file's bytes hold this regular expression, which is far quicker to learn than by parsing."""
    if _size(path) == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.search(pattern, content) is not None


def _size(path: Path) -> int:
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(f"{path.name} has {size:,} bytes, and JSON may have at most {MOST_BYTES:,}. Split it.")
    return size


def load(path: Path) -> Any:
    _size(path)
    try:
        return json.loads(path.read_bytes())
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}). Is it cut off, or mistyped there?") from None
