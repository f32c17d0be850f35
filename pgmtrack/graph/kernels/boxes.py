"""Overlap of boxes (left, top, right, bottom), greedy suppression, and the local maxima of score maps."""

import numpy as np

from pgmtrack.jit.compiling import fast_jit


@fast_jit
def _shared(box: np.ndarray, boxes: np.ndarray, i: int) -> tuple[float, float, float]:
    """The area in both `box` and `boxes[i]`, and the area of each."""
    width = min(box[2], boxes[i, 2]) - max(box[0], boxes[i, 0])
    height = min(box[3], boxes[i, 3]) - max(box[1], boxes[i, 1])
    other = (boxes[i, 2] - boxes[i, 0]) * (boxes[i, 3] - boxes[i, 1])
    return max(width, 0.0) * max(height, 0.0), (box[2] - box[0]) * (box[3] - box[1]), other


@fast_jit
def iou(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The intersection over union of one box, which has an area, with each of many."""
    ratios = np.empty(len(boxes))
    for i in range(len(boxes)):
        shared, own, other = _shared(box, boxes, i)
        ratios[i] = shared / (own + other - shared)
    return ratios


@fast_jit
def covered(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The share of one box, which has an area, that lies in each of many."""
    shares = np.empty(len(boxes))
    for i in range(len(boxes)):
        shared, own, _ = _shared(box, boxes, i)
        shares[i] = shared / own
    return shares


@fast_jit
def touched(boxes: np.ndarray, regions: np.ndarray, near: float, inside: float) -> np.ndarray:
    """Whether each box has an intersection over union above `near` with some region, or more than `inside` in one."""
    found = np.zeros(len(boxes), np.bool_)
    for i in range(len(boxes)):
        for region in range(len(regions)):
            shared, own, other = _shared(boxes[i], regions, region)
            found[i] |= shared > min(near * (own + other - shared), inside * own)
    return found


@fast_jit
def suppress(boxes: np.ndarray, overlap: float, union: bool = False) -> np.ndarray:
    """The indices of the boxes, given best first, that share at most `overlap` with any kept before.

    The share is of the smaller box, or of their `union`.
    """
    kept = np.empty(len(boxes), np.int64)
    count = 0
    for candidate in range(len(boxes)):
        box = boxes[candidate]
        for earlier in range(count):
            shared, own, other = _shared(box, boxes, kept[earlier])
            if shared > overlap * (own + other - shared if union else min(own, other)):
                break
        else:
            kept[count] = candidate
            count += 1
    return kept[:count]


@fast_jit
def local_maxima(scores: np.ndarray, shapes: np.ndarray, floor: float) -> np.ndarray:
    """The places above `floor` that none of their 8 neighbours beats, on levels of `shapes` laid end to end."""
    found = np.empty(len(scores), np.int64)
    count = start = 0
    for level in range(len(shapes)):
        rows, columns = shapes[level, 0], shapes[level, 1]
        plane = scores[start : start + rows * columns].reshape(rows, columns)
        highest = np.full(columns + 2, -np.inf, scores.dtype)  # of three rows, with a margin
        for row in range(rows):
            above, own, below = plane[max(row - 1, 0)], plane[row], plane[min(row + 1, rows - 1)]
            for x in range(columns):
                highest[x + 1] = max(above[x], own[x], below[x])
            for x in range(columns):  # without a branch, which noise would mispredict
                found[count] = start + row * columns + x
                count += (own[x] > floor) & (own[x] >= max(highest[x], highest[x + 1], highest[x + 2]))
        start += rows * columns
    return found[:count]
