"""The tasks of `triangulate`: each recording's files, one for each camera, with their pins and their output."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pgmtrack.atomic import PathLike
from pgmtrack.batch.recipe import Recipe, anchored
from pgmtrack.batch.tasks import Progress, Step, Task, listed, names_folder, warn_of_left_out
from pgmtrack.compiler.model_files import load_model
from pgmtrack.compiler.weight_files import as_weights
from pgmtrack.errors import InputError
from pgmtrack.io.calibration import read_calibration
from pgmtrack.io.camera_files import names_camera, recordings
from pgmtrack.io.keypoints.registry import is_folder_of_files, keypoint_files, output_format, write_keypoints
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.io.trc import check_trc, write_trc
from pgmtrack.tasks.triangulation.results import Triangulation
from pgmtrack.tasks.triangulation.triangulator import triangulate


class Outputs(NamedTuple):
    points: Path
    errors: Path
    trc: Path | None
    plot: Path | None


def triangulate_tasks(
    predictions: PathLike | Iterable[PathLike],
    output: PathLike,
    calibration: PathLike,
    skeleton: PathLike | None = None,
    pins: PathLike | Iterable[PathLike] | None = None,
    *,
    shifts: Mapping[str, int] | None = None,
    fps: float | None = None,
    unit: str | None = None,
    model: PathLike = "triangulate",
    weights: PathLike | None = None,
    plot: bool = True,
    **options: Any,
) -> list[Task]:
    """What `pgmtrack triangulate` does, for `run_tasks`. With several recordings, `output` is a folder."""
    cameras, output = read_calibration(calibration), anchored(output)
    names, unit, as_trc = [camera.name for camera in cameras], unit or cameras[0].unit, output.suffix.lower() == ".trc"
    pinned = _files(pins, names, strict=True) if pins else []
    groups = recordings([file for file in _files(predictions, names) if file not in pinned], names)
    if as_trc or fps is not None:
        check_trc(fps, unit)
    if output.suffix and not as_trc and not output.is_dir() and len(groups) == 1:
        output_format(output, solid=True)
    in_folder = names_folder(
        output.with_suffix(".csv") if as_trc else output, len(groups), " They are of several recordings."
    )
    pins_of = {next(iter(groups)): pinned} if len(groups) == 1 else _pins(pinned, names, groups)
    settings = {
        "calibration": Path(calibration),
        "skeleton": skeleton,
        "shifts": dict(shifts or {}),
        "options": options,
    }
    recipe = Recipe.of(_load, model=model, weights=weights, **settings)

    def task(recording: Path, files: list[Path]) -> Task:
        points = output / f"{recording.name}.csv" if in_folder else output
        trc = points if as_trc else points.with_suffix(".trc") if fps else None
        outputs = Outputs(
            points, points.with_suffix(".errors.csv"), trc, points.with_suffix(".views.png") if plot else None
        )
        work = partial(_triangulate, tuple(files), tuple(own := pins_of.get(recording, [])), outputs, fps, unit)
        return Task(points, recipe, [Step.of([*files, *own], dict.fromkeys(outputs), work)])

    return [task(recording, files) for recording, files in groups.items()]


def _files(given: PathLike | Iterable[PathLike], cameras: list[str], strict: bool = False) -> list[Path]:
    """Unless it is `strict`, a folder may also hold files of no camera, such as earlier results."""
    files = []
    for path in (paths := listed(given)):
        inside = _inside(path, cameras) if is_folder_of_files(path) else None
        named = [file for file in inside or () if strict or names_camera(file, cameras)] or inside
        warn_of_left_out(path, set(inside or ()) - set(named or ()), "as named for no camera")
        files += [path] if named is None else named
    if not files:
        raise InputError(f"There are no keypoint files in {paths[0]}.")
    return files


def _inside(folder: Path, cameras: list[str]) -> list[Path]:
    """Its keypoint files, or if none is named for a camera, those of the cameras' own folders, as SLEAP keeps them."""
    files = keypoint_files(folder)
    if any(names_camera(file, cameras) for file in files):
        return files
    views = [own for own in sorted(folder.glob("[!.]*")) if own.is_dir() and names_camera(own, cameras)]
    return [file for view in views for file in keypoint_files(view)] or files


def _pins(files: list[Path], cameras: list[str], known: Iterable[Path]) -> dict[Path, list[Path]]:
    """Among several recordings, pins go by the recording's name, whatever their folder."""
    named, found = {recording.name: recording for recording in known}, dict[Path, list[Path]]()
    for file in files:
        if (name := next(iter(recordings([file], cameras))).name) not in named:
            example = f"{next(iter(named))}-{cameras[0]}.csv"
            raise InputError(f"{file} is named for none of the recordings. Name it as the predictions are: {example}.")
        found.setdefault(named[name], []).append(file)
    return found


def _load(
    model: str, weights: str | None, calibration: str, skeleton: str | None, shifts: Any, options: dict[str, Any]
) -> Callable[..., Triangulation]:
    file = load_model(model)
    file.check_options(options)
    loaded = {"calibration": read_calibration(calibration), "skeleton": as_skeleton(skeleton), "shifts": shifts}
    return partial(triangulate, model=file, weights=as_weights(weights), **loaded, **options)


def _triangulate(
    files: tuple[Path, ...],
    pins: tuple[Path, ...],
    outputs: Outputs,
    fps: Any,
    unit: Any,
    loaded: Callable[..., Triangulation],
    progress: Progress,
) -> str:
    result = loaded(files, pins=pins, progress=progress)
    if outputs.points != outputs.trc:
        write_keypoints(outputs.points, result.keypoints)
    if outputs.trc:
        write_trc(outputs.trc, result.keypoints, fps, unit)
    write_keypoints(outputs.errors, result.errors)
    count, frames = len(result.keypoints.individuals), len(result.keypoints.frames)
    written = " and ".join(map(str, dict.fromkeys(filter(None, (outputs.points, outputs.trc)))))
    lines = [
        f"Wrote {written}: {count} individual{'s' * (count > 1)} in {frames} frames. Error bars: {outputs.errors}."
    ]
    lines += [
        f"  {name}: {own.used:.0%} of its poses used, {own.pixels:.1f} pixels off. "
        f"Of their points, {own.swapped:.0%} swapped and {own.doubted:.0%} not believed."
        for name, own in result.agreement.items()
    ]
    if outputs.plot:
        result.plot(outputs.plot)
        lines.append(f"  In each view and in 3-D: {outputs.plot}.")
    return "\n".join(lines)
