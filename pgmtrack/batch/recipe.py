"""What all the tasks of a batch share: a model with its weights and settings, which each process loads once."""

import json
import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pgmtrack.atomic import PathLike
from pgmtrack.batch.digests import Stamp, stamp
from pgmtrack.batch.loaded_code import LoadedCode
from pgmtrack.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """`load(**settings)` gives what the steps work with. `identity` differs between recipes whose results may."""

    load: Callable[..., Any]
    settings: Mapping[str, Any] = field(compare=False)
    files: tuple[Path, ...]  # those that the settings name
    stamps: tuple[Stamp, ...] = ()  # of those files
    identity: str = ""
    batch: str = ""  # random, so that a worker which outlives a batch loads the model anew for the next

    @classmethod
    def of(cls, load: Callable[..., Any], **settings: Any) -> "Recipe":
        """Load it here too, so that a wrong name or file is refused before any work."""
        files: list[Path] = []
        located = {name: _located(own, files, name == "options") for name, own in settings.items()}
        recipe = cls(load, located, tuple(files)).renewed()
        recipe.loaded()
        return recipe

    def renewed(self) -> "Recipe":
        """For the files as they are now. Every process will load it anew."""
        stamps = tuple(map(stamp, self.files))
        digests = [own.digest for own in stamps]
        try:
            identity = json.dumps([self.load.__module__, self.settings, digests], sort_keys=True)
        except TypeError as error:
            raise InputError(
                f"A batch takes its settings as names, paths, numbers and lists, which any worker can read. {error}. "
                "Save weights and skeletons to files, and give their paths."
            ) from None
        return replace(self, stamps=stamps, identity=identity, batch=secrets.token_hex(8))

    def changed_files(self) -> list[Path]:
        return [
            file for file, own in zip(self.files, self.stamps, strict=True) if stamp(file, own).digest != own.digest
        ]

    @lru_cache(maxsize=2)  # noqa: B019
    def loaded(self) -> tuple[Any, LoadedCode]:
        return self.load(**self.settings), LoadedCode()


def anchored(path: PathLike) -> Path:
    """The same file from any working folder. A link keeps its own name, after which outputs are called."""
    return Path(path).resolve() if Path(path).name in ("", "..") else Path(path).parent.resolve() / Path(path).name


def _located(value: Any, files: list[Path], is_option: bool) -> Any:
    """A setting with the files and folders that it names, such as a detector's weights among the options, anchored.

    A plain word stays as it is, since it may be a name that a file only happens to share.
    """
    if isinstance(value, Mapping):
        return {name: _located(own, files, is_option) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_located(own, files, is_option) for own in value)
    if not isinstance(value, str | os.PathLike):
        return value
    is_word = isinstance(value, str) and not {".", "/", os.sep} & set(value)
    if (is_word and not is_option) or not os.path.exists(value):  # noqa: PTH110, which unlike Path's takes any text
        return os.fspath(value)
    files.append(anchored(value))
    return value if is_word else str(files[-1])
