"""The stage after the model: read a window's selection, smooth it, and blend."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.compiler.bound import bound_model, outputs
from pgmtrack.data.complex_points import as_complex
from pgmtrack.data.frame import Frame
from pgmtrack.errors import ModelError
from pgmtrack.graph.solution import Solution
from pgmtrack.tasks.refinement.stages import Repaired
from pgmtrack_models.refine.blending import blend
from pgmtrack_models.refine.easing import eased
from pgmtrack_models.refine.features.motion import joint_motion
from pgmtrack_models.refine.features.predictions import REACH, Predictions
from pgmtrack_models.refine.features.robust import frames_from, frames_to
from pgmtrack_models.refine.features.trust import SURE
from pgmtrack_models.refine.smoothing import smooth

JITTER = 1.5  # noises
LONGEST_ABSENCE = 10  # frames without any joint that are still filled in


def finish_window(solution: Solution, predictions: Predictions, video: Sequence[Frame] | None) -> Repaired:
    """One window's points. A joint that is hidden for long gets none."""
    selected, confidence, carried = selection(solution, predictions)
    motion = joint_motion(predictions, video)
    points = blend(smooth(selected, confidence, predictions, motion), confidence, predictions, motion)
    points = _held(points, selected, confidence, predictions)
    points = points if motion.seen else eased(points, predictions)
    unknown = ~_within_reach((confidence > 0) & ~carried)
    selected[unknown], confidence[unknown], points[unknown] = np.nan, 0, np.nan
    from_others = selected == predictions.rivals
    return Repaired(selected, points, confidence, predictions.full_score, predictions.norms.size, from_others)


def selection(solution: Solution, predictions: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(frames, joints): the complex points of a solution, the confidence in them, and which came from other frames."""
    places = outputs(solution)
    selected, confidence = np.empty(predictions.pins.shape, complex), np.empty(predictions.pins.shape)
    carried = np.zeros(selected.shape, bool)
    for index, joint in enumerate(predictions.skeleton.joints):
        if joint not in places:
            raise ModelError(f'The model gives no point for "{joint}". Declare a variable for each joint.')
        columns = vars(solution[joint]) if joint in bound_model(solution.graph).model.variables else {}
        selected[:, index] = as_complex(places[joint])
        confidence[:, index] = np.where(columns.get("hidden", False), 0, columns.get("confidence", 1))
        carried[:, index] = columns.get("carried", False)
    pinned = ~np.isnan(predictions.pins)
    selected[pinned], confidence[pinned] = predictions.pins[pinned], 1
    confidence[np.isnan(selected)] = 0
    selected[confidence == 0] = np.nan
    return selected, confidence, carried


def _held(points: np.ndarray, selected: np.ndarray, confidence: np.ndarray, predictions: Predictions) -> np.ndarray:
    """A point that is known to be right loses its jitter and no more, unless a pin nearby says otherwise."""
    swapped = (selected != predictions.points) & (selected == predictions.points[:, predictions.mirror])
    right = (predictions.trusted | (swapped & (confidence >= SURE))) & (
        frames_from(~np.isnan(predictions.pins)) > REACH
    )
    shifts, jitter = np.nan_to_num(points - selected), JITTER * predictions.norms.noise
    return points - right * shifts * (1 - jitter / np.maximum(np.abs(shifts), jitter))


def _within_reach(seen: np.ndarray) -> np.ndarray:
    """(frames, joints): where a joint was seen not long ago or will be soon, and its individual is not away."""
    back, on = frames_to(seen.max(axis=1))
    return (frames_from(seen) <= REACH) & (back + on <= LONGEST_ABSENCE + 1)[:, None]
