"""The command line. Each command is the function `command` of the module with its name.

Those modules import heavy libraries only inside it, which keeps `--help` quick.
"""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from pgmtrack.cli.compiling import compile_notice
from pgmtrack.cli.progress import shortened
from pgmtrack.errors import PgmtrackError, explained
from pgmtrack.jit.interrupts import interruptible

# The others need not load numba.
COMPILING = ("demo", "track", "refine", "detect", "link", "triangulate", "solve", "train", "explain")
COMMANDS = (*COMPILING, "eval", "label", "convert", "list")

# Help in plain text, since importing Rich for it would double the time to start.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pgmtrack {version('pgmtrack')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Track poses, repair keypoints and solve factor graphs, exactly. Start with `pgmtrack demo`."""


for _name in COMMANDS:
    _command = import_module(f"pgmtrack.cli.{_name}").command
    app.command(_name)(compile_notice()(interruptible(_command)) if _name in COMPILING else _command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. What the user can put right ends in a message and status 1, not a traceback."""
    atexit.register(gc.freeze)  # spares the exit a search for garbage among all that was imported
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(shortened(f"Warning: {message}"), file=sys.stderr)
            app(arguments, prog_name="pgmtrack")
    except (PgmtrackError, OSError, MemoryError) as error:
        sys.exit(shortened(f"Error: {explained(error)}"))
