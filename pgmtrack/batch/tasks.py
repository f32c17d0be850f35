"""What a batch is made of. These values travel to other processes, so they hold paths and settings, and no data."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal
from warnings import warn

from pgmtrack.atomic import PathLike
from pgmtrack.batch.recipe import Recipe, anchored
from pgmtrack.errors import InputError
from pgmtrack.io.keypoints.registry import SUFFIXES, output_format

Progress = Callable[[float, float], object]  # told the work done and the total
_SHOWN_FILES = 10


@dataclass(frozen=True)
class Step:
    """One worker's share: `work(loaded, progress)`, where `loaded` is what the task's recipe loads."""

    reads: tuple[Path, ...]  # reports name the first
    writes: tuple[Path, ...]
    work: partial[Any]  # of a function by its name and arguments by position, which tell one step from another

    @classmethod
    def of(cls, reads: Iterable[Path | None], writes: Iterable[Path | None], work: partial[Any]) -> "Step":
        return cls(tuple(filter(None, reads)), tuple(filter(None, writes)), work)


@dataclass(frozen=True)
class Task:
    """The making of one output, and of the files that go with it.

    Its one step writes them and returns a summary. Or else `gather(loaded, results)` does, from the results of
    several steps, with None for each that failed.
    """

    output: Path
    recipe: Recipe = field(repr=False)
    steps: Sequence[Step] = field(repr=False)
    gather: partial[str] | None = field(default=None, repr=False)

    @property
    def writes(self) -> list[Path]:
        return [*([self.output] if self.gather else []), *(path for step in self.steps for path in step.writes)]


@dataclass(frozen=True)
class Outcome:
    """What became of a task. `errors` has the cause for each input that gave no result."""

    output: Path
    status: Literal["written", "skipped", "failed"]
    summary: str = ""
    errors: dict[Path, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def refusal(source: Path, message: str) -> Step:
    """The step of an input that planning has found to be bad. It fails in its turn, and the others go on."""
    return Step((source,), (), partial(_refuse, message))


def _refuse(message: str, loaded: Any, progress: Progress) -> None:
    raise InputError(message)


def listed(paths: PathLike | Iterable[PathLike], each: Callable[[PathLike], Path] = anchored) -> list[Path]:
    """One path or many."""
    found = [each(paths)] if isinstance(paths, str | os.PathLike) else list(map(each, paths))
    if not found:
        raise InputError("There are no inputs. Give a file or a folder.")
    return found


def warn_of_left_out(folder: Path, paths: Iterable[Path], why: str) -> None:
    """Name what a user may have meant to be among a folder's inputs."""
    if names := sorted(path.name for path in paths if not path.name.startswith(".")):
        more = f" and {len(names) - _SHOWN_FILES} more" if len(names) > _SHOWN_FILES else ""
        warn(f"Left out of {folder}, {why}: {', '.join(names[:_SHOWN_FILES])}{more}.", stacklevel=1)


def names_folder(output: Path, inputs: int, hint: str = "") -> bool:
    """Whether the output for keypoints is a folder: it is one already, or is new and not named as a file."""
    if output.is_dir():
        return True
    if inputs == 1 and (output.suffix or output.exists()):
        output_format(output)
        return False
    if output.exists() or output.suffix.lower() in SUFFIXES:
        raise InputError(f"With several inputs, -o is a folder, and {output} names a file.{hint}")
    return True
