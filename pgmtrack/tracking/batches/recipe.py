"""What all the tasks of a batch share: a model with its weights and settings, which each process loads once."""

import json
import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from pgmtrack.errors import InputError
from pgmtrack.io.atomic import PathLike
from pgmtrack.tracking.batches.digests import stamp
from pgmtrack.tracking.batches.loaded_code import LoadedCode


@dataclass(frozen=True)
class Recipe:
    """`load(**settings)` gives what the steps work with. `identity` differs between recipes whose results may."""

    load: Callable[..., Any]
    settings: Mapping[str, Any] = field(compare=False)
    files: tuple[Path, ...]  # those that the settings name
    identity: str
    batch: str  # random, so that a worker which outlives a batch loads the model anew for the next

    @classmethod
    def of(cls, load: Callable[..., Any], **settings: Any) -> "Recipe":
        """Load it here too, so that a wrong name or file is refused before any work."""
        files: list[Path] = []
        located = _located(settings, files)
        try:
            identity = json.dumps([load.__module__, located, [stamp(file).digest for file in files]], sort_keys=True)
        except TypeError as error:
            raise InputError(
                f"A batch takes its settings as names, paths, numbers and lists, which any worker can read. {error}. "
                "Save weights and skeletons to files, and give their paths."
            ) from None
        recipe = cls(load, located, tuple(files), identity, secrets.token_hex(8))
        recipe.loaded()
        return recipe

    @lru_cache(maxsize=2)  # noqa: B019
    def loaded(self) -> tuple[Any, LoadedCode]:
        return self.load(**self.settings), LoadedCode()


def anchored(path: PathLike) -> Path:
    """The same file from any working folder. A link keeps its own name, after which outputs are called."""
    return Path(path).resolve() if Path(path).name in ("", "..") else Path(path).parent.resolve() / Path(path).name


def _located(value: Any, files: list[Path]) -> Any:
    """A setting with the files that it names, such as a detector's weights among a model's options, anchored."""
    if isinstance(value, Mapping):
        return {name: _located(own, files) for name, own in sorted(value.items())}
    if isinstance(value, list | tuple):
        return type(value)(_located(own, files) for own in value)
    if isinstance(value, os.PathLike) or (isinstance(value, str) and Path(value).suffix):
        if not os.path.exists(value):  # noqa: PTH110, which unlike Path's takes any text
            return os.fspath(value)
        files.append(anchored(value))
        return str(files[-1])
    return value
