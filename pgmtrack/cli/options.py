"""Options that commands share, above all `--option NAME=VALUE`: those of a model file's `model` function."""

import json
from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any

from typer import Option

from pgmtrack.errors import InputError

ModelOptions = Annotated[
    list[str] | None, Option("--option", metavar="NAME=VALUE", help="An option of the model. May be repeated.")
]
SolverName = Annotated[str, Option(help="One of `pgmtrack list solvers`.")]
Device = Annotated[str | None, Option(metavar="NAME", help='A torch device for the heavy work, such as "cuda".')]
_OF_COMMANDS = {"model", "weights", "solver", "skeleton", "video", "labels", "predictions", "pins", "progress"}


def parse_options(pairs: list[str] | None, taker: Callable[..., Any] | None = None) -> dict[str, Any]:
    """A value is JSON, such as 6, true or [1, 2], or else text. No name may be a parameter of the `taker`."""
    reserved = _OF_COMMANDS | set(signature(taker).parameters if taker else ())
    options = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f'--option takes NAME=VALUE, such as types=6, and not "{pair}".')
        if name.strip() in reserved:
            raise InputError(
                f'"{name.strip()}" belongs to the command, not to the model. See --help for how to give it.'
            )
        try:
            options[name.strip()] = json.loads(text.lower() if text in ("True", "False") else text)
        except json.JSONDecodeError:
            options[name.strip()] = text
    return options
