"""The tasks of `detect`: a file for each picture or video, or one file gathered from all of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pgmtrack.atomic import PathLike
from pgmtrack.batch.recipe import Recipe, anchored
from pgmtrack.batch.tasks import Progress, Step, Task, listed, warn_of_left_out
from pgmtrack.compiler.weight_files import as_weights, model_of
from pgmtrack.data.boxes import Detections, SearchedPicture
from pgmtrack.data.shot import Shot
from pgmtrack.errors import InputError
from pgmtrack.evaluation.overlay import draw_detections
from pgmtrack.features.ground.plane import GroundPlane, fit_ground
from pgmtrack.io.boxes.coco import write_coco
from pgmtrack.io.boxes.mot import read_mot, write_mot
from pgmtrack.io.pairing import is_overlay, videos_in
from pgmtrack.io.video.images import images_in, is_image, read_image, write_image
from pgmtrack.io.video.streams import open_video, write_video
from pgmtrack.solvers.registry import find_solver
from pgmtrack.tasks.detection.detector import Detector, load_detector

SUFFIXES = (".txt", ".json")


class Search(NamedTuple):
    """A detector, and how it is called."""

    detector: Detector
    model: str
    settings: dict[str, Any]
    ground: GroundPlane | None


def detect_tasks(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: PathLike | None = None,
    weights: PathLike | None = None,
    threshold: float | None = None,
    top: int | None = None,
    overlap: float | None = None,
    solver: str = "auto",
    ground: PathLike | None = None,
    overlay: bool = False,
    **options: Any,
) -> list[Task]:
    """What `pgmtrack detect` does, for `run_tasks`. `output` is .txt (MOT), .json (COCO), or a folder."""
    names = [file for path in listed(inputs, Path) for file in _files(path)]
    output, suffix = anchored(output), Path(output).suffix.lower()
    if suffix and suffix not in SUFFIXES and not output.is_dir():
        raise InputError(
            f"Can't write detections to {output.name}. End it in .txt (MOT) or .json (COCO), or name a folder. "
            "Make the folder first if its name has a dot."
        )
    if suffix == ".txt" and len(names) > 1 and not all(map(is_image, names)):
        raise InputError("A MOT file holds one video. For several, give -o a folder or a .json file.")
    settings = {"threshold": threshold, "top": top, "overlap": overlap, "solver": solver}
    usual = "parts" if suffix == ".json" else "star"
    recipe = Recipe.of(
        _load, model=model, usual=usual, weights=weights, ground=ground, options=options, settings=settings
    )

    def step(name: Path, drawing: Path, output: Path | None) -> Step:
        drawn = Path(f"{drawing}{'.jpg' if is_image(name) else '.mp4'}") if overlay else None
        return Step.of(
            [anchored(name)], [output, drawn], partial(_detect, anchored(name), name.as_posix(), drawn, output)
        )

    def alone(name: Path, output: Path) -> Task:
        return Task(output, recipe, [step(name, _drawings(output), output)])

    if suffix not in SUFFIXES:
        ending = ".json" if recipe.loaded()[0].detector.skeleton.joints else ".txt"
        return [alone(name, output / (name.stem + ending)) for name in names]
    if len(names) == 1:
        return [alone(names[0], output)]
    steps = [step(name, _drawings(output) / name.stem, None) for name in names]
    return [Task(output, recipe, steps, partial(_gather, output, _drawings(output) if overlay else None))]


def _files(path: Path) -> list[Path]:
    """A folder stands for its pictures, or if it has none, for its videos."""
    if not path.is_dir():
        return [path]
    if not any(is_image(file) and not is_overlay(file) for file in path.glob("[!.]*")):
        return videos_in(path) or images_in(path)
    warn_of_left_out(path, videos_in(path), "since it stands for its pictures")
    return [file for file in images_in(path) if not is_overlay(file)]


def _drawings(output: Path) -> Path:
    return output.with_name(f"{output.stem}_overlay")


def _load(
    model: str | None,
    usual: str,
    weights: str | None,
    ground: str | None,
    options: dict[str, Any],
    settings: dict[str, Any],
) -> Search:
    fitted = as_weights(weights)
    model = model or model_of(fitted, usual)
    find_solver(settings["solver"])
    detector = load_detector(model, fitted, **options)
    if ground and "ground" not in detector.model.inputs:
        raise InputError(f'The model "{model}" uses no ground plane. Leave out --ground.')
    return Search(detector, model, settings, _plane(ground) if ground else None)


def _plane(labels: str) -> GroundPlane:
    boxes = read_mot(labels)
    plane = fit_ground(boxes.boxes[boxes.wanted])
    if plane is None:
        raise InputError(f"No plane fits {labels}. --ground needs people labelled at 8 or more places on flat ground.")
    return plane


def _detect(
    source: Path, name: str, overlay: Path | None, output: Path | None, search: Search, progress: Progress
) -> str | list[SearchedPicture]:
    """`name` is the source as it was given, by which a COCO file refers to it. Without `output`, return the finds."""
    searched = _searched(source, name, overlay, search, progress)
    return _write(output, searched, search, overlay) if output else list(searched)


def _searched(
    source: Path, name: str, overlay: Path | None, search: Search, progress: Progress
) -> Iterator[SearchedPicture]:
    skeleton = search.detector.skeleton
    if is_image(source):
        picture = read_image(source)
        found = search.detector(Shot(picture, ground=search.ground), **search.settings)
        if overlay:
            write_image(overlay, draw_detections(picture.rgb(), found, skeleton))
        yield SearchedPicture(name, None, picture.width, picture.height, found)
        return
    video = open_video(source)
    kept: list[Detections] = []
    for index, found in enumerate(search.detector.run(video, ground=search.ground, **search.settings)):
        progress(index, len(video))
        kept += [found] if overlay else []
        yield SearchedPicture(name, index, video.width, video.height, found)
    if overlay:
        pictures = (draw_detections(frame.rgb(), own, skeleton) for frame, own in zip(video, kept, strict=True))
        write_video(overlay, pictures, video.fps)


def _gather(output: Path, overlays: Path | None, search: Search, results: list[list[SearchedPicture] | None]) -> str:
    numbered = output.suffix.lower() == ".txt"  # a picture keeps its number when an earlier one has failed
    pictures = (
        replace(picture, frame=number) if numbered else picture
        for number, result in enumerate(results)
        for picture in result or ()
    )
    return _write(output, pictures, search, overlays)


def _write(output: Path, pictures: Iterable[SearchedPicture], search: Search, drawn: Path | None) -> str:
    counts = []

    def counted() -> Iterator[SearchedPicture]:
        for picture in pictures:
            counts.append(len(picture.found))
            yield picture

    if output.suffix.lower() == ".txt":
        write_mot(output, counted())
    else:
        write_coco(output, counted(), search.detector.skeleton)
    lines = [f"Wrote {output}. Model: {search.model}, pictures: {len(counts)}, instances: {sum(counts)}."]
    if not any(counts):
        hint = (
            "The pictures are smaller than the model, or its cascade let nothing through"
            if search.settings["top"]
            else "Lower --threshold, or use --top"
        )
        lines.append(f"Nothing was found. {hint}. For small instances, try --option zoom=3.")
    return "\n".join([*lines, f"Drew {drawn}."] if drawn else lines)
