"""What DeepLabCut pickles: a table's column names, and the settings of an analysis.

`pickle.load` would run a file's code. Here no class or function is ever looked up, so only plain values come out.
"""

import io
import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

from pgmtrack.errors import InputError

MOST_BYTES = 2**24  # of settings; DeepLabCut's are a few kB


class _Plain(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise InputError(f"Its column names ask for the Python object {module}.{name}, which could run code. Use CSV.")


class _Skipping(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """For each object, a stand-in that takes what it is given and does nothing."""
        methods = ("__init__", "__call__", "__setstate__", "__setitem__", "append", "extend", "add")
        return type("Skipped", (), dict.fromkeys(methods, lambda *_, **__: None))


def unpickled(stored: bytes, unpickler: type[pickle.Unpickler] = _Plain) -> Any:
    """The lists, dictionaries, numbers and text in a pickle."""
    try:
        for step, argument, _ in pickletools.genops(bytes(stored)):
            if step.name.endswith("PUT") and argument > len(stored):  # type: ignore[operator]
                raise pickle.UnpicklingError  # the unpickler would set aside memory for that many values
        return unpickler(io.BytesIO(stored), encoding="latin-1" if unpickler is _Skipping else "utf-8").load()
    except InputError:
        raise
    except (pickle.UnpicklingError, EOFError, ValueError):
        raise InputError("Its column names are damaged. Export it again.") from None


def crop_of(table: Path) -> tuple[int, int, int, int] | None:
    """(left, top, right, bottom), if the settings beside the table can be read and say that the video was cropped."""
    analysis = re.sub(r"(_el|_bx|_sk|_ctd|_tr)*(_?filtered)?$", "", table.stem)
    for file in (table.with_name(analysis + ending) for ending in ("_meta.pickle", "includingmetadata.pickle")):
        try:
            if file.stat().st_size <= MOST_BYTES:
                document = unpickled(file.read_bytes(), _Skipping)
                settings = document.get("data", document)
                left, right, top, bottom = map(int, settings["cropping_parameters"])
                return (left, top, right, bottom) if settings["cropping"] else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
            continue
    return None
