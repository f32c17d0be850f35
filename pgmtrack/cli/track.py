"""`pgmtrack track`: follow labelled joints through videos."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import run_each
from pgmtrack.cli.options import ModelOptions, parse_options
from pgmtrack.cli.progress import progress_bar
from pgmtrack.errors import InputError


class Task(NamedTuple):
    video: Path
    labels: Path | None
    output: Path

    @property
    def overlay(self) -> Path:
        return self.output.with_name(f"{self.output.stem}.overlay.mp4")


def command(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="One or more video files.")],
    output: Annotated[Path, Option("--output", "-o", help="A keypoint file, such as OUT.csv; or a folder.")],
    labels: Annotated[Path | None, Option(help="Joints labelled in any frames: a keypoint file, or a folder.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default from joint names or distances.")] = None,
    frames: Annotated[str, Option(metavar="A:B", help="Only the frames from A up to, but without, B.")] = ":",
    model: Annotated[
        str | None, Option(help='A name or a .py file. By default "online", or "stitched" without labels.')
    ] = None,
    weights: Annotated[Path | None, Option(help="From `pgmtrack train`. By default those beside the model.")] = None,
    solver: Annotated[str, Option(help="One of `pgmtrack list solvers`.")] = "auto",
    option: ModelOptions = None,
    overlay: Annotated[bool, Option("--overlay", help="Also draw the poses on the video: OUT.overlay.mp4.")] = False,
) -> None:
    """Follow people or animals through videos, from joints labelled in one frame or more."""
    from pgmtrack.io.atomic import refuse_overwrite
    from pgmtrack.tracking.tracker import usual_model

    wanted, tasks = _frames(frames), _tasks(videos, labels, output)
    written = [path for task in tasks for path in (task.output, task.overlay if overlay else None)]
    refuse_overwrite(written, [*videos, *(task.labels for task in tasks), skeleton, weights])
    fitted = pg.read_weights(weights) if weights else None
    model = model or usual_model(fitted, labels is not None)
    tracker = replace(pg.load_tracker(model, fitted, solver), options=parse_options(option))
    limbs = pg.read_skeleton(skeleton) if skeleton else None

    run_each(tasks, lambda task: _track(tracker, task, limbs, wanted, overlay), lambda task: task.video)


def _track(tracker: "pg.Tracker", task: Task, skeleton: "pg.Skeleton | None", frames: slice, overlay: bool) -> None:
    video = pg.open_video(task.video)
    task.output.parent.mkdir(parents=True, exist_ok=True)  # a bad place fails now, not after the work
    with progress_bar(f"Tracking {task.video.name}") as report:
        tracked = tracker(video, task.labels, skeleton, frames, report)
    keypoints = tracked.keypoints
    pg.write_keypoints(task.output, keypoints)
    print(
        f"Wrote {task.output}. Model: {tracker.file.name}, labels: {task.labels or 'none'}, "
        f"frames: {len(keypoints.frames)}, individuals: {len(keypoints.individuals)}, "
        f"graphs solved exactly: {tracked.proved} of {tracked.solved}."
    )
    if not keypoints.seen.any():
        print("Nobody was found in any frame. For a small person, raise the model's zoom or megapixels (--option).")
    if overlay:
        pg.write_overlay(task.overlay, video, keypoints)
        print(f"Drew {task.overlay}.")


def _frames(text: str) -> slice:
    match = re.fullmatch(r"(\d*):(\d*)", text.strip())
    if not match:
        raise InputError(f'--frames takes A:B, such as 100:250, 100: or :250, and not "{text}".')
    return slice(*(int(number) if number else None for number in match.groups()))


def _tasks(videos: list[Path], labels: Path | None, output: Path) -> list[Task]:
    """Each video with its labels and its output."""
    from pgmtrack.io.formats.registry import SUFFIXES, is_folder_of_files, keypoint_files, output_format
    from pgmtrack.io.pairing import companions

    for video in videos:
        if not video.is_file():
            raise InputError(f"There is no video file {video}. Check the path.")
    several = len(videos) > 1
    own: dict[Path, Path | None] = dict.fromkeys(videos, labels)
    if labels and is_folder_of_files(labels):
        own = dict(companions(videos, keypoint_files(labels)))
        for video in videos:
            if video not in own:
                raise InputError(f"{labels} has no labels for {video}. Their file's name must begin with {video.stem}.")
    elif labels and several:
        raise InputError(f"With several videos, --labels is a folder with a file for each, and {labels} is not one.")
    if several and (output.is_file() or output.suffix.lower() in SUFFIXES) and not output.is_dir():
        raise InputError(f"With several videos, -o is a folder, and {output} names a file.")
    if several or output.is_dir() or not (output.suffix or output.exists()):
        return [Task(video, own[video], output / f"{video.stem}.csv") for video in videos]
    output_format(output)
    return [Task(videos[0], own[videos[0]], output)]
