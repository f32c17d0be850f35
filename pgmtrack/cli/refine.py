"""`pgmtrack refine`: repair a pose estimator's keypoint files."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import run_each
from pgmtrack.cli.options import ModelOptions, parse_options
from pgmtrack.cli.progress import progress_bar
from pgmtrack.errors import InputError

SHOWN_FRAMES = 10


class Task(NamedTuple):
    members: list[Path]  # one file, or an ensemble
    video: Path | None
    pins: Path | None
    output: Path


def command(
    predictions: Annotated[list[Path], Argument(metavar="PREDICTIONS...", help="Keypoint files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="A keypoint file; for several inputs, a folder.")],
    video: Annotated[Path | None, Option(help="Their video, or a folder. Its optical flow repairs more.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default the file's own, or else guessed.")] = None,
    pins: Annotated[Path | None, Option(help="Points known to be right: a keypoint file, or a folder.")] = None,
    ensemble: Annotated[bool, Option("--ensemble", help="The files are several estimates of one video.")] = False,
    model: Annotated[str, Option(help="A name or a .py file.")] = "refine",
    weights: Annotated[Path | None, Option(help="By default those beside the model, or its starting ones.")] = None,
    solver: Annotated[str, Option(help="One of `pgmtrack list solvers`.")] = "auto",
    option: ModelOptions = None,
    plot: Annotated[bool, Option(help="Draw before and after: OUT.review.png.")] = True,
) -> None:
    """Repair jumps, swaps and hidden joints in a pose estimator's keypoint files."""
    from pgmtrack.io.atomic import refuse_overwrite
    from pgmtrack.tracking.review import Companions

    tasks = _tasks(predictions, video, pins, output, ensemble)
    frame_files = [file for task in tasks for member in task.members for file in member.glob("*.json")]
    written = [path for task in tasks for path in (task.output, *Companions.of(task.output))]
    refuse_overwrite(
        written,
        [skeleton, weights, *frame_files, *(p for task in tasks for p in (*task.members, task.video, task.pins))],
    )
    limbs, fitted = pg.read_skeleton(skeleton) if skeleton else None, pg.read_weights(weights) if weights else None
    options = parse_options(option)
    for name in options.keys() & signature(pg.refine).parameters.keys():
        raise InputError(f'--option is for the options of a model, and "{name}" is not one. See `pgmtrack refine -h`.')
    refine = partial(pg.refine, skeleton=limbs, model=pg.load_model(model), weights=fitted, solver=solver, **options)
    run_each(tasks, partial(_run, refine, plot=plot), name=lambda task: task.members[0].name)


def _run(refine: Callable[..., "pg.Refinement"], task: Task, plot: bool) -> None:
    from pgmtrack.tracking.review import Companions

    task.output.parent.mkdir(parents=True, exist_ok=True)  # a bad place fails now, not after the work
    with progress_bar(f"Refining {task.members[0].name}") as report:
        result = refine(task.members, video=task.video, pins=task.pins, progress=report)
    beside = Companions.of(task.output)
    pg.write_keypoints(task.output, result.keypoints)
    result.write_changes(beside.changes)
    result.write_review(beside.review)
    counts = ", ".join(f"{count} {kind}" for kind, count in result.counts().items() if count) or "none"
    doubtful = ", ".join(map(str, result.doubtful_frames(SHOWN_FRAMES))) or "none"
    print(f"Wrote {task.output}. Windows solved exactly: {result.proved} of {result.windows}.")
    print(f"  Changed, of {result.changes.size} points: {counts}. See {beside.changes}.")
    print(f"  Frames most in doubt: {doubtful}. See {beside.review}.")
    if plot:
        result.plot(beside.plot)
        print(f"  Before and after: {beside.plot}.")


def _tasks(given: list[Path], video: Path | None, pins: Path | None, output: Path, ensemble: bool) -> list[Task]:
    from pgmtrack.io.formats.registry import SUFFIXES, is_folder_of_files, keypoint_files, output_format

    files = [file for path in given for file in (keypoint_files(path) if is_folder_of_files(path) else [path])]
    if not files:
        raise InputError(f"There are no keypoint files in {given[0]}.")
    groups = [files] if ensemble else [[file] for file in files]
    several = len(groups) > 1
    if several and not output.is_dir() and (output.exists() or output.suffix.lower() in SUFFIXES):
        raise InputError(f"With several files, -o is a folder, not {output}. If they are of one video, add --ensemble.")
    in_folder = several or output.is_dir() or not (output.suffix or output.exists())
    if not in_folder:
        output_format(output)
    firsts = [group[0] for group in groups]
    videos = _videos(firsts, video)
    pinned = _pins(firsts, videos, pins)
    outputs = [output / _output_name(first) if in_folder else output for first in firsts]
    return list(map(Task, groups, videos, pinned, outputs))


def _output_name(file: Path) -> str:
    """The input's own, or for a format that can't be written, that of a CSV file."""
    from pgmtrack.io.formats.registry import format_of

    return file.name if format_of(file).writable else f"{file.resolve().name if file.is_dir() else file.stem}.csv"


def _videos(files: list[Path], video: Path | None) -> list[Path | None]:
    from pgmtrack.io.pairing import owner, videos_in

    if video is None or not video.is_dir():
        if video and len(files) > 1:
            raise InputError(f"With several files, --video is a folder, not {video}. For one video, add --ensemble.")
        return [video] * len(files)
    available = videos_in(video)
    found = [owner(file, available) for file in files]
    if None in found:
        raise InputError(f"{video} has no video with a name that {files[found.index(None)].name} begins with.")
    return found


def _pins(files: list[Path], videos: list[Path | None], pins: Path | None) -> list[Path | None]:
    """Pins are named for the video, or without one, for the start of the predictions' name. A file may have none."""
    from pgmtrack.io.formats.registry import is_folder_of_files, keypoint_files
    from pgmtrack.io.pairing import companions, owner

    if pins is None or not is_folder_of_files(pins):
        if pins and len(files) > 1:
            raise InputError(f"With several files, --pins is a folder with a file for each, and {pins} is not one.")
        return [pins] * len(files)
    available, names = keypoint_files(pins), [video or file for video, file in zip(videos, files, strict=True)]
    own = companions(list(dict.fromkeys(names)), available)
    found = [own.get(name) or owner(name, available) for name in names]
    if not any(found):
        raise InputError(f"No file in {pins} is named for {names[0].stem} or for another of the inputs.")
    return found
