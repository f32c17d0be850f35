"""The models in a row: from a window's selection, through smoothing, to each point's likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack.compiler.bound import bound_model
from pgmtrack.data.complex_points import as_complex
from pgmtrack.tasks.refinement.stages import Repaired
from pgmtrack_models.refine.absences import FAINT
from pgmtrack_models.refine.calibration import calibrated
from pgmtrack_models.refine.features.cues import RIGHT, Evidence
from pgmtrack_models.refine.features.motion import joint_motion
from pgmtrack_models.refine.features.network import of_stage, shipped
from pgmtrack_models.refine.features.norms import UNSEEN
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import frames_from, frames_to
from pgmtrack_models.refine.features.tracklets import JUMP, REACH, SURE
from pgmtrack_models.refine.smoothing import ROUNDS, Track, smoothed

# The probability that a prediction is wrong, from which it goes: an unsure one, a sure one, and a sure one that is far.
CERTAIN, IF_SURE, IF_FAR = 0.9, 0.97, 0.3
FAR = 9  # brisk steps by which the smoother moves it, beyond what still counts as right
JITTER = 1.5  # noises by which a certain point may still move
LONGEST_ABSENCE = 10  # frames without any joint that are still filled in


def finish_window(
    solution: pg.Solution, weights: Mapping[Any, Any] | None, predictions: Predictions, video: Sequence[pg.Frame] | None
) -> Repaired:
    """One window's points. A joint that is out of sight for long gets none."""
    evidence, weights = Evidence(predictions, joint_motion(predictions, video)), {**shipped(), **(weights or {})}
    track = selection(solution, predictions)
    for stage in ROUNDS:
        track = smoothed(track, evidence, of_stage(weights, stage))
    track = held(track, predictions)
    likelihood, error = calibrated(track, evidence, of_stage(weights, "calibrate"))
    seen = (track.belief > 0.5) | (predictions.confidence[..., 0] > FAINT)
    known = (frames_from(seen) <= REACH) & _present(track.belief, predictions.confidence[..., 0])
    selected = np.where(known & seen, track.selected, np.nan)
    points = np.where(known, _beside_pins(track, evidence), np.nan)
    # A joint that is seldom seen comes and goes, and labs count its bouts by the likelihood.
    norms, from_others = predictions.norms, selected == predictions.rivals
    withdrawn = (predictions.confidence[..., 0] <= UNSEEN) & (norms.shown < 0.5)
    return Repaired(selected, points, likelihood, error, norms.size, from_others, withdrawn)


def selection(solution: pg.Solution, predictions: Predictions) -> Track:
    """The solution of any model with a point for each joint. A prediction stays unless it is certainly wrong."""
    places, variables = pg.outputs(solution), bound_model(solution.graph).model.variables
    given, scores = predictions.guesses[..., 0], predictions.confidence[..., 0]
    selected, confidence, hidden = np.empty(given.shape, complex), np.ones(given.shape), np.zeros(given.shape, bool)
    belief, own, chances = np.ones(given.shape), np.full(given.shape, np.nan), None
    for index, joint in enumerate(predictions.skeleton.joints):
        if joint not in places:
            raise pg.ModelError(f'The model gives no point for "{joint}". Declare a variable for each joint.')
        columns = vars(solution[joint]) if joint in variables else {}
        selected[:, index] = as_complex(places[joint])
        confidence[:, index], hidden[:, index] = columns.get("confidence", 1), columns.get("hidden", False)
        if "merit" in columns:  # of ft.repairs, whose first candidate is the prediction
            chances = chances or pg.marginals(solution.graph, "approximate")
            own[:, index], belief[:, index] = chances[joint][
                np.arange(len(given)), [0 * columns["state"], columns["state"]]
            ]
    selected[hidden | (confidence == 0)] = np.nan
    stays, pinned = own > 1 - CERTAIN, ~np.isnan(predictions.pins)
    selected = np.select([pinned, stays], [predictions.pins, given], selected)
    belief = np.select([pinned, stays, np.isnan(selected)], [1, own, 0], belief)
    sureness = belief * np.select([pinned, stays], [1, scores], confidence)
    own = np.where(np.isnan(own), selected == given, own)
    return Track(selected, belief, own, sureness, _bridged(selected, predictions.points), np.ones(given.shape))


def held(track: Track, predictions: Predictions) -> Track:
    """A pin is kept exactly. Away from pins, a sure point loses its jitter, and only one in doubt may move more."""
    given, scores, pinned = predictions.guesses[..., 0], predictions.confidence[..., 0], ~np.isnan(predictions.pins)
    free = frames_from(pinned) > REACH
    far = np.abs(track.points - given) > RIGHT * predictions.norms.size + FAR * predictions.norms.steps
    spared = free & (scores > SURE) & (track.own > 1 - np.where(far, IF_FAR, IF_SURE))
    selected, belief = np.where(spared, given, track.selected), np.where(spared, track.own, track.belief)
    shifts = np.where(free & (belief > 0), track.points - selected, 0)
    jitter = JITTER * predictions.norms.noise / np.maximum(belief + 1e-3, scores * spared) ** 4
    points = track.points - shifts * (1 - jitter / np.maximum(np.abs(shifts), jitter))
    return replace(track, selected=selected, belief=belief, points=np.where(pinned, predictions.pins, points))


def _beside_pins(track: Track, evidence: Evidence) -> np.ndarray:
    """A sure, smooth track that clearly misses a pin still has the right shape, so it is shifted onto the pin."""
    given, pins = evidence.predictions, evidence.pins
    smooth = given.tracklets.trusted & ((track.selected == given.points) | (track.belief == 0))
    shares = pins.nearness**4 * (pins.missed > 2 * JUMP * given.norms.noise) * smooth * np.isnan(given.pins)
    pulls = np.nan_to_num(shares * (pins.shifted - track.points))
    return track.points + pulls.sum(axis=0) / np.maximum(shares.sum(axis=0), 1)


def _bridged(selected: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each joint's gaps closed by straight lines; with none of its own points, by its predictions or by any."""
    points, frames = np.zeros(selected.shape, complex), np.arange(len(selected))
    for joint in range(selected.shape[1]):
        for each in (selected[:, joint], predicted[:, joint], np.fmax.reduce(predicted, axis=1)):
            if (seen := ~np.isnan(each)).any():
                points[:, joint] = np.interp(frames, frames[seen], each[seen])
                break
    return points


def _present(belief: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(frames, 1): where the individual is not away."""
    back, on = frames_to(((belief > 0.5) | (confidence > SURE)).max(axis=1))
    return (back + on <= LONGEST_ABSENCE + 1)[:, None]
