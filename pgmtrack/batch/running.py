"""`run_tasks`: the one way that a batch runs, in this process, on this machine's cores or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pgmtrack.atomic import refuse_overwrite, remove_partial
from pgmtrack.backups import Backup
from pgmtrack.batch.attempts import Attempt, attempt
from pgmtrack.batch.digests import stamp
from pgmtrack.batch.executors import Processes, usable_cores
from pgmtrack.batch.loaded_code import code_digest
from pgmtrack.batch.receipts import Receipt, back_up, read_receipt, task_digest
from pgmtrack.batch.recipe import Recipe
from pgmtrack.batch.tasks import Outcome, Progress, Step, Task
from pgmtrack.device.choice import DeviceName, find_device
from pgmtrack.errors import InputError, PgmtrackError, explained

Call = tuple[Recipe, Step, str | None]  # and the name of a device


def run_tasks(
    tasks: Iterable[Task],
    executor: Executor | None = None,
    *,
    jobs: int | None = None,
    force: bool = False,
    device: DeviceName = None,
    report: Callable[[Outcome], object] = lambda outcome: None,
    progress: Progress = lambda done, total: None,
) -> list[Outcome]:
    """Run what `track_tasks`, `refine_tasks` or `detect_tasks` planned, and return an outcome for each task.

    A bad input fails its own task only, and raises nothing: look at each outcome's `status` and `errors`.

    Parameters
    ----------
    tasks
        Any list of planned tasks, of one kind or several.
    executor
        One in the style of `concurrent.futures`, or a Dask client. By default, processes on this machine.
    jobs
        The number of those processes. By default one for each core, or just this one with a device.
    force
        Also make again the outputs that are up to date.
    device
        A torch device for the heavy work, which each worker must have. By default that of `use_device`, or none.
    report
        Is given each outcome as it becomes known.
    progress
        Is given the number of inputs done, and of all.
    """
    if jobs is not None and (jobs < 1 or executor is not None):
        raise InputError("--jobs is a number of processes on this machine: 1 or more, and without a scheduler.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"{executor!r} is no executor. Give jobs=N, or for Dask, Client(address).")
    if isinstance(tasks, Task):
        raise InputError("run_tasks takes a list of tasks. For one, write [task].")
    device = find_device(device) if executor is None or device is None else device  # only workers need have it
    if device is not None and executor is None:
        jobs = jobs or 1  # each process would take its own share of the device's memory
    renewed = cache(Recipe.renewed)  # the model or its files may have been edited since the tasks were planned
    tasks = [replace(task, recipe=renewed(task.recipe)) for task in tasks]
    check_tasks(tasks)
    outcomes: dict[int, Outcome] = {}
    pending: dict[int, list[Backup]] = {}  # by the number of each task that is to be done
    current_code = cache(code_digest)
    for index, task in enumerate(tasks):
        receipt = read_receipt(task.output)
        if receipt and not force and receipt.holds(task, current_code):
            outcomes[index] = Outcome(task.output, "skipped")
            report(outcomes[index])
        else:
            pending[index] = list(back_up(task, receipt))

    places = [(index, number) for index in pending for number in range(len(tasks[index].steps))]
    name = None if device is None else str(device)
    calls = [(tasks[index].recipe, tasks[index].steps[number], name) for index, number in places]
    done: dict[int, dict[int, Attempt]] = {index: {} for index in pending}
    try:
        with closing(_attempts(calls, executor, jobs, progress)) as attempts:
            for call, result in attempts:
                index, number = places[call]
                done[index][number] = result
                if len(done[index]) == len(tasks[index].steps):
                    in_order = [own for _, own in sorted(done.pop(index).items())]
                    outcomes[index] = _concluded(tasks[index], in_order, pending[index])
                    report(outcomes[index])
    finally:
        remove_partial(path for index in pending for path in tasks[index].writes)
    return [outcomes[index] for index in range(len(tasks))]


def check_tasks(tasks: Sequence[Task], also_written: Sequence[Path | None] = ()) -> None:
    """Refuse outputs that coincide, or that would replace an input."""
    reads = {path for task in tasks for step in task.steps for path in step.reads}
    reads |= {file for path in reads if path.is_dir() for file in path.iterdir()}
    reads |= {file for task in tasks for file in task.recipe.files}
    refuse_overwrite([*(path for task in tasks for path in task.writes), *also_written], sorted(reads))


def _attempts(
    calls: list[Call], executor: Any, jobs: int | None, progress: Progress
) -> Generator[tuple[int, Attempt], None, None]:
    """Each call's number and result, as they finish."""
    cores = usable_cores() if len(calls) > 1 else 1
    processes = min(jobs or cores, len(calls))
    if executor is None and processes <= 1:
        for number, call in enumerate(calls):
            yield number, attempt(*call, partial(_advance, progress, number, len(calls)))
        return
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(Processes(processes, max(1, cores // processes)))
        finished: SimpleQueue[int] = SimpleQueue()
        futures = {}
        try:
            for number, call in enumerate(calls):
                futures[number] = executor.submit(attempt, *call)
                futures[number].add_done_callback(partial(lambda number, _: finished.put(number), number))
            while futures:
                progress(len(calls) - len(futures), len(calls))
                number = finished.get()
                yield number, _result(futures.pop(number))
        finally:
            for future in futures.values():
                future.cancel()


def _advance(progress: Progress, finished: int, count: int, done: float, total: float) -> None:
    progress(finished + done / max(total, 1), count)


def _result(future: Any) -> Attempt:
    try:
        return future.result()
    except PgmtrackError as error:
        return Attempt(error=str(error))
    except CancelledError:
        return Attempt(error="The scheduler stopped, or cancelled the work. Run the command again.")
    except Exception as error:
        return Attempt(error=f"Its worker was lost or could not run it. {type(error).__name__}: {error}")


def _concluded(task: Task, attempts: list[Attempt], backups: list[Backup]) -> Outcome:
    """Gather the results if the task asks for that, and if nothing failed, write its receipt."""
    errors = {step.reads[0]: own.error for step, own in zip(task.steps, attempts, strict=True) if own.error}
    warnings = [message for own in attempts for message in own.warnings]
    summary = ""
    try:
        if not all(own.error for own in attempts):
            results = [own.result for own in attempts]
            summary = task.gather(task.recipe.loaded()[0], results) if task.gather else results[0]
        if not errors:
            files = {path: known for own in attempts for path, known in own.files.items()}
            files |= {str(task.output): stamp(task.output)} if task.gather else {}
            Receipt(task_digest(task), _agreed_code(attempts), files).write(task.output)
    except (PgmtrackError, OSError) as error:
        errors[task.output] = explained(error)
    warnings += filter(None, (backup.settle() for backup in backups))
    if not summary and task.output.exists():
        warnings.append(f"{task.output} is not from this run, and may be out of date.")
    return Outcome(task.output, "failed" if errors else "written", summary, errors, tuple(dict.fromkeys(warnings)))


def _agreed_code(attempts: list[Attempt]) -> dict[str, str]:
    """Where the workers' code differed, no version is right."""
    code: dict[str, str] = {}
    for own in attempts:
        code |= {source: digest if code.get(source, digest) == digest else "" for source, digest in own.code.items()}
    return code
