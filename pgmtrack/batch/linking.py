"""The tasks of `link`: each file of boxes or poses, and its output."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pgmtrack.atomic import PathLike
from pgmtrack.batch.recipe import Recipe, anchored
from pgmtrack.batch.tasks import Progress, Step, Task, listed, names_folder, refusal, warn_of_left_out
from pgmtrack.compiler.model_files import load_model
from pgmtrack.compiler.weight_files import as_weights
from pgmtrack.errors import InputError
from pgmtrack.io.boxes.mot import is_mot
from pgmtrack.io.gzipped import plain_name
from pgmtrack.io.keypoints.registry import is_folder_of_files, keypoint_files, output_name
from pgmtrack.io.pairing import videos_in, videos_of
from pgmtrack.tasks.linking.linker import FILL, Linked, holds_boxes, link


def link_tasks(
    detections: PathLike | Iterable[PathLike],
    output: PathLike,
    fps: float | None = None,
    individuals: int | None = None,
    video: PathLike | None = None,
    pins: PathLike | None = None,
    *,
    fill: float = FILL,
    model: PathLike = "link",
    weights: PathLike | None = None,
) -> list[Task]:
    """What `pgmtrack link` does, for `run_tasks`. With several files, `output`, `video` and `pins` are folders."""
    files, output = [file for path in listed(detections) for file in _files(path)], anchored(output)
    in_folder = not (len(files) == 1 and is_mot(output)) and (is_mot(output) or names_folder(output, len(files)))
    if in_folder and is_mot(output):
        raise InputError(f"With several inputs, -o is a folder, and {output} names a file.")
    recipe = Recipe.of(_load, model=model, weights=weights, fps=fps, individuals=individuals, fill=fill)

    videos, pinned = _each_its_own(files, video, videos_in, "--video"), _each_its_own(files, pins, _files, "--pins")

    def task(file: Path, own_video: Path | None, own_pins: Path | None) -> Task:
        try:
            if video and not own_video:
                raise InputError(f"{video} has no video that {file.name} is named for.")
            written = output / _output_name(file) if in_folder else output
            if holds_boxes(file) != is_mot(written) or written.suffix.lower() == ".gz":
                raise InputError(
                    "Boxes are written as MOT text, OUT.txt, and poses as a keypoint file, such as OUT.csv."
                )
        except InputError as error:
            return Task(output / file.name if in_folder else output, recipe, [refusal(file, str(error))])
        review = written.with_name(f"{written.stem}.review.csv")
        work = partial(_link, file, own_video, own_pins, written, review)
        return Task(written, recipe, [Step.of([file, own_video, own_pins], [written, review], work)])

    return list(map(task, files, videos, pinned))


def _each_its_own(
    files: list[Path], given: PathLike | None, inside: Callable[[Path], list[Path]], option: str
) -> list[Path | None]:
    """From a folder, each file gets the one that it is named for."""
    path = None if given is None else anchored(given)
    if path and is_folder_of_files(path):
        found = videos_of([own.with_name(_plain_name(own)) for own in files], available := inside(path))
        if option == "--pins":
            warn_of_left_out(path, set(available) - set(found), "as named for none of the inputs")
        return found
    if path and len(files) > 1:
        raise InputError(f"With several files, {option} is a folder, not {path}.")
    return [path] * len(files)


def _files(path: Path) -> list[Path]:
    if not is_folder_of_files(path):
        return [path]
    boxes = [own for own in path.glob("[!.]*") if is_mot(own) and ".gt." not in own.name]
    poses = [own for own in keypoint_files(path) if not holds_boxes(own)]
    found = poses or sorted(boxes)  # beside keypoints, a .txt is likelier a note
    if not found:
        raise InputError(f"There are no keypoint files or MOT text files in {path}.")
    return found


def _plain_name(file: Path) -> str:
    return plain_name(file).name.replace(".det.", ".")


def _output_name(file: Path) -> str:
    if holds_boxes(file):
        return _plain_name(file)
    name = Path(output_name(file))
    return f"{name.stem}.csv" if is_mot(name) else name.name


def _load(model: str, weights: str | None, **settings: Any) -> Callable[..., Linked]:
    return partial(link, model=load_model(model), weights=as_weights(weights), **settings)


def _link(
    source: Path,
    video: Path | None,
    pins: Path | None,
    output: Path,
    review: Path,
    loaded: Callable[..., Linked],
    progress: Progress,
) -> str:
    linked = loaded(source, video=video, pins=pins)
    linked.write(output)
    linked.write_review(review)
    return (
        f"Wrote {output}. Tracks: {linked.count}, detections dropped: {linked.dropped}, "
        f"doubtful links: {len(linked.doubtful)}. See {review}."
    )
