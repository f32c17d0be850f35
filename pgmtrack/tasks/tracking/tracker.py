"""`track`: follow labelled individuals through a video, with any model.

What the model reads decides how it is run: one that reads `previous` goes frame by frame, one over time in windows,
and any other on each frame alone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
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
from pgmtrack.solvers.registry import SolverFunction, find_solver
from pgmtrack.tasks.tracking.checks import Footage, as_clip, check_labels, frame_range, labels_to_use
from pgmtrack.tasks.tracking.job import Clip, Job, Track
from pgmtrack.tasks.tracking.online import sweep_both_ways, sweep_length
from pgmtrack.tasks.tracking.windowed import select_in_windows

DEFAULT_MODEL = "online"  # it also makes the first pass for models that read `predictions`
UNLABELLED_MODEL = "stitched"
SUPPLIED = ("video", "labels", "previous", "predictions")

Progress = Callable[[int, int], object]


@dataclass(frozen=True, eq=False)
class Tracked:
    """The keypoints, and how many of the graphs behind them were `solved`, and `proved` optimal."""

    keypoints: Keypoints
    solved: int
    proved: int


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
        clip = as_clip(video)
        wanted = frame_range(frames, len(clip))
        given = None if labels is None else as_keypoints(labels)
        limbs = as_skeleton(skeleton)
        jobs = self.jobs(clip, given, limbs, wanted)
        total, done = sum(map(_length, jobs.values())), 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            if progress:
                progress(done, total)

        found = {name: run_job(replace(job, advance=advance)).keypoints(job) for name, job in jobs.items()}
        proofs = [proof for job in jobs.values() for proof in job.proofs]
        first = next(iter(jobs.values()))
        keypoints = _together(found, wanted, given.joints if given else (), first.skeleton(first.joints))
        return Tracked(keypoints, len(proofs), sum(proofs))

    def jobs(self, clip: Clip, labels: Keypoints | None, skeleton: Skeleton | None, frames: range) -> dict[str, Job]:
        """One for each labelled individual."""
        job = partial(Job, clip, model=self.model, weights=self.weights, solver=self.solver, mean=self.mean)
        if labels is None:
            limbs = skeleton or Skeleton(**self._about.get("skeleton", {"joints": ()}))
            if not limbs.joints or set(self.model(limbs, labelled=False).inputs) - {"video"}:
                raise InputError(
                    f'The model "{self.file.name}" follows labelled joints, and there are no labels. Give a keypoint '
                    "file with at least one frame (--labels), or use a model that finds poses itself, such as stitched."
                )
            return {unnamed(1)[0]: job(frames, None, limbs, model=partial(self.model, labelled=False))}
        check_labels(labels, clip)
        guess_skeleton(labels, skeleton)  # refuses a skeleton of other joints
        jobs = {}
        for name, labelled in zip(labels.individuals, labels.seen.swapaxes(0, 1), strict=True):
            if labelled.any():
                own = labels_to_use(labels.select(individuals=[name]), frames)
                span = range(min(frames.start, int(own.frames[0])), max(frames.stop, int(own.frames[-1]) + 1))
                jobs[name] = job(span, own, skeleton or labels.skeleton)
        return jobs

    def function(self, labelled: bool) -> str:
        """The name of the file's function that declares the model."""
        return "model" if labelled or not self.file.defines("unlabelled") else "unlabelled"

    def model(self, skeleton: Skeleton, labelled: bool = True) -> AnyModel:
        function = self.function(labelled)
        if (skeleton, function) not in self.declared:
            model = self.file.call(function, AnyModel, (skeleton,), {**self._about.get("options", {}), **self.options})
            if strange := [name for name in model.inputs if name not in SUPPLIED]:
                raise ModelError(f'Tracking supplies {", ".join(SUPPLIED)}, and this model reads "{strange[0]}".')
            if "previous" in model.inputs and (model.temporal or "predictions" in model.inputs):
                raise ModelError(
                    'A model that reads "previous" is for one frame, and gets no "predictions". Use either.'
                )
            self.declared[skeleton, function] = model
        return self.declared[skeleton, function]

    @property
    def mean(self) -> bool:
        estimate = getattr(self.file.module, "ESTIMATE", "best")
        if estimate not in ("best", "mean"):
            raise ModelError(f'ESTIMATE in {self.file.path} must be "best" or "mean", not {estimate!r}.')
        return estimate == "mean"

    @property
    def _about(self) -> Mapping[str, Any]:
        return getattr(self.weights, "about", {})


def load_tracker(
    model: PathLike | ModelFile = DEFAULT_MODEL,
    weights: Mapping[Any, Any] | PathLike | None = None,
    solver: str | SolverFunction = "auto",
    **options: Any,
) -> Tracker:
    """A model by name or file, by default with the weights beside it. `options` go to its function `model`."""
    file = load_model(model)
    find_solver(solver)
    fitted = file.weights_or(weights)
    if weights is not None and (meant := getattr(fitted, "about", {}).get("model", file.name)) != file.name:
        warn(f'These weights were fitted for the model "{meant}", not "{file.name}".', stacklevel=2)
    return Tracker(file, fitted, solver, options)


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
    """Follow each labelled individual through a video file, or through RGB pictures (frames, rows, columns, 3).

    Labels may be in any frames and for any joints, and are kept exactly. Without any, the default model finds a person
    itself. `progress` is called with the work done and the total. For many videos, call `load_tracker` once, and
    then its result on each.
    """
    fitted = as_weights(weights)
    tracker = load_tracker(model or usual_model(fitted, labels is not None), fitted, solver, **options)
    return tracker(video, labels, skeleton, frames, progress).keypoints


def usual_model(weights: Mapping[Any, Any] | None, labelled: bool) -> str:
    """The model that the weights were fitted for, or else the default."""
    return model_of(weights, DEFAULT_MODEL if labelled else UNLABELLED_MODEL)


def first_pass(job: Job) -> Track | None:
    """The default model's track, for a model that starts from labels and has no `previous` to go by."""
    if not _wants_first_pass(job):
        return None
    guide = _default_tracker()
    plain = replace(job, model=guide.model, weights=guide.weights, solver="auto", mean=guide.mean, proofs=[])
    return sweep_both_ways(plain)


@cache
def _default_tracker() -> Tracker:
    return load_tracker()


def _wants_first_pass(job: Job) -> bool:
    return bool({"labels", "predictions"} & set(job.declare(job.joints).inputs))


def run_job(job: Job) -> Track:
    """Track one individual, with the runner that suits the model."""
    inputs = job.declare(job.joints).inputs
    if "predictions" in inputs and "labels" not in inputs:
        raise ModelError('This model reads "predictions" and no "labels", so it repairs a file. Use `pgmtrack refine`.')
    return sweep_both_ways(job) if job.is_sequential else select_in_windows(job, first_pass(job))


def _length(job: Job) -> int:
    """The number of frames that will be solved."""
    if job.is_sequential:
        return sweep_length(job)
    return len(job.frames) + (sweep_length(job) if _wants_first_pass(job) else 0)


def _together(found: Mapping[str, Keypoints], frames: range, named: Sequence[str], skeleton: Skeleton) -> Keypoints:
    """All individuals in one table. A joint of the labels that one of them lacks stays missing."""
    joints = tuple(dict.fromkeys([*named, *(joint for own in found.values() for joint in own.joints)]))
    points = blank(len(frames), len(found), len(joints))
    for at, whole in enumerate(found.values()):
        own = whole.select(frames)
        points[:, at, [joints.index(joint) for joint in own.joints]] = np.dstack([own.xy[:, 0], own.likelihood[:, 0]])
    return Keypoints(joints, tuple(found), np.array(frames), points[..., :2], points[..., 2], skeleton=skeleton)
