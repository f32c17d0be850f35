"""Training a tracker on labelled videos. An individual is tracked from one labelled frame, and judged by the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.errors import InputError
from pgmtrack.evaluation.accuracy import evaluate
from pgmtrack.io.anatomy import guess_skeleton
from pgmtrack.io.formats.registry import keypoint_files, read_keypoints
from pgmtrack.io.keypoints import Keypoints
from pgmtrack.io.pairing import companions, videos_in
from pgmtrack.io.skeleton import Skeleton
from pgmtrack.io.video import open_video
from pgmtrack.io.weights import Weights
from pgmtrack.learning.descent import descend, error_gradient
from pgmtrack.learning.examples import Example, Start
from pgmtrack.learning.fitting import COST, ROUNDS, fit
from pgmtrack.learning.grid_search import Values
from pgmtrack.tracking.checks import check_labels
from pgmtrack.tracking.estimates import Estimate, Pins
from pgmtrack.tracking.job import Clip, Job
from pgmtrack.tracking.tracker import Tracker, run_job

WORST = 0.2  # body sizes: a point that is further off counts as no worse
STRETCH = 40  # frames that are tracked for one step of descent
FRAME_STEP = 3  # neighbouring frames have nearly the same gradient
MOST_EXAMPLES = 500  # each keeps its pictures and features in memory


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """One individual in one video."""

    name: str
    video: Clip
    truth: Keypoints

    @cached_property
    def given(self) -> Keypoints:
        """What the tracker sees: the first frame with the most joints."""
        return self.truth.select(frames=[int(self.truth.frames[self.truth.seen[:, 0].sum(axis=1).argmax()])])

    @property
    def frames(self) -> range:
        return range(int(self.truth.frames[0]), int(self.truth.frames[-1]) + 1)


def labelled_videos(sources: Sequence[Path], labels: Path | None) -> dict[Path, Path]:
    """Each video of these files and folders that has a label file, which lies in `labels` or else beside it."""
    videos = []
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no file or folder {source}. Check the path.")
        videos += videos_in(source) if source.is_dir() else [source]
    if labels and not labels.is_dir():
        if len(videos) != 1:
            raise InputError(
                f"With {len(videos)} videos, --labels is a folder with a file for each, and {labels} is not one."
            )
        return {videos[0]: labels}
    folders = [labels] if labels else dict.fromkeys(video.parent for video in videos)
    pairs = companions(videos, [file for folder in folders for file in keypoint_files(folder)])
    if not pairs or (missing := [video for video in videos if video not in pairs and video in sources]):
        raise InputError(
            f"Found no labels for {missing[0] if pairs else ', '.join(map(str, sources))}. Training needs videos, "
            "each with a keypoint file whose name begins with the video's, beside it or in --labels."
        )
    return pairs


def read_clips(pairs: Mapping[Path, Path]) -> list[LabelledClip]:
    """A clip for each individual that is labelled in two frames or more."""
    clips = []
    for video, labels in pairs.items():
        truth, footage = read_keypoints(labels), open_video(video)
        check_labels(truth, footage)
        for at, individual in enumerate(truth.individuals):
            frames = truth.frames[truth.seen[:, at].any(axis=1)]
            if len(frames) > 1:
                clips.append(LabelledClip(video.name, footage, truth.select(frames, [individual])))
    if not clips:
        raise InputError("Training needs an individual that is labelled in two frames or more of one video.")
    return clips


def tracking_error(tracker: Tracker, clips: Sequence[LabelledClip], skeleton: Skeleton | None) -> float:
    """The mean error of the labelled points that the tracker was not given, from 0 to 1."""
    tracks = (tracker(clip.video, clip.given, skeleton, clip.frames).keypoints for clip in clips)
    errors = [evaluate(clip.truth, track, clip.given).errors for clip, track in zip(clips, tracks, strict=True)]
    return float(np.fmin(np.concatenate(errors) / WORST, 1).mean())


def clip_examples(tracker: Tracker, clip: LabelledClip, skeleton: Skeleton | None) -> list[Example]:
    """The inputs of every graph that the tracker solves, its own earlier mistakes included, each with the truth."""
    examples = []

    class Watched(Job):
        def estimate(self, joints: tuple[str, ...], inputs: Mapping[str, Any], pins: Pins) -> Estimate:
            if self.model == tracker.model:  # and not a first pass by another
                xy = clip.truth.select([frame.index for frame in inputs["video"]], joints=joints).xy[:, 0]
                examples.append(Example(inputs, dict(zip(joints, xy.swapaxes(0, 1), strict=True))))
            return super().estimate(joints, inputs, pins)

    for job in tracker.jobs(clip.video, clip.given, skeleton, clip.frames).values():
        run_job(Watched(**{field.name: getattr(job, field.name) for field in fields(job)}))
    return examples


def train_tracker(
    tracker: Tracker,
    clips: Sequence[LabelledClip],
    skeleton: Skeleton | None = None,
    method: str = "grid",
    rounds: int = ROUNDS,
    cost: float = COST,
    progress: Callable[[dict[str, float]], None] | None = None,
) -> Weights:
    """Weights with which the tracker does best on these clips, starting from those that it has."""
    limbs = guess_skeleton(clips[0].given, skeleton)
    model = tracker.model(limbs)
    if model.inputs == ("video",) and not model.temporal:
        raise InputError(f'The model "{tracker.file.name}" is a detector, so train it on label files, not on videos.')
    if method == "descent" and not tracker.mean:
        raise InputError(
            f'Descent is for models that report means, and "{tracker.file.name}" does not. Use svm or grid.'
        )

    def error(weights: Mapping[Any, Any]) -> float:
        return tracking_error(replace(tracker, weights=Weights(weights, about)), clips, skeleton)

    about: dict[str, Any] = {
        "model": tracker.file.name,
        "options": {**getattr(tracker.weights, "about", {}).get("options", {}), **tracker.options},
    }
    initialise = tracker.file.defines("initialise")
    examples = list(_spread_examples(tracker, clips, limbs)) if method == "svm" or initialise else []
    start = weight_values(model.weights, tracker.weights)
    if initialise:
        start |= tracker.file.call("initialise", Start, (examples, limbs), about["options"]).weights
    if method == "descent":
        stretches = [stretch for clip in clips for stretch in _stretches(clip)]

        def gradients(weights: Values, batch: int) -> list[Values]:
            return _gradients(replace(tracker, weights=Weights(weights, about)), stretches[batch], skeleton)

        fitted = descend(model.weights, start, gradients, len(stretches), rounds, error, progress)
    else:
        settings: dict[str, Any] = {"rounds": rounds, "cost": cost, "solver": tracker.solver, "progress": progress}
        fitted = fit(model, examples, start, method, error=error, **settings)
    trained = {"videos": sorted({clip.name for clip in clips}), "frames": sum(len(clip.truth.frames) for clip in clips)}
    return Weights(fitted.arrays, {**fitted.about, **about, "trained": trained})


def _stretches(clip: LabelledClip) -> Iterator[LabelledClip]:
    """The clip in short runs, each from one labelled frame to a later one."""
    frames, first = clip.truth.frames, 0
    for last in range(1, len(frames)):
        if frames[last] - frames[first] >= STRETCH or last == len(frames) - 1:
            yield replace(clip, truth=clip.truth.select(frames[first : last + 1]))
            first = last


def _gradients(tracker: Tracker, clip: LabelledClip, skeleton: Skeleton | None) -> list[Values]:
    """Of the error in some labelled frames, each reached by the tracker itself."""
    model = tracker.model(guess_skeleton(clip.given, skeleton))
    known = [e for e in clip_examples(tracker, clip, skeleton) if np.isfinite(list((e.truth or {}).values())).any()]
    return [error_gradient(model, tracker.weights, example, seed) for seed, example in enumerate(known[::-FRAME_STEP])]


def _spread_examples(tracker: Tracker, clips: Sequence[LabelledClip], skeleton: Skeleton) -> Iterator[Example]:
    """Examples with some truth, evenly from the clips that have all the joints, of MOST_EXAMPLES frames in all."""
    whole = [clip for clip in clips if set(clip.given.joints) >= set(skeleton.joints)]
    for clip in whole:
        known = [e for e in clip_examples(tracker, clip, skeleton) if np.isfinite(list((e.truth or {}).values())).any()]
        frames = sum(len(example.inputs["video"]) for example in known)
        yield from known[:: max(1, -(-frames * len(whole) // MOST_EXAMPLES))]
