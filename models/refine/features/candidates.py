"""The places where a predicted joint may really be."""

from enum import IntEnum

import numpy as np

from pgmtrack.data.complex_points import as_xy
from pgmtrack.dsl.extensions import feature
from pgmtrack.graph.states import States
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import zero_filled
from pgmtrack_models.refine.features.voting import Votes

# Tuned with the model's weights (README.md).
CARRIED_CONFIDENCE = 0.2  # if all the votes agree
MIRROR_SUPPORT = 0.8


class Source(IntEnum):
    """Where a candidate of `repairs` comes from: the values of its column `source`."""

    OWN = 0
    FURTHER = 1
    MIRROR = 2
    RIVAL = 3
    CARRIED = 4
    HIDDEN = 5


@feature
def repairs(predictions: Predictions, votes: list[Votes], name: str) -> States:
    """Candidates for a predicted joint: its own guesses, its mirror joint's, another animal's, nearby frames', hidden.

    Beside xy and source, the columns are: confidence, the estimator's; support, the share of the votes near it;
    refuted, by a pin nearby; carried; hidden; and allowed. That is false for a missing point, for all but a pin or a
    sure and smooth track, and for a swap that would take a joint from its usual side of the body.
    """
    index = predictions.index(name)
    guesses, scores, other = predictions.guesses, predictions.confidence, predictions.mirror[index]
    pinned = ~np.isnan(predictions.pins[:, index, None])
    parts = [
        (Source.OWN, predictions.points[:, index, None], np.where(pinned, 1, scores[:, index, :1])),
        (Source.FURTHER, guesses[:, index, 1:], scores[:, index, 1:]),
    ]
    if other != index:
        parts.append((Source.MIRROR, guesses[:, other, :1], scores[:, other, :1]))
    if not np.isnan(predictions.rivals).all():
        parts.append((Source.RIVAL, predictions.rivals[:, index, None], scores[:, index, :1]))
    parts.append((Source.CARRIED, votes[index].modes()[:, None], np.array(CARRIED_CONFIDENCE)))
    parts.append((Source.HIDDEN, np.zeros(pinned.shape), np.array(0)))

    points = np.hstack([places for _, places, _ in parts]).astype(np.complex64)
    source = np.array([[kind for kind, places, _ in parts for _ in range(places.shape[1])]])
    confidence = np.hstack([np.full(places.shape, level, np.float32) for _, places, level in parts])
    support = votes[index].support(points) * (source != Source.HIDDEN)
    swapped = source[0] == Source.MIRROR  # in a long swap, the frames nearby vote for it under the other name
    support[:, swapped] = np.maximum(support[:, swapped], MIRROR_SUPPORT * votes[other].support(points[:, swapped]))
    kept = pinned | predictions.trusted[:, index, None]
    taken = predictions.trusted[:, other] | predictions.sided[:, other]
    return States(
        xy=as_xy(zero_filled(points)),
        source=source,
        confidence=confidence * np.where(source == Source.CARRIED, support, 1),
        support=support,
        refuted=predictions.refutations[:, index] @ np.vstack([source == Source.OWN, swapped]) * ~pinned,
        carried=source == Source.CARRIED,
        hidden=source == Source.HIDDEN,
        allowed=~np.isnan(points) & (~kept | (source == Source.OWN)) & ~np.outer(taken, swapped),
    )
