"""`refine`: a file of predictions in, the same file repaired out.

The model's first stage says who is who and which joints form a body. Each body then goes through the model in
overlapping windows, and the model's last stage makes points of each window's solution. This file decides nothing.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.data.frame import Frame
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
from pgmtrack.tasks.refinement.inputs import check_predictions, check_video, pins_for
from pgmtrack.tasks.refinement.results import Draft
from pgmtrack.tasks.refinement.review import Refinement
from pgmtrack.tasks.refinement.stages import Body, Prepared
from pgmtrack.tasks.runner import Runner, Stages, finish
from pgmtrack.tasks.windows import windows

WINDOW_POINTS = 6000  # frames x joints
WINDOW_PIXELS = 60_000_000  # with a video, whose decoded frames are all in memory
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
        A person's labels, which the result passes through.
    model, weights, solver
        A model that reads the input "predictions", other weights than its own, and the solver of its windows.
    progress
        Is told the poses done and the poses in all.
    **options
        For the model.
    """
    settings: dict[str, Any] = {"model": model, "weights": weights, "solver": solver, "progress": progress}
    return finish(refine_stages(predictions, video, skeleton, pins, **settings, **options))


def refine_stages(
    predictions: Keypoints | PathLike | Sequence[Keypoints | PathLike],
    video: Video | PathLike | None = None,
    skeleton: Skeleton | PathLike | None = None,
    pins: Keypoints | PathLike | None = None,
    *,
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
    clip = video if video is None or isinstance(video, Video) else open_video(video)
    pinned = pins_for(before, None if pins is None else as_keypoints(pins))
    if clip is not None:
        check_video(before, pinned, clip)

    method = _Method(file, options, as_skeleton(skeleton), Runner(file.weights_or(weights), solver))
    if before.images and before.origin and FORMATS[before.origin.format].every_frame:  # a table of stills
        prepared = Prepared(before, np.indices(before.xy.shape[:2])[1], ())
    else:
        prepared = method.prepare(members, pinned)
    draft = Draft(before, prepared)
    yield from method.repair(prepared, clip, draft, progress)
    if not method.runner.proofs:
        warnings.warn("No individual is seen in three frames in a row, so there is nothing to go by.", stacklevel=4)
    return draft.finished(pinned, method.runner.proofs)


@dataclass(frozen=True, eq=False)
class _Method:
    """A model file with its settings."""

    file: ModelFile
    options: Mapping[str, Any]
    skeleton: Skeleton | None
    runner: Runner

    def prepare(self, members: Sequence[Keypoints], pins: Keypoints | None) -> Prepared:
        return self._stage("prepare_predictions")(members, self.skeleton, pins)

    def repair(
        self, prepared: Prepared, video: Video | None, draft: Draft, progress: Callable[[int, int], object] | None
    ) -> Stages[None]:
        """Enter every window of every body in the draft."""
        poses, done = int(prepared.keypoints.seen.any(axis=-1).sum()), 0
        finish_window = self._stage("finish_window")
        for body in prepared.bodies:
            model, joints = self._model(body.skeleton), len(body.skeleton.joints)
            length = min(WINDOW_POINTS // joints, WINDOW_PIXELS // (video.width * video.height if video else 1))
            for run in body.runs():
                spans = windows(run, max(length, SHORTEST_WINDOW), 2 * MARGIN)
                frames = video and _frames(video, body.frames[run.start : run.stop])
                for window in self.runner.in_windows(model, spans, frames, _supplier(body)):
                    yield window
                    span = window.frames
                    solution = window.solve(max(LEAST_STEPS, STEPS_PER_POINT * joints * len(span)))
                    # A window takes over from the one before in the middle of their overlap.
                    rows = range(MARGIN * (span.start > run.start), len(span) - MARGIN * (span.stop < run.stop))
                    draft.enter(window.inputs["predictions"], finish_window(solution, **window.inputs), rows)
                    done += len(rows)
                    if progress:
                        progress(min(done, poses), poses)

    def _stage(self, name: str) -> Any:
        return self.file.hook(name) or load_model("refine").hook(name)

    def _model(self, skeleton: Skeleton) -> AnyModel:
        if self.options:
            return _declare(self.file, skeleton, self.options)
        return _usual_model(self.file.name, self.file.module, skeleton)


def _supplier(body: Body) -> Callable[[range, Any], dict[str, Body]]:
    return lambda span, _: {"predictions": body[span.start : span.stop]}


def _frames(video: Video, numbers: np.ndarray) -> Iterator[Frame]:
    """The frames of some evenly spaced numbers."""
    return islice(video.frames(int(numbers[0]), int(numbers[-1]) + 1), 0, None, int(numbers[1] - numbers[0]))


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
