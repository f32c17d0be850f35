"""`refine`: a file of predictions in, the same file repaired out.

The model's first stage says who is who and which joints form a body. Each body then goes through the model in
overlapping windows, and the model's last stage makes points of each window's solution. This file decides nothing.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.dsl.time import over_time
from pgmtrack.errors import ModelError
from pgmtrack.io.keypoints.registry import FORMATS, as_keypoints
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.io.video.streams import Video, open_video
from pgmtrack.protocol import check_inputs
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.tasks.refinement.inputs import check_gap, check_predictions
from pgmtrack.tasks.refinement.pins import pins_for
from pgmtrack.tasks.refinement.results import Draft
from pgmtrack.tasks.refinement.review import Refinement
from pgmtrack.tasks.refinement.stages import Body, Prepared
from pgmtrack.tasks.refinement.video import AnalysedVideo, analysed_video
from pgmtrack.tasks.runner import Runner, Stages, finish
from pgmtrack.tasks.windows import windows

WINDOW_POINTS = 16_000  # frames x joints
VIDEO_POINTS, WINDOW_PIXELS = 6000, 60_000_000  # with a video, whose decoded frames and flow are all in memory
SHORTEST_WINDOW = 150  # frames
MARGIN = 30  # frames at either end of a window that are only its context
STEPS_PER_POINT = 20_000  # of a solver; a window that needs more keeps its best answer, unproved
LEAST_STEPS = 2e7


def refine(
    predictions: Keypoints | PathLike | Sequence[Keypoints | PathLike],
    video: Video | PathLike | None = None,
    skeleton: Skeleton | PathLike | None = None,
    pins: Keypoints | PathLike | None = None,
    *,
    identities_only: bool = False,
    keep: Sequence[str] = (),
    max_gap: int | None = None,
    model: ModelFile | PathLike = "refine",
    weights: Mapping[Any, Any] | PathLike | None = None,
    solver: str | SolverFunction = "auto",
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Refinement:
    """Repair jumps, swaps and hidden joints in a pose estimator's keypoints.

    Parameters
    ----------
    predictions
        Keypoints or their file. A list is an ensemble: several estimators' output for one video.
    video
        The video that they were predicted on. Its optical flow repairs more, and takes far longer.
    skeleton
        The limbs and mirror pairs, or their file. By default the predictions' own, or else guessed.
    pins
        A person's labels, which the result passes through. So it does through any among the predictions.
    identities_only
        Only give each pose its right name, and move no point.
    keep
        Joints that come out as they were predicted.
    max_gap
        The most frames in a row in which a missing or hidden joint gets an estimate. With 0, none does.
    model, weights, solver
        A model that reads the input "predictions", other weights than its own, and the solver of its windows.
    progress
        Is told the poses done and the poses in all.
    **options
        For the model.
    """
    settings: dict[str, Any] = {"model": model, "weights": weights, "solver": solver, "progress": progress}
    settings |= {"identities_only": identities_only, "keep": keep, "max_gap": max_gap}
    return finish(refine_stages(predictions, video, skeleton, pins, **settings, **options))


def refine_stages(
    predictions: Keypoints | PathLike | Sequence[Keypoints | PathLike],
    video: Video | PathLike | None = None,
    skeleton: Skeleton | PathLike | None = None,
    pins: Keypoints | PathLike | None = None,
    *,
    identities_only: bool = False,
    keep: Sequence[str] = (),
    max_gap: int | None = None,
    model: ModelFile | PathLike = "refine",
    weights: Mapping[Any, Any] | PathLike | None = None,
    solver: str | SolverFunction = "auto",
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Stages[Refinement]:
    """`refine`, yielding each window before it is solved."""
    listed = [predictions] if isinstance(predictions, str) or not isinstance(predictions, Sequence) else predictions
    members = [as_keypoints(member) for member in listed]
    check_predictions(members)
    before, file = members[0], load_model(model)
    kept = before.indices([keep] if isinstance(keep, str) else keep)
    check_gap(max_gap)
    pinned, clip = pins_for(before, None if pins is None else as_keypoints(pins)), None
    if video is not None:
        clip = analysed_video(video if isinstance(video, Video) else open_video(video), before, pinned)

    method = _Method(file, options, as_skeleton(skeleton), Runner(file.weights_or(weights), solver))
    labels = before.labelled is not None and before.seen.any() and before.labelled[before.seen].all()
    if labels or (before.images and before.origin and FORMATS[before.origin.format].every_frame):  # or stills
        draft = Draft(before, Prepared(before, np.indices(before.xy.shape[:2])[1], ()))
    elif identities_only:
        draft = method.rename(members, pinned)
    else:
        draft = yield from method.repair(members, pinned, clip, progress)
        if before.z is not None:
            yield from method.repair_depths(draft, pinned)
        if max_gap is not None:
            draft.empty_gaps(max_gap)
        draft.leave_alone(kept)
    if labels:
        warnings.warn("Every point is a person's label, so all are left as they are.", stacklevel=4)
    elif not method.runner.proofs and not identities_only:
        warnings.warn("No individual is seen in three frames in a row, so there is nothing to go by.", stacklevel=4)
    return draft.finished(None if labels and pins is None else pinned, method.runner.proofs)


@dataclass(frozen=True, eq=False)
class _Method:
    """A model file with its settings."""

    file: ModelFile
    options: Mapping[str, Any]
    skeleton: Skeleton | None
    runner: Runner

    def rename(self, members: Sequence[Keypoints], pins: Keypoints | None) -> Draft:
        prepared = self._stage("prepare_predictions")(members, self.skeleton, pins)
        return Draft(members[0], replace(prepared, keypoints=members[0].reordered(prepared.order)))

    def repair(
        self,
        members: Sequence[Keypoints],
        pins: Keypoints | None,
        video: AnalysedVideo | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> Stages[Draft]:
        """Every window of every body, in x and y."""
        prepared = self._stage("prepare_predictions")(members, self.skeleton, pins)
        draft, poses, done = Draft(members[0], prepared), int(prepared.keypoints.seen.any(axis=-1).sum()), 0
        finish_window = self._stage("finish_window")
        for body in prepared.bodies:
            model, joints = self._model(body.skeleton), len(body.skeleton.joints)
            length = WINDOW_POINTS // joints
            if video:
                length = min(length, VIDEO_POINTS // joints, WINDOW_PIXELS // (video.width * video.height))
            for run in body.runs():
                spans = windows(run, max(length, SHORTEST_WINDOW), 2 * MARGIN)
                frames = video.frames(body.frames[run.start : run.stop]) if video else None
                for window in self.runner.in_windows(model, spans, frames, _supplier(body)):
                    yield window
                    span = window.frames
                    solution = window.solve(max(LEAST_STEPS, STEPS_PER_POINT * joints * len(span)))
                    # A window takes over from the one before in the middle of their overlap.
                    rows = range(MARGIN * (span.start > run.start), len(span) - MARGIN * (span.stop < run.stop))
                    repaired = finish_window(solution, self.runner.weights, **window.inputs)
                    draft.enter(window.inputs["predictions"], repaired, rows)
                    done += len(rows)
                    if progress:
                        progress(min(done, poses), poses)
        return draft

    def repair_depths(self, draft: Draft, pins: Keypoints | None) -> Stages[None]:
        """Repair z as a second view, from the side, of the repaired x. Each individual goes alone, to keep its name."""
        view = draft.side_view()
        side_pins = pins and pins.with_points(pins.points[..., ::2])
        for individual, name in enumerate(view.individuals):
            own = yield from self.repair(
                [view.select(individuals=[name])], side_pins and side_pins.select(individuals=[name])
            )
            draft.enter_depths(individual, own)

    def _stage(self, name: str) -> Any:
        return self.file.hook(name) or load_model("refine").hook(name)

    def _model(self, skeleton: Skeleton) -> AnyModel:
        if self.options:
            return _declare(self.file, skeleton, self.options)
        return _usual_model(self.file.name, self.file.module, skeleton)


def _supplier(body: Body) -> Callable[[range, Any], dict[str, Body]]:
    return lambda span, _: {"predictions": body[span.start : span.stop]}


@lru_cache(maxsize=16)
def _usual_model(name: str, module: Any, skeleton: Skeleton) -> AnyModel:
    """Kept, since declaring and compiling a model takes longer than refining a short clip."""
    return _declare(ModelFile(name, module), skeleton, {})


def _declare(file: ModelFile, skeleton: Skeleton, options: Mapping[str, Any]) -> AnyModel:
    model = file.model(skeleton, **options)
    check_inputs(model.inputs, "refine")
    if "predictions" not in model.inputs:
        raise ModelError(f'The model "{file.name}" does not read "predictions". Choose one that does.')
    return model if model.temporal else over_time(model)  # type: ignore[type-var]
