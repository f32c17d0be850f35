"""What the JSON formats share: loading, and a look at the keys that tell them apart."""

import json
import mmap
import re
from pathlib import Path
from typing import Any

from pgmtrack.errors import InputError


def mentions(path: Path, pattern: bytes) -> bool:
    """Whether the file's bytes hold this regular expression, which is far quicker to learn than by parsing."""
    if path.stat().st_size == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return re.search(pattern, content) is not None


def load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}). Is it cut off?") from None
