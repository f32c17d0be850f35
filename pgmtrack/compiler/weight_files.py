"""Fitted weights, and their file: a NumPy `.npz` of plain arrays with a JSON header. Nothing in it is pickled."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack import plugins
from pgmtrack.atomic import PathLike, atomic
from pgmtrack.errors import InputError

FORMAT, VERSION = "pgmtrack weights", 1
MOST_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class Weights(Mapping[Any, np.ndarray]):
    """A value for each key, and `about`: what they were fitted on and how, as anything that JSON can hold."""

    arrays: Mapping[Any, np.ndarray] = field(repr=False)
    about: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.arrays[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


def write_weights(path: PathLike, weights: Mapping[Any, Any]) -> None:
    """Save `Weights`, or a dictionary of them."""
    about = dict(weights.about) if isinstance(weights, Weights) else {}
    header = json.dumps({"format": FORMAT, "version": VERSION, "keys": list(weights), "about": about})
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, *map(np.asarray, weights.values()), header=header, allow_pickle=False)


def read_weights(path: PathLike) -> Weights:
    """Load what `write_weights` or `pgmtrack train` saved.

    A model may add a reader of another file ending to the entry points `pgmtrack.weight_formats`, as `parts` does for
    Yang and Ramanan's `PARSE_model.mat`.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no weights file {path}. Check the path, or make one with `pgmtrack train`.")
    if (suffix := Path(path).suffix[1:].lower()) != "npz" and suffix in plugins.names("weight_format"):
        return plugins.load("weight_format", suffix)(path)
    try:
        with zipfile.ZipFile(path) as listing:
            if sum(member.file_size for member in listing.infolist()) > MOST_BYTES:
                raise InputError(f"{path} unpacks to more than {MOST_BYTES >> 30} GiB, the limit for weights.")
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} was written by a newer pgmtrack (format {header['version']}). Upgrade to read it."
                )
            keys = [tuple(key) if isinstance(key, list) else key for key in header["keys"]]
            return Weights({key: archive[f"arr_{i}"] for i, key in enumerate(keys)}, header["about"])
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError, MemoryError):
        raise InputError(
            f"{path} is not a pgmtrack weights file, or is damaged. `pgmtrack train` writes one."
        ) from None


def as_weights(source: Mapping[Any, Any] | PathLike | None) -> Mapping[Any, Any] | None:
    """For functions that take weights, their file, or none."""
    return source if source is None or isinstance(source, Mapping) else read_weights(source)


def model_of(weights: Mapping[Any, Any] | None, usual: str) -> str:
    """The installed model that weights were fitted for, or else the `usual` one. A file never chooses code to run."""
    name = getattr(weights, "about", {}).get("model", usual)
    if name not in plugins.names("model"):
        raise InputError(f'These weights were fitted for "{name}", which is not installed. Give its file as --model.')
    return name
