"""From windows to people's boxes: regression of their sides, and a vote among those that overlap."""

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.features.channels.framing import usual_shape
from pgmtrack.features.channels.search import nearest_windows
from pgmtrack.graph.grid import Pyramid
from pgmtrack.graph.kernels.boxes import iou, suppress
from pgmtrack.graph.states import States

DISTINCT, SAME = 0.7, 0.5  # intersections over union: of candidates at most, and of boxes that vote together at least
MOST_CANDIDATES = 500  # in a picture, which bounds the time of rescoring
MOST_SHIFT = 0.45  # of a window's height; the sides of a person in it are 0.11 in from its own


@feature
def tightened(found: States, pyramid: Pyramid, coefficients: np.ndarray) -> States:
    """A domain: what `ft.cascade` found, with each `box` drawn in to the person, less near copies of better ones.

    Its sides move by a linear function of its window, whose `coefficients` (entries + 1, 4) end in the constant.
    """
    windows = nearest_windows(pyramid, found.box).reshape(found.count, len(coefficients) - 1)
    shifts = np.einsum("ne,se->ns", windows, coefficients[:-1].T.astype(np.float32, order="C")) + coefficients[-1]
    boxes = found.box[0] + shifts.clip(-MOST_SHIFT, MOST_SHIFT) * (found.box[0, :, 3:] - found.box[0, :, 1:2])
    (valid,) = np.nonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    kept = valid[suppress(usual_shape(boxes[valid]), DISTINCT, True)][None, :MOST_CANDIDATES]
    return States(score=found.score[0, kept], box=boxes[kept], xy=(boxes[kept, :2] + boxes[kept, 2:]) / 2)


@feature
def voted(boxes: np.ndarray, scores: np.ndarray, temperature: float) -> np.ndarray:
    """Each of the boxes (1, states, 4) as the mean of those like it, which count by exp(score / `temperature`)."""
    shapes = usual_shape(boxes[0])
    alike = np.array([iou(shape, shapes) > SAME for shape in shapes], bool).reshape(len(shapes), len(shapes))
    logs = np.where(alike, scores[0] / temperature, -np.inf)
    votes = np.exp(logs - logs.max(axis=1, keepdims=True, initial=-np.inf))
    return (votes @ boxes[0] / votes.sum(axis=1, keepdims=True))[None]
