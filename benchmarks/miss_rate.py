"""The log-average miss rate of pedestrian detections, by the protocol of Dollar et al. (2012)."""

from collections.abc import Mapping

import numpy as np

import pgmtrack as pg

ASPECT, SHORTEST, LEAST_VISIBLE, OVERLAP = 0.41, 50, 0.65, 0.5
RATES = np.logspace(-2, 0, 9)  # false positives per picture, at which the miss rate is read


def _standard(boxes: np.ndarray) -> np.ndarray:
    """Boxes (left, top, right, bottom) with one aspect ratio, about their own centres."""
    middle, half = (boxes[:, 0] + boxes[:, 2]) / 2, ASPECT * (boxes[:, 3] - boxes[:, 1]) / 2
    return np.stack([middle - half, boxes[:, 1], middle + half, boxes[:, 3]], axis=1)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _areas(np.dstack([np.maximum(a[:, None, :2], b[:, :2]), np.minimum(a[:, None, 2:], b[:, 2:])]))


def miss_rate(truth: np.ndarray, found: Mapping[int, pg.Detections]) -> float:
    """In percent. `truth` has the rows of a MOT ground-truth file, and `found` the detections by frame, from 0."""
    outcomes, people = [], 0
    for frame, detections in found.items():
        rows = truth[truth[:, 0] == frame + 1]
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]) - 1
        counts = (rows[:, 6] != 0) & (rows[:, 7] == 1) & (rows[:, 8] >= LEAST_VISIBLE) & (rows[:, 5] >= SHORTEST)
        tall = detections.boxes[:, 3] - detections.boxes[:, 1] >= SHORTEST / 1.25
        ours, wanted = _standard(detections.boxes[tall]), _standard(boxes[counts])
        shared = _shared(ours, wanted)
        ious = shared / (_areas(ours)[:, None] + _areas(wanted) - shared)
        excused = (_shared(ours, boxes[~counts]) >= OVERLAP * _areas(ours)[:, None]).any(axis=1)
        for index, score in enumerate(detections.scores[tall]):
            if hit := ious[index].max(initial=0) >= OVERLAP:
                ious[:, ious[index].argmax()] = 0
            if hit or not excused[index]:
                outcomes.append((score, hit))
        people += len(wanted)
    hits = np.array([hit for _, hit in sorted(outcomes, reverse=True)], bool)
    recalled = [hits[(~hits).cumsum() <= rate * len(found)].sum() for rate in RATES]
    return float(100 * np.exp(np.log((1 - np.array(recalled) / people).clip(1e-10)).mean()))
