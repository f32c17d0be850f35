"""Training a tracker on labelled videos. An individual is tracked from one labelled frame, and judged by the rest."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.compiler.weight_files import Weights, as_weights
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError, unknown
from pgmtrack.evaluation.accuracy import evaluate
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.learning.descent import descend, error_gradient
from pgmtrack.learning.examples import Example, Start
from pgmtrack.learning.fitting import COST, USUAL_ROUNDS, fit
from pgmtrack.learning.layout import Values
from pgmtrack.learning.record import Report
from pgmtrack.learning.truth import usual_reach
from pgmtrack.tasks.detection.detector import is_detector
from pgmtrack.tasks.tracking.tracker import Tracker
from pgmtrack.tasks.training.clips import LabelledClip, labelled_videos, read_clips

METHODS = ("svm", "grid", "descent", "likelihood")
WORST = 0.2  # body sizes: a point that is further off counts as no worse
STRETCH = 40  # frames that are tracked for one step of descent
FRAME_STEP = 3  # neighbouring frames have nearly the same gradient
MOST_EXAMPLES = 500  # each keeps its pictures and features in memory


def train_tracker(
    model: PathLike | ModelFile,
    videos: PathLike | Sequence[PathLike],
    labels: PathLike | None = None,
    skeleton: Skeleton | PathLike | None = None,
    *,
    weights: Mapping[Any, Any] | PathLike | None = None,
    method: str | None = None,
    rounds: int = USUAL_ROUNDS["svm"],
    cost: float = COST,
    progress: Report | None = None,
    options: Mapping[str, Any] | None = None,
) -> Weights:
    """The weights with which a model tracks some labelled videos best. It is `pgmtrack train`.

    Parameters
    ----------
    model
        A name, a `.py` file or a folder.
    videos
        Video files, or folders of them.
    labels
        A keypoint file, or a folder with one for each video. By default they lie beside the videos.
    skeleton
        The limbs. By default those of the labels, or else guessed.
    weights
        To start from. By default those declared.
    method
        "svm", "grid", "descent" or "likelihood". By default descent for a model that reports means, and else the SVM.
    rounds, cost, progress
        As for `fit`.
    options
        The model's.

    Returns
    -------
    Weights
        `about["history"]` has the error of the start, and then of each round. If none is lower, nothing was gained.
    """
    tracker = Tracker(load_model(model), as_weights(weights), options=options or {})
    sources = [Path(source) for source in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
    clips = read_clips(labelled_videos(sources, Path(labels) if labels else None))
    skeleton = as_skeleton(skeleton)
    # The SVM shapes the best assignment only, and leaves the weights at a scale that means nothing to a mean.
    method = method or ("descent" if tracker.mean else "svm")
    if method not in METHODS:
        raise InputError(unknown("method", method, METHODS))
    limbs = guess_skeleton(clips[0].given, skeleton)
    declared = tracker.model(limbs)
    if is_detector(declared):
        raise InputError(f'The model "{tracker.file.name}" is a detector, so train it on label files, not on videos.')
    if method == "descent" and not tracker.mean:
        raise InputError(
            f'Descent is for models that report means, and "{tracker.file.name}" does not. Use svm or grid.'
        )

    if tracker.weights is None and (own := tracker.file.weights):
        # What has no starting value and is not fitted here, such as a network's templates, stays as it was shipped.
        fixed = [key for key, weight in declared.weights.items() if not (weight.optimised or weight.has_initial)]
        tracker = replace(tracker, weights={key: own[key] for key in fixed if key in own})

    def error(weights: Mapping[Any, Any]) -> float:
        return _tracking_error(replace(tracker, weights=Weights(weights, about)), clips, skeleton)

    about: dict[str, Any] = {
        "model": tracker.file.name,
        "options": {**tracker.about.get("options", {}), **tracker.options},
    }
    initialise = tracker.file.defines("initialise")
    examples = list(_spread_examples(tracker, clips, limbs)) if method in ("svm", "likelihood") or initialise else []
    start = weight_values(declared.weights, tracker.weights)
    if initialise:
        start |= tracker.file.call("initialise", Start, (examples, limbs), about["options"]).weights
    if method == "descent":
        stretches = [stretch for clip in clips for stretch in _stretches(clip)]

        def gradients(weights: Values, batch: int) -> list[Values]:
            return _gradients(replace(tracker, weights=Weights(weights, about)), stretches[batch], skeleton)

        fitted = descend(declared.weights, start, gradients, len(stretches), rounds, error, progress)
    else:
        settings: dict[str, Any] = {"rounds": rounds, "cost": cost, "solver": tracker.solver, "progress": progress}
        reach = usual_reach if method == "likelihood" else None  # a label is seldom on a candidate
        fitted = fit(declared, examples, start, method, error=error, reach=reach, marginals="approximate", **settings)
    trained = {"videos": sorted({clip.name for clip in clips}), "frames": sum(len(clip.truth.frames) for clip in clips)}
    return Weights(fitted.arrays, {**fitted.about, **about, "trained": trained})


def _tracking_error(tracker: Tracker, clips: Sequence[LabelledClip], skeleton: Skeleton | None) -> float:
    """The mean error of the labelled points that the tracker was not given, from 0 to 1."""
    tracks = (tracker(clip.video, clip.given, skeleton, clip.frames).keypoints for clip in clips)
    errors = [evaluate(clip.truth, track, clip.given).errors for clip, track in zip(clips, tracks, strict=True)]
    return float(np.fmin(np.concatenate(errors) / WORST, 1).mean())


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
    known = _examples(tracker, clip, skeleton)
    return [error_gradient(model, tracker.weights, example, seed) for seed, example in enumerate(known[::-FRAME_STEP])]


def _spread_examples(tracker: Tracker, clips: Sequence[LabelledClip], skeleton: Skeleton) -> Iterator[Example]:
    """Examples with some truth, evenly from the clips that have all the joints, of MOST_EXAMPLES frames in all."""
    whole = [clip for clip in clips if set(clip.given.joints) >= set(skeleton.joints)]
    for clip in whole:
        known = _examples(tracker, clip, skeleton)
        frames = sum(len(example.inputs["video"]) for example in known)
        yield from known[:: max(1, -(-frames * len(whole) // MOST_EXAMPLES))]


def _examples(tracker: Tracker, clip: LabelledClip, skeleton: Skeleton | None) -> list[Example]:
    """The inputs of each graph that the tracker solves, its own earlier mistakes included, where there is truth."""
    examples = []
    for window in tracker.stages(clip.video, clip.given, skeleton, clip.frames):
        model = window.model.alternatives[0]
        joints = [joint for joint in clip.given.seen_joints if joint in model.outputs or joint in model.variables]
        if not joints:
            raise InputError(
                f'The model "{tracker.file.name}" has none of the joints of {clip.name}. Name them as its output does.'
            )
        truth = clip.truth.select(window.frames, joints=joints)
        if truth.seen.any():
            examples.append(Example(window.inputs, dict(zip(truth.joints, truth.xy[:, 0].swapaxes(0, 1), strict=True))))
    return examples
