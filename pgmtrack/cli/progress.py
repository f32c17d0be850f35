"""What the terminal shows: short paths, and a progress bar that leaves nothing behind and stays out of logs."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def shortened(message: str) -> str:
    """With the working folder left out of its paths, which a batch holds in full for the sake of its workers."""
    return re.sub(rf"(?<![^\s\"'(]){re.escape(os.getcwd() + os.sep)}", "", message)  # noqa: PTH109


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None]]:
    """Yield a function to call with the work done and the total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    # Rich would send what is printed meanwhile to its own stream, even if it was meant for a file.
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task(escape(title), total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
