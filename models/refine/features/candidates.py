"""The points that the estimator gave, any of which may be a joint's, and what the network makes of each."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from pgmtrack.data.complex_points import as_xy
from pgmtrack.dsl.extensions import feature
from pgmtrack.graph.states import States
from pgmtrack_models.refine.features.cues import RIGHT, Cues, Evidence, Place
from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.network import judge
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import zero_filled
from pgmtrack_models.refine.features.tracklets import JUMP

JUDGED = ("merit", "leave", "enter")  # the columns that the network gives
FURTHER = 2  # of a joint's further guesses, the surest


class Source(IntEnum):
    """Where a candidate of `repairs` comes from: the values of its column `source`."""

    OWN = 0
    MIRROR = 1
    HIDDEN = 2
    RIVAL = 3
    FURTHER = 4


@feature
def judged_candidates(
    predictions: Predictions, motion: Motion, network: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The columns of `repairs` for all joints at once, each (frames, joints, candidates, ...)."""
    evidence = Evidence(predictions, motion)
    cues = candidate_cues(evidence)
    return candidate_columns(evidence, cues) | dict(
        zip(JUDGED, np.moveaxis(judge(network, cues)[0], -1, 0), strict=True)
    )


@feature
def repairs(predictions: Predictions, candidates: Mapping[str, np.ndarray], name: str) -> States:
    """Candidates for a predicted joint: its own guesses, its mirror joint's, another animal's, and hidden.

    Beside xy, source and hidden, the columns are: confidence, the estimator's; support, by nearby frames; misfit, to
    the usual shape; carried, its place in the next frame; step, a brisk move; the network's scores for taking it
    (merit), for leaving it (leave) and for coming to it (enter); and allowed. That is false for a missing point, for
    all but a pin or a sure and smooth track, and for a swap that would take a joint from its usual side of the body.
    """
    return States(**{column: values[:, predictions.index(name)] for column, values in candidates.items()})


def guesses(predictions: Predictions) -> list[Place]:
    """In the order of `Source`, with the further guesses last."""
    points, scores, mirror = predictions.guesses, predictions.confidence, predictions.mirror
    nowhere = np.full(points.shape[:2], np.nan)
    mirrored = np.where(mirror == np.arange(len(mirror)), np.nan, points[:, mirror, 0])
    places: list[Place] = [(points[..., 0], scores[..., 0], 1), (mirrored, scores[:, mirror, 0], 1), (nowhere, 0, 0)]
    places.append((predictions.rivals, scores[..., 0], 1))
    for rank in np.moveaxis(1 + np.argsort(-scores[..., 1:], kind="stable")[..., :FURTHER, None], 2, 0):
        places.append((np.take_along_axis(points, rank, -1)[..., 0], np.take_along_axis(scores, rank, -1)[..., 0], 1))
    return places + [(nowhere, 0, 0)] * (Source.FURTHER + FURTHER - len(places))


def candidate_cues(evidence: Evidence) -> Cues:
    given = evidence.predictions
    return evidence.cues(guesses(given), given.points, given.confidence[..., 0], (), always=Source.HIDDEN + 1)


def candidate_columns(evidence: Evidence, cues: Cues) -> dict[str, np.ndarray]:
    """Those that no weight changes."""
    given, points = evidence.predictions, zero_filled(cues.points)
    source = np.broadcast_to(cues.kinds.clip(max=Source.FURTHER), points.shape)
    carried = evidence.motion.advance(points.reshape(len(points), -1))[0].reshape(points.shape)
    allowed = right_candidates(given, cues, given.pins)
    free, sided = np.isnan(given.pins), (given.tracklets.sides > 0.5) & evidence.unrefuted
    allowed[..., 1:] &= ~(evidence.trusted & free)[..., None]
    allowed[..., Source.MIRROR] &= ~((evidence.trusted | sided)[:, given.mirror] & free)
    return {
        "xy": as_xy(points),
        "source": source,
        "hidden": source == Source.HIDDEN,
        "confidence": cues.own[..., 0],
        "support": cues.own[..., 1],
        "misfit": cues.own[..., 2],
        "carried": as_xy(carried),
        "step": np.broadcast_to(given.norms.steps[:, None], points.shape),
        "allowed": allowed,
    }


def right_candidates(predictions: Predictions, cues: Cues, truth: np.ndarray) -> np.ndarray:
    """(frames, joints, candidates): those that agree with complex points, which are NaN where nothing is known.

    That is the prediction, if it is right and no other is far better; else any that is right; else hidden.
    """
    misses, hidden = np.nan_to_num(np.abs(cues.points - truth[..., None]), nan=np.inf), cues.kinds == Source.HIDDEN
    norms = predictions.norms
    right = misses <= np.minimum(RIGHT * norms.size, JUMP * (misses.min(axis=-1, keepdims=True) + norms.noise))
    right[..., 1:] &= ~right[..., :1]
    right[..., hidden] = ~right.any(axis=-1, keepdims=True)
    return np.where(np.isnan(truth)[..., None], ~np.isnan(cues.points) | hidden, right)
