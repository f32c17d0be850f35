"""The tasks of `refine`: each keypoint file, or one ensemble, with its video, its pins and its output."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.backups import hidden, protected
from pgmtrack.batch.recipe import Recipe, anchored
from pgmtrack.batch.tasks import Outcome, Progress, Step, Task, listed, names_folder, refusal, warn_of_left_out
from pgmtrack.compiler.model_files import load_model
from pgmtrack.compiler.weight_files import as_weights
from pgmtrack.errors import InputError
from pgmtrack.io.delimited import write_table
from pgmtrack.io.keypoints.registry import (
    SUFFIXES,
    is_folder_of_files,
    keypoint_files,
    output_name,
    write_keypoints,
)
from pgmtrack.io.pairing import files_by_video, nearest, videos_in, videos_of
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.solvers.registry import find_solver
from pgmtrack.tasks.refinement.inputs import check_gap
from pgmtrack.tasks.refinement.refiner import refine
from pgmtrack.tasks.refinement.review import Companions, Refinement

SHOWN_FRAMES = 10
QUALITY = "refine.quality.csv"  # the name of a batch's table, in its folder


def refine_tasks(
    predictions: PathLike | Iterable[PathLike],
    output: PathLike,
    video: PathLike | None = None,
    skeleton: PathLike | None = None,
    pins: PathLike | None = None,
    *,
    ensemble: bool = False,
    identities_only: bool = False,
    keep: Sequence[str] = (),
    max_gap: int | None = None,
    model: PathLike = "refine",
    weights: PathLike | None = None,
    solver: str = "auto",
    plot: bool = True,
    error_bars: bool = False,
    overlay: bool = False,
    **options: Any,
) -> list[Task]:
    """What `pgmtrack refine` does, for `run_tasks`. With several files, `output`, `video` and `pins` are folders."""
    given, output = listed(predictions), anchored(output)
    files = [file for path in given for file in (_inside(path) if is_folder_of_files(path) else [path])]
    if not files:
        raise InputError(f"There are no keypoint files in {given[0]}.")
    if overlay and video is None:
        raise InputError("--overlay draws on the video. Give it as --video.")
    check_gap(max_gap)
    groups = [tuple(files)] if ensemble else [(file,) for file in files]
    in_folder = names_folder(output, len(groups), " If they are of one video, add --ensemble.")
    firsts = [group[0] for group in groups]
    videos = _videos(firsts, None if video is None else anchored(video))
    pinned = _pins(firsts, videos, None if pins is None else anchored(pins))
    recipe = Recipe.of(_load, model=model, weights=weights, solver=solver, skeleton=skeleton, options=options)
    scope = {
        "identities_only": identities_only,
        "keep": [keep] if isinstance(keep, str) else [*keep],
        "max_gap": max_gap,
    }

    def task(members: tuple[Path, ...], own_video: Path | None, own_pins: Path | None) -> Task:
        first = members[0]
        try:
            written = output / output_name(first) if in_folder else output
            if video and not own_video:
                raise InputError(f"{video} has no video that {first.name} is named for.")
        except InputError as error:
            return Task(output / first.name if in_folder else output, recipe, [refusal(first, str(error))])
        writes = [written, *compress(Companions.of(written), (True, True, plot, error_bars, overlay))]
        work = partial(_refine, members, own_video, own_pins, scope, writes)
        return Task(written, recipe, [Step.of([*members, own_video, own_pins], writes, work)])

    return list(map(task, groups, videos, pinned))


def _load(
    model: str, weights: str | None, solver: str, skeleton: str | None, options: dict[str, Any]
) -> partial[Refinement]:
    find_solver(solver)
    limbs, fitted = as_skeleton(skeleton), as_weights(weights)
    file = load_model(model)
    file.check_options(options)
    return partial(refine, skeleton=limbs, model=file, weights=fitted, solver=solver, **options)


def _refine(
    members: tuple[Path, ...],
    video: Path | None,
    pins: Path | None,
    scope: dict[str, Any],
    writes: list[Path],
    loaded: partial[Refinement],
    progress: Progress,
) -> str:
    result = loaded(members, video=video, pins=pins, progress=progress, **scope)
    output, beside = writes[0], Companions.of(writes[0])
    write_keypoints(output, result.keypoints)
    result.write_changes(beside.changes)
    result.write_review(beside.review)
    counts = ", ".join(f"{count} {kind}" for kind, count in result.counts().items() if count) or "none"
    doubtful = ", ".join(map(str, result.doubtful_frames(SHOWN_FRAMES))) or "none"
    lines = [
        f"Wrote {output}. Windows solved exactly: {result.proved} of {result.windows}.",
        f"  Changed, of {result.changes.size} points: {counts}. See {beside.changes}.",
        f"  Frames most in doubt: {doubtful}. See {beside.review}.",
    ]
    if video or pins:
        lines.insert(1, f"  Video: {video or 'none'}, pins: {pins or 'none'}.")
    if beside.errors in writes:
        result.write_errors(beside.errors)
        lines.append(f"  Error bars: {beside.errors}.")
    if video and beside.overlay in writes and result.keypoints.seen.any():
        result.write_overlay(beside.overlay, video, loaded.keywords["skeleton"])
        lines.append(f"  Drew {beside.overlay}.")
    if beside.plot in writes:
        result.plot(beside.plot)
        lines.append(f"  Before and after: {beside.plot}.")
    with atomic(hidden(output, "quality")) as temporary:  # kept for the table of a rerun that skips this file
        temporary.write_text(json.dumps(result.quality()))
    return "\n".join(lines)


def write_quality(path: PathLike, outcomes: Iterable[Outcome]) -> None:
    """Write one CSV table for a batch of `refine`, with a row for each outcome of `run_tasks`, skipped or not."""
    rows = []
    for outcome in outcomes:
        record, row = hidden(outcome.output, "quality"), {"file": outcome.output.name}
        with suppress(OSError, ValueError):
            row |= {} if outcome.errors else json.loads(record.read_bytes())
        rows.append(row | {"error": " ".join(outcome.errors.values())})
    columns = max((list(row) for row in rows), key=len) if rows else []
    with protected([path]):
        write_table(path, [columns, *([row.get(column, "") for column in columns] for row in rows)])


def _inside(folder: Path) -> list[Path]:
    """A file that was cut inside its header looks like any other table, so say which were left out."""
    files = keypoint_files(folder)
    known = {folder / QUALITY, *files, *(path for file in files for path in Companions.of(file))}
    known |= {file.with_suffix(".csv") for file in files if file.suffix == ".h5"}  # DeepLabCut's second copy
    others = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path not in known)
    warn_of_left_out(folder, others, "as no known kind of keypoints")
    return files


def _videos(files: list[Path], video: Path | None) -> list[Path | None]:
    if video and video.is_dir():
        return videos_of(files, videos_in(video))
    if video and len(files) > 1:
        raise InputError(f"With several files, --video is a folder, not {video}. For one video, add --ensemble.")
    return [video] * len(files)


def _pins(files: list[Path], videos: list[Path | None], pins: Path | None) -> list[Path | None]:
    """Pins are named for the video, or without one, for the start of the predictions' name. A file may have none."""
    if pins is None or not is_folder_of_files(pins):
        if pins and len(files) > 1:
            raise InputError(f"With several files, --pins is a folder with a file for each, and {pins} is not one.")
        return [pins] * len(files)
    available, names = _inside(pins), [video or file for video, file in zip(videos, files, strict=True)]
    own: dict[Path, Path | None] = dict(files_by_video(list(dict.fromkeys(names)), available))
    rest = [file for file, video in zip(files, videos, strict=True) if not video and file not in own]
    served = {found: name for name, found in own.items()}
    for file, found in zip(rest, videos_of(rest, available), strict=True):
        if found and served.setdefault(found, file) != file:
            raise InputError(f"{found} could be for {served[found]} or for {file}. Give their videos as --video.")
        own[file] = found
    named = {path.stem: path for path in pins.iterdir() if path.suffix.lower() in SUFFIXES}
    chosen = [own.get(name) or named.get(name.stem) for name in names]  # reading one of no known kind gives the cause
    if stray := _without_owner(set(available) - {*chosen, *files}, names):
        raise InputError(
            f"{stray[0]} is named for none of the inputs, so its pins would not be used. "
            f"Name it as its input or video is named, such as {names[0].stem}.csv, or move it out of {pins}."
        )
    if not any(chosen):
        raise InputError(f"No file in {pins} is named for {names[0].stem} or for another of the inputs.")
    return chosen


def _without_owner(pins: set[Path], names: list[Path]) -> list[Path]:
    """A batch may be part of a folder, and pins for the rest of that folder are no mistake."""
    stems, ordered = {name.stem for name in names}, sorted(pins)
    beside = {
        path.stem: path for folder in {name.parent for name in names} for path in folder.iterdir() if path not in pins
    }
    others = [path for stem, path in beside.items() if stem not in stems]
    # Pins are named after a video, and predictions are named after either.
    taken = {pin for pin, fits in nearest(others, list({pin.stem: pin for pin in ordered}.values())) if fits}
    return [
        pin for pin, (_, fits) in zip(ordered, nearest(ordered, others), strict=True) if not fits and pin not in taken
    ]
