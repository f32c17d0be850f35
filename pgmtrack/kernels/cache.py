"""Where compiled kernels are kept: `PGMTRACK_CACHE`, or else the user's cache folder.

Generated kernels always go there. The library's own lie beside their source, unless the installation is read-only.
"""

import atexit
import os
import shutil
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs


def cache_folder() -> Path:
    """A folder that exists and can be written to."""
    return _writable(Path(os.environ.get("PGMTRACK_CACHE") or platformdirs.user_cache_dir("pgmtrack")))


def redirect_numba() -> None:
    """Give numba the cache folder if it can't write beside the kernels, and was given no other."""
    config: Any = numba.config  # its settings are made at import, so a type checker sees none
    if not config.CACHE_DIR and not os.access(Path(__file__).parent, os.W_OK):
        config.CACHE_DIR = str(cache_folder())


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
