"""What `track`, `refine` and `detect` share: the options of a batch, and its report."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Annotated

from typer import Option

import pgmtrack as pg
from pgmtrack.cli.progress import progress_bar, shortened
from pgmtrack.errors import PgmtrackError

Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, help="Inputs at a time. By default one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this `dask scheduler`.")]
Force = Annotated[bool, Option("--force", help="Also make again the outputs that are up to date.")]


def run_batch(
    title: str,
    tasks: "Sequence[pg.Task]",
    jobs: int | None,
    scheduler: str | None,
    force: bool,
    device: str | None = None,
    conclude: "Callable[[list[pg.Outcome]], object]" = lambda outcomes: None,
) -> None:
    """Say what becomes of each task, and at the end fail with the cause for every input that gave no result."""
    from pgmtrack.batch.executors import dask_workers

    inputs = sum(len(task.steps) for task in tasks)

    def report(outcome: pg.Outcome) -> None:
        about = f"{outcome.output.name}: " if len(tasks) > 1 else ""
        for warning in outcome.warnings:
            print(shortened(f"Warning: {about}{warning}"), file=sys.stderr)
        if outcome.summary:
            print(shortened(outcome.summary), flush=True)
        if len(tasks) > 1:
            for source in outcome.errors:
                print(shortened(f"No result for {source}."), file=sys.stderr)

    workers = dask_workers(scheduler) if scheduler else nullcontext()
    with _exit_on_termination(), workers as executor, progress_bar(title) as progress:
        outcomes = pg.run_tasks(
            tasks, executor, jobs=jobs, force=force, device=device, report=report, progress=progress
        )
    if skipped := [outcome.output for outcome in outcomes if outcome.status == "skipped"]:
        which = f"{skipped[0]}, which is" if len(skipped) == 1 else f"{len(skipped)} of {len(tasks)} outputs, which are"
        print(shortened(f"Skipped {which} up to date. To redo the work, add --force."))
    conclude(outcomes)
    errors = [pair for outcome in outcomes for pair in outcome.errors.items()]
    if errors and inputs == 1:
        raise PgmtrackError(errors[0][1])
    if errors:
        causes = [f"{path}: {cause.removeprefix(f'{path}: ')}" for path, cause in errors]
        raise PgmtrackError("\n".join([f"{len(errors)} of {inputs} inputs gave no result.", *causes]))


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """So that `kill` ends the worker processes too, and leaves no partial file."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
