"""The tasks of `track`: each video with its labels and its output."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pgmtrack.atomic import PathLike
from pgmtrack.batch.recipe import Recipe, anchored
from pgmtrack.batch.tasks import Progress, Step, Task, listed, names_folder, refusal, warn_of_left_out
from pgmtrack.compiler.weight_files import as_weights
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.evaluation.overlay import write_overlay
from pgmtrack.io.keypoints.registry import SUFFIXES, is_folder_of_files, keypoint_files, write_keypoints
from pgmtrack.io.pairing import files_by_video, is_video, videos_in
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.io.video.images import is_image
from pgmtrack.io.video.streams import open_video
from pgmtrack.tasks.tracking.sources import DETECTOR, are_detections
from pgmtrack.tasks.tracking.tracker import Tracker, load_tracker, usual_model

Loaded = tuple[Tracker, Skeleton | None]
LEAST_BYTES = 2**16  # of a file that may be a video under an unusual name


def track_tasks(
    videos: PathLike | Iterable[PathLike],
    output: PathLike,
    labels: PathLike | None = None,
    skeleton: PathLike | None = None,
    *,
    frames: slice | range | None = None,
    model: PathLike | None = None,
    weights: PathLike | None = None,
    solver: str = "auto",
    overlay: bool = False,
    **options: Any,
) -> list[Task]:
    """What `pgmtrack track` does, for `run_tasks`. With several videos, `output` and `labels` are folders."""
    files = [file for path in listed(videos) for file in _videos(path)]
    if len(files) > 1 and are_detections(options.get("detector") or DETECTOR):
        raise InputError(f"These detections are of one video, and there are {len(files)}. Track each with its own.")
    own = _labels(files, None if labels is None else anchored(labels))
    place = anchored(output)
    outputs = [place / f"{video.stem}.csv" for video in files] if names_folder(place, len(files)) else [place]
    settings = {"model": model, "weights": weights, "solver": solver, "skeleton": skeleton, "options": options}
    recipe = Recipe.of(_load, labelled=labels is not None, **settings)

    def step(video: Path, output: Path) -> Step:
        if video not in own and video.is_file():
            return refusal(video, f"{labels} has no labels for it. Name their file {video.stem}.csv.")
        drawn = output.with_name(f"{output.stem}.overlay.mp4") if overlay else None
        work = partial(_track, video, own.get(video), frames, output, drawn)
        return Step.of([video, own.get(video)], [output, drawn], work)

    return [Task(output, recipe, [step(video, output)]) for video, output in zip(files, outputs, strict=True)]


def _load(
    model: str | None, weights: str | None, solver: str, skeleton: str | None, options: dict[str, Any], labelled: bool
) -> Loaded:
    fitted = as_weights(weights)
    tracker = load_tracker(model or usual_model(fitted, labelled), fitted, solver, **options)
    tracker.file.check_options(options, tracker.function(labelled))
    return tracker, as_skeleton(skeleton)


def _track(
    source: Path,
    labels: Path | None,
    frames: slice | range | None,
    output: Path,
    overlay: Path | None,
    loaded: Loaded,
    progress: Progress,
) -> str:
    tracker, skeleton = loaded
    video = open_video(source)
    tracked = tracker(video, labels, skeleton, frames, progress)
    keypoints = tracked.keypoints
    write_keypoints(output, keypoints)
    lines = [
        f"Wrote {output}. Model: {tracker.file.name}, labels: {labels or 'none'}, "
        f"frames: {len(keypoints.frames)}, individuals: {len(keypoints.individuals)}, "
        f"graphs solved exactly: {tracked.proved} of {tracked.solved}.",
        *tracked.summary(),
    ]
    if not keypoints.seen.any():
        lines.append("Nobody was found in any frame. For a small person, raise the model's zoom (--option zoom=2).")
    elif overlay:
        write_overlay(overlay, video, keypoints)
        lines.append(f"Drew {overlay}.")
    return "\n".join(lines)


def _videos(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := videos_in(path)):
        raise InputError(f"The folder {path} holds no video. Give the files themselves.")
    warn_of_left_out(path, (inner for inner in path.iterdir() if inner.is_dir() and videos_in(inner)), "as folders")
    unknown = (other for other in path.iterdir() if other.is_file() and not is_video(other) and _is_large(other))
    warn_of_left_out(path, unknown, "as not named like videos")
    return found


def _is_large(path: Path) -> bool:
    """And not known to be something else."""
    return (
        path.suffix.lower() not in (*SUFFIXES, ".pickle") and not is_image(path) and path.stat().st_size > LEAST_BYTES
    )


def _labels(videos: list[Path], labels: Path | None) -> dict[Path, Path | None]:
    if labels and is_folder_of_files(labels):
        # One that is named for a video but is no known kind is taken too, so that reading it gives the cause.
        named = {path.stem: path for path in labels.iterdir() if path.suffix.lower() in SUFFIXES}
        own: dict[Path, Path | None] = {video: named[video.stem] for video in videos if video.stem in named}
        return own | files_by_video(videos, keypoint_files(labels))
    if labels and len(videos) > 1:
        raise InputError(f"With several videos, --labels is a folder with a file for each, and {labels} is not one.")
    return dict.fromkeys(videos, labels)
