"""`track`: follow labelled individuals through a video, with any model.

Each individual is a `Job`. What the model reads picks its schedule: `online.py` for one that reads `previous`, and
`windowed.py` for any other. Their tracks are gathered into one table, and `losses.py` says where a subject was lost.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import repeat
from typing import Any
from warnings import warn

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.compiler.weight_files import as_weights, model_of
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.keypoints import Keypoints, blank, unnamed
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError
from pgmtrack.io.keypoints.registry import as_keypoints
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.protocol import check_inputs
from pgmtrack.solvers.registry import SolverFunction, find_solver
from pgmtrack.tasks.footage import Clip, Footage, as_clip, frame_range
from pgmtrack.tasks.runner import Runner, Stages, finish
from pgmtrack.tasks.tracking.doubts import Doubt, describe_doubts, find_doubts
from pgmtrack.tasks.tracking.job import Job, Track
from pgmtrack.tasks.tracking.labels import check_labels, labels_to_use
from pgmtrack.tasks.tracking.losses import Loss, describe_losses, find_losses
from pgmtrack.tasks.tracking.online import online_length, track_online
from pgmtrack.tasks.tracking.windowed import track_in_windows

DEFAULT_MODEL = "online"  # it also makes the first pass for models that read `predictions`
UNLABELLED_MODEL = "paths"
DETECTED = ("paths", "stretchable", "stitched")  # their option `detector` is that of `joint_source`

Progress = Callable[[int, int], object]


@dataclass(frozen=True, eq=False)
class Tracked:
    """The keypoints, how many of the graphs behind them were `solved` and `proved` optimal, and who was `lost`.

    `doubts` are the points where one more label would help most.
    """

    keypoints: Keypoints
    solved: int
    proved: int
    lost: tuple[Loss, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    def summary(self) -> list[str]:
        """A line for each individual that was lost, with the frames, and one that says what to label next."""
        return describe_losses(self.lost, self.keypoints) + describe_doubts(self.doubts, self.keypoints)


@dataclass(frozen=True, eq=False)
class Tracker:
    """A model with its weights and solver, for any number of videos. It is declared once for each skeleton."""

    file: ModelFile
    weights: Mapping[Any, Any] | None
    solver: str | SolverFunction = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)
    declared: dict[tuple[Skeleton, str], AnyModel] = field(default_factory=dict, repr=False)

    def __call__(
        self,
        video: Footage,
        labels: Keypoints | PathLike | None = None,
        skeleton: Skeleton | PathLike | None = None,
        frames: slice | range | None = None,
        progress: Progress | None = None,
    ) -> Tracked:
        """Track one video. The parameters are those of `track`."""
        return finish(self.stages(video, labels, skeleton, frames, progress))

    def stages(
        self,
        video: Footage,
        labels: Keypoints | PathLike | None = None,
        skeleton: Skeleton | PathLike | None = None,
        frames: slice | range | None = None,
        progress: Progress | None = None,
    ) -> Stages[Tracked]:
        """The same, as a generator that yields each `Window` of this model before it is solved."""
        clip, given = as_clip(video), None if labels is None else as_keypoints(labels)
        wanted, done = frame_range(frames, len(clip)), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if progress:
                progress(done, total)

        runner = Runner(self.weights, self.solver, advance)
        jobs = self._jobs(runner, clip, given, as_skeleton(skeleton), wanted)
        total = sum(map(_length, jobs.values()))
        tracks = yield from _track(list(jobs.values()))
        found = {name: track.keypoints(job) for (name, job), track in zip(jobs.items(), tracks, strict=True)}
        first = next(iter(jobs.values()))
        keypoints = _together(found, wanted, given.joints if given else (), first.skeleton(first.joints))
        lost, doubts = find_losses(keypoints, given is not None), () if given is None else find_doubts(keypoints)
        return Tracked(keypoints, len(runner.proofs), sum(runner.proofs), lost, doubts)

    def function(self, labelled: bool) -> str:
        """The name of the file's function that declares the model."""
        return "model" if labelled or not self.file.defines("unlabelled") else "unlabelled"

    def model(self, skeleton: Skeleton, labelled: bool = True) -> AnyModel:
        """The model for a skeleton, with the options that its weights were fitted with, and then those given."""
        function = self.function(labelled)
        if (skeleton, function) not in self.declared:
            options = {**self.about.get("options", {}), **self.options}
            self.declared[skeleton, function] = self.file.call(function, AnyModel, (skeleton,), options)
        return self.declared[skeleton, function]

    @property
    def mean(self) -> bool:
        return getattr(self.file.module, "ESTIMATE", "best") == "mean"

    @property
    def about(self) -> Mapping[str, Any]:
        """What its weights say of themselves."""
        return getattr(self.weights, "about", {})

    def _jobs(
        self, runner: Runner, clip: Clip, labels: Keypoints | None, skeleton: Skeleton | None, frames: range
    ) -> dict[str, Job]:
        """One for each labelled individual, or one for whoever the model finds."""
        job = partial(
            Job, clip, declare=partial(self.model, labelled=labels is not None), runner=runner, mean=self.mean
        )
        if labels is None:
            own = {} if self.file.defines("unlabelled") else getattr(self.file.weights, "about", {})
            limbs = skeleton or Skeleton(**{"skeleton": {"joints": ()}, **own, **self.about}["skeleton"])
            if not limbs.joints and self.file.defines("unlabelled") and self.weights is not self.file.weights:
                raise InputError(
                    "These weights were fitted for tracking from labels, and there are no labels. Give a keypoint "
                    "file with at least one frame (--labels), or leave out --weights."
                )
            if not limbs.joints or set(_checked(self.model(limbs, labelled=False)).inputs) - {"video"}:
                raise InputError(
                    f'The model "{self.file.name}" follows labelled joints, and there are no labels. Give a keypoint '
                    "file with at least one frame (--labels), or use a model that finds poses itself, such as paths."
                )
            if self.file.name in DETECTED:
                from pgmtrack.tasks.tracking.sources import warn_of_other_video  # slow, and of no use with labels

                warn_of_other_video(self.options.get("detector"), len(clip))
            return {unnamed(1)[0]: job(frames, None, limbs, mode=hasattr(self.file.module, "UNLABELLED_ESTIMATE"))}
        check_labels(labels, clip)
        guess_skeleton(labels, skeleton)  # refuses a skeleton of other joints
        jobs = {}
        for name, labelled in zip(labels.individuals, labels.seen.swapaxes(0, 1), strict=True):
            if labelled.any():
                own = labels_to_use(labels.select(individuals=[name]), frames)
                span = range(min(frames.start, int(own.frames[0])), max(frames.stop, int(own.frames[-1]) + 1))
                jobs[name] = job(span, own, skeleton or labels.skeleton)
                _checked(jobs[name].model)
        return jobs


def load_tracker(
    model: PathLike | ModelFile = DEFAULT_MODEL,
    weights: Mapping[Any, Any] | PathLike | None = None,
    solver: str | SolverFunction = "auto",
    **options: Any,
) -> Tracker:
    """A tracker for many videos. The parameters are those of `track`."""
    file = load_model(model)
    find_solver(solver)
    tracker = Tracker(file, file.weights_or(weights), solver, options)
    if weights is not None and (meant := tracker.about.get("model", file.name)) != file.name:
        warn(f'These weights were fitted for the model "{meant}", not "{file.name}".', stacklevel=2)
    return tracker


def track(
    video: Footage,
    labels: Keypoints | PathLike | None = None,
    skeleton: Skeleton | PathLike | None = None,
    *,
    frames: slice | range | None = None,
    model: PathLike | ModelFile | None = None,
    weights: Mapping[Any, Any] | PathLike | None = None,
    solver: str | SolverFunction = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Keypoints:
    """Follow each labelled individual through a video, and warn of any that was lost.

    For many videos, and to read the losses as values, use `load_tracker`.

    Parameters
    ----------
    video
        A video or its file, or RGB pictures (frames, rows, columns, 3).
    labels
        Points of any joints in any frames, which are kept exactly. Without any, the model must find the subject.
    skeleton
        The limbs. By default those of the labels, or else guessed from the joints' names or distances.
    frames
        Only these consecutive frames.
    model
        A name, a `.py` file or a folder. By default that of the `weights`, else "online", or without labels "paths".
    weights
        Or their file. By default the model's own.
    solver
        A name or a function.
    progress
        Is called with the number of frames solved, and their total.
    **options
        The model's.
    """
    fitted = as_weights(weights)
    tracker = load_tracker(model or usual_model(fitted, labels is not None), fitted, solver, **options)
    tracked = tracker(video, labels, skeleton, frames, progress)
    for line in describe_losses(tracked.lost, tracked.keypoints):
        warn(line, stacklevel=2)
    return tracked.keypoints


def usual_model(weights: Mapping[Any, Any] | None, labelled: bool) -> str:
    """The model that the weights were fitted for, or else the default."""
    return model_of(weights, DEFAULT_MODEL if labelled else UNLABELLED_MODEL)


def _checked(model: AnyModel) -> AnyModel:
    """The model, if one of the schedules can run it."""
    check_inputs(model.inputs, "track")
    if "previous" in model.inputs and (model.temporal or "predictions" in model.inputs):
        raise ModelError('A model that reads "previous" is for one frame, and gets no "predictions". Use either.')
    if "predictions" in model.inputs and "labels" not in model.inputs:
        raise ModelError('This model reads "predictions" and no "labels", so it repairs a file. Use `pgmtrack refine`.')
    return model


def _track(jobs: Sequence[Job]) -> Stages[list[Track]]:
    inputs, tracks = jobs[0].model.inputs, []
    if "previous" in inputs:
        return (yield from track_online(jobs))
    for job, first_pass in zip(jobs, _first_passes(jobs) if "labels" in inputs else repeat(None), strict=False):
        tracks.append((yield from track_in_windows(job, first_pass)))
    return tracks


def _length(job: Job) -> int:
    """The number of frames that `_track` solves."""
    if "previous" in job.model.inputs:
        return online_length(job)
    return len(job.frames) + (online_length(job) if "labels" in job.model.inputs else 0)


def _first_passes(jobs: Sequence[Job]) -> list[Track]:
    """The default model's tracks, for a model that starts from labels and has no `previous` to go by."""
    default = _default_tracker()
    runner = Runner(default.weights, advance=jobs[0].runner.advance)
    return finish(track_online([replace(job, declare=default.model, runner=runner, mean=default.mean) for job in jobs]))


_default_tracker = cache(load_tracker)


def _together(found: Mapping[str, Keypoints], frames: range, named: Sequence[str], skeleton: Skeleton) -> Keypoints:
    """All individuals in one table. A joint of the labels that one of them lacks stays missing."""
    joints = tuple(dict.fromkeys([*named, *(joint for own in found.values() for joint in own.joints)]))
    points = blank(len(frames), len(found), len(joints))
    for at, whole in enumerate(found.values()):
        own = whole.select(frames)
        points[:, at, [joints.index(joint) for joint in own.joints]] = np.dstack([own.xy[:, 0], own.likelihood[:, 0]])
    return Keypoints(joints, tuple(found), np.array(frames), points[..., :2], points[..., 2], skeleton=skeleton)
