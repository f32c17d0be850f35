"""Several inputs in one command: a bad one does not stop the others."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pgmtrack.errors import InputError, PgmtrackError

Task = TypeVar("Task")


def run_each(tasks: Sequence[Task], run: Callable[[Task], None], name: Callable[[Task], object]) -> None:
    """Run every task, and then fail with the `name` and the message of each whose input was not usable."""
    failures = []
    for task in tasks:
        try:
            run(task)
        except InputError as error:
            if len(tasks) == 1:
                raise
            failures.append(f"{name(task)}: {error}")
    if failures:
        raise PgmtrackError("\n".join([f"{len(failures)} of {len(tasks)} inputs gave no result.", *failures]))
