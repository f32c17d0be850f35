"""One individual's predictions through a model, window by window: select among candidates, smooth, and blend."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, repeat
from typing import Any

import numpy as np
from pgmtrack_models.refine.blending import blend
from pgmtrack_models.refine.easing import eased
from pgmtrack_models.refine.features.motion import joint_motion
from pgmtrack_models.refine.features.predictions import REACH, Predictions
from pgmtrack_models.refine.features.robust import frames_from, frames_to
from pgmtrack_models.refine.smoothing import smooth

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model, outputs
from pgmtrack.data.complex_points import as_complex
from pgmtrack.data.frame import Frame
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import ModelError
from pgmtrack.io.video.streams import Video
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.solvers.solving import solve
from pgmtrack.tasks.windows import slide, windows

WINDOW_POINTS = 6000  # frames x joints
WINDOW_PIXELS = 60_000_000  # with a video, whose decoded frames are all in memory
SHORTEST_WINDOW = 150  # frames
OVERLAP = 2 * REACH
STEPS_PER_POINT = 20_000  # of a solver; a window that needs more keeps its best answer, unproved
LEAST_STEPS = 2e7
LONGEST_ABSENCE = 10  # frames without any joint that are still filled in

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Repair:
    """Some frames of one individual. Arrays are (frames, joints). Points are complex."""

    predictions: Predictions
    chosen: np.ndarray  # the selected candidate; NaN for hidden
    confidence: np.ndarray  # in that candidate, from 0 for hidden to 1
    points: np.ndarray  # after smoothing, and with an estimate for a joint that is hidden briefly


@dataclass(frozen=True, eq=False)
class Repairer:
    weights: Mapping[Any, Any] | None
    solver: str | SolverFunction
    video: Video | None
    proofs: list[bool] = field(default_factory=list)  # for each window, whether its selection is proved the best

    def repair(self, model: AnyModel, predictions: Predictions, step: int) -> Iterator[Repair]:
        """A window at a time, each frame once. `step` is the usual distance between the frame numbers."""
        length = WINDOW_POINTS // len(predictions.skeleton.joints)
        if self.video is not None:
            length = min(length, WINDOW_PIXELS // (self.video.width * self.video.height))
        posed = predictions.confidence[..., 0].any(axis=1) | ~np.isnan(predictions.pins).all(axis=1)
        breaks = (np.flatnonzero(np.diff(predictions.frames) > step) + 1).tolist()
        for run in map(range, [0, *breaks], [*breaks, len(predictions)]):
            spans, moving = windows(run, max(length, SHORTEST_WINDOW), OVERLAP), _is_motion(posed[run.start : run.stop])
            pictures = self._pictures(predictions.frames, spans, step) if moving else repeat(None)
            for span, frames in zip(spans, pictures, strict=False):
                part = predictions[span.start : span.stop]
                arrays = self._window(model, part, frames) if moving else _untouched(part)
                # A window takes over from the one before in the middle of their overlap.
                rows = slice(REACH if span.start > run.start else 0, -REACH if span.stop < run.stop else None)
                yield Repair(part[rows], *(values[rows] for values in arrays))

    def _pictures(self, numbers: np.ndarray, spans: list[range], step: int) -> Iterator[list[Frame] | None]:
        if self.video is None:
            return repeat(None)
        stream = self.video.frames(int(numbers[spans[0].start]), int(numbers[spans[-1][-1]]) + 1)
        return slide(islice(stream, 0, None, step), spans)

    def _window(self, model: AnyModel, predictions: Predictions, frames: list[Frame] | None) -> Arrays:
        chosen, confidence, carried = self.select(model, predictions, frames)
        motion = joint_motion(predictions, frames)
        points = blend(smooth(chosen, confidence, predictions, motion), confidence, predictions, motion)
        points = points if motion.seen else eased(points, predictions)
        unknown = ~_within_reach((confidence > 0) & ~carried)
        chosen[unknown], confidence[unknown], points[unknown] = np.nan, 0, np.nan
        return chosen, confidence, points

    def select(self, model: AnyModel, predictions: Predictions, frames: list[Frame] | None) -> Arrays:
        """The model's choice in one window: the points, the confidence in them, and which came from other frames."""
        graph = bind(model, weights=self.weights, predictions=predictions, video=frames)
        solution = solve(graph, self.solver, step_limit=max(LEAST_STEPS, STEPS_PER_POINT * predictions.pins.size))
        self.proofs.append(solution.optimal)
        places = outputs(solution)
        chosen, confidence = np.empty(predictions.pins.shape, complex), np.empty(predictions.pins.shape)
        carried = np.zeros(chosen.shape, bool)
        for index, joint in enumerate(predictions.skeleton.joints):
            if joint not in places:
                raise ModelError(f'The model gives no point for "{joint}". Declare a variable for each joint.')
            columns = vars(solution[joint]) if joint in bound_model(solution.graph).model.variables else {}
            chosen[:, index] = as_complex(places[joint])
            confidence[:, index] = np.where(columns.get("hidden", False), 0, columns.get("confidence", 1))
            carried[:, index] = columns.get("carried", False)
        pinned = ~np.isnan(predictions.pins)
        chosen[pinned], confidence[pinned] = predictions.pins[pinned], 1
        confidence[np.isnan(chosen)] = 0
        chosen[confidence == 0] = np.nan
        return chosen, confidence, carried


def _untouched(predictions: Predictions) -> Arrays:
    confidence = np.where(np.isnan(predictions.pins), predictions.confidence[..., 0], 1)
    return predictions.points, confidence, predictions.points


def _is_motion(posed: np.ndarray) -> bool:
    """Whether frames with a pose follow one another. Stills say nothing about each other, and stay as they are."""
    return bool((posed[1:] & posed[:-1]).sum() >= max(2, posed.sum() / 4))


def _within_reach(seen: np.ndarray) -> np.ndarray:
    """(frames, joints): where a joint was seen not long ago or will be soon, and its individual is not away."""
    back, on = frames_to(seen.max(axis=1))
    return (frames_from(seen) <= REACH) & (back + on <= LONGEST_ABSENCE + 1)[:, None]
