"""What is known at the two ends of each tracklet: means of its box, and of what surrounds it, over four spans."""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import jit
from pgmtrack_models.link.tracklets import Tracklets

SPANS = 1, 4, 16, 64  # instances from an end
# An instance's values. The steady ones are less what all boxes have moved together, as when the camera turns.
X, TOP, BOTTOM, WIDTH, CONFIDENCE, HIDDEN, DOUBLED, STEADY_X, STEADY_TOP, STEADY_BOTTOM, JITTER, TIME = range(12)


class Ends(NamedTuple):
    """The first or the last instance of some tracklets."""

    rows: np.ndarray
    frames: np.ndarray
    means: np.ndarray  # (tracklets, spans, values)


def surroundings(tracklets: Tracklets) -> tuple[np.ndarray, np.ndarray]:
    """Each instance's values, and the row of the box that it overlaps most, or -1."""
    own = tracklets.instances
    return _surroundings(own.frames, own.boxes, own.confidence, tracklets.before)


def ends(tracklets: Tracklets, values: np.ndarray, chosen: np.ndarray) -> tuple[Ends, Ends]:
    """The last and the first ends of the `chosen` tracklets."""
    sides = (tracklets.lasts[chosen], tracklets.before), (tracklets.firsts[chosen], tracklets.after)
    last, first = (Ends(rows, tracklets.instances.frames[rows], _means(values, rows, on)) for rows, on in sides)
    return last, first


@jit
def shared_area(
    left: float, top: float, right: float, bottom: float, boxes: np.ndarray, row: int
) -> tuple[float, float]:
    """The area that a box shares with one of `boxes`, and the latter's own."""
    width = max(min(right, boxes[row, 2]) - max(left, boxes[row, 0]), 0)
    height = max(min(bottom, boxes[row, 3]) - max(top, boxes[row, 1]), 0)
    return width * height, (boxes[row, 2] - boxes[row, 0]) * (boxes[row, 3] - boxes[row, 1])


@jit
def _surroundings(
    frames: np.ndarray, boxes: np.ndarray, confidence: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    values, neighbours = np.zeros((len(frames), TIME + 1), np.float32), np.full(len(frames), -1)
    first, drift, moves = 0, np.zeros(3), np.zeros(3)
    while first < len(frames):
        stop, movers, moves[:] = first, 1.0, 0
        while stop < len(frames) and frames[stop] == frames[first]:
            stop += 1
        for row in range(first, stop):
            left, top, right, bottom = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
            area, most, hidden, doubled, earlier = (right - left) * (bottom - top), 0.0, 0.0, 0.0, before[row]
            for other in range(first, stop):
                if other != row and boxes[other, 0] < right and boxes[other, 2] > left:
                    shared, theirs = shared_area(left, top, right, bottom, boxes, other)
                    hidden = max(hidden, shared / area * (boxes[other, 3] > bottom))
                    doubled = max(doubled, shared / (area + theirs - shared) * (confidence[other] > confidence[row]))
                    if shared > most:
                        most, neighbours[row] = shared, other
            for column, value in enumerate(
                ((left + right) / 2, top, bottom, right - left, confidence[row], hidden, doubled)
            ):
                values[row, column] = value
            values[row, TIME] = frames[row] - frames[0]
            if earlier >= 0:
                values[row, JITTER] = min(abs(values[earlier, WIDTH] / (right - left) - 1), 0.3)
                if frames[earlier] == frames[row] - 1:
                    movers += 1
                    for axis in range(3):
                        moves[axis] += values[row, X + axis] - values[earlier, X + axis]
        for axis in range(3):
            drift[axis] += moves[axis] / movers
            for row in range(first, stop):
                values[row, STEADY_X + axis] = values[row, X + axis] - drift[axis]
        first = stop
    return values, neighbours


@jit
def _means(values: np.ndarray, rows: np.ndarray, inward: np.ndarray) -> np.ndarray:
    means, sums = np.empty((len(rows), len(SPANS), TIME + 1), np.float32), np.empty(TIME + 1)
    for end, row in enumerate(rows):
        count, sums[:] = 0, 0
        for span, length in enumerate(SPANS):
            while row >= 0 and count < length:
                for column in range(TIME + 1):
                    sums[column] += values[row, column]
                row, count = inward[row], count + 1
            for column in range(TIME + 1):
                means[end, span, column] = sums[column] * (1 / count)
    return means
