"""The errors that users are meant to see. Each message names the cause and a way on."""

import traceback
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

__all__ = ["InfeasibleError", "InputError", "ModelError", "PgmtrackError", "SolverError"]

Result = TypeVar("Result")
_NAMES_SHOWN = 20
_LONGEST_NAME = 200  # characters that a message quotes
_PACKAGE = str(Path(__file__).parent)


class PgmtrackError(Exception):
    """The base of them all. The command line prints these without a traceback."""


class InputError(PgmtrackError, ValueError):
    """A file, array, name or option is not usable."""


class ModelError(PgmtrackError, ValueError):
    """A model is declared wrongly, or does not fit the inputs or weights it is bound to."""


class SolverError(PgmtrackError, ValueError):
    """The chosen solver can't take this graph or this task."""


class InfeasibleError(PgmtrackError):
    """Every assignment scores -inf."""


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that is not among the `known` ones, with the nearest if one is near."""
    name, choices = str(name)[:_LONGEST_NAME], [str(choice)[:_LONGEST_NAME] for choice in known]
    near = get_close_matches(name, choices, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    listed = ", ".join(choices[:_NAMES_SHOWN]) + (", ..." if len(choices) > _NAMES_SHOWN else "")
    return f'There is no {what} "{name}".{hint}' + (f" Choose from: {listed}." if choices else "")


def failure(what: str, error: Exception) -> ModelError:
    """An exception in a user's own code, as a message with the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    place = next((frame for frame in frames if not frame.filename.startswith(_PACKAGE)), frames[-1] if frames else None)
    where = f" at {place.filename}, line {place.lineno}" if place else ""
    return ModelError(f"{what} failed{where}: {type(error).__name__}: {error}")


def explained(error: Exception) -> str:
    """Any exception as a message, without a traceback."""
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if isinstance(error, MemoryError):
        return "There is not enough memory for this input. Try a part of it."
    return str(error if isinstance(error, PgmtrackError) else failure("The work", error))


def guarded(what: str, function: Callable[..., Result], /, *args: Any, **options: Any) -> Result:
    """Call a user's function. If it fails, the error says that `what` did, and on which line."""
    try:
        return function(*args, **options)
    except (PgmtrackError, MemoryError):
        raise
    except Exception as error:
        raise failure(what, error) from error
