"""Where compiled kernels are kept: `PGMTRACK_CACHE`, or else the user's cache folder.

Generated kernels always go there. The library's own lie beside their source, unless the installation is read-only.
"""

import atexit
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba
import platformdirs

_IMPORT = re.compile(rb"^from (pgmtrack[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    """A folder that exists and can be written to."""
    return _writable(Path(os.environ.get("PGMTRACK_CACHE") or platformdirs.user_cache_dir("pgmtrack")))


def redirect_numba() -> None:
    """Give numba the cache folder if it can't write beside the kernels, and was given no other."""
    config: Any = numba.config  # its settings are made at import, so a type checker sees none
    if not config.CACHE_DIR and not os.access(Path(__file__).parent, os.W_OK):
        config.CACHE_DIR = str(cache_folder())


def source_digest(kernel: Callable[..., Any]) -> bytes:
    """Of all that can be compiled into a kernel: its own file, and those of ours that it imports at any depth."""
    return _digest(kernel.__code__.co_filename)


@cache
def _digest(file: str) -> bytes:
    source = Path(file).read_bytes()
    digest = blake2b(source, digest_size=16)
    for module, names in _IMPORT.findall(source):  # no module imports itself in a circle, so this ends
        for name in (module, *(module + b"." + name for name in re.findall(rb"\w+", names))):
            imported = sys.modules.get(name.decode())
            if imported and not hasattr(imported, "__path__"):
                digest.update(_digest(str(imported.__file__)))
    return digest.digest()


@cache
def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warnings.warn(
            f"Can't keep compiled kernels in {folder} ({error.strerror}), so every run compiles them anew. "
            "Set PGMTRACK_CACHE to a folder that only you can write to.",
            stacklevel=1,
        )
        # Not a fixed name: the cache holds code, which another user of the machine could otherwise put there.
        folder = Path(tempfile.mkdtemp(prefix="pgmtrack-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
