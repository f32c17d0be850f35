"""What `link` gives a model, and what it gets back: boxes and poses alike as one list of instances."""

from dataclasses import dataclass, fields, replace

import numpy as np

from pgmtrack.data.boxes import Boxes
from pgmtrack.data.keypoints import Keypoints

MARGIN = 0.1  # of a pose's extent, added around its box, so that a thin pose has an area
NOBODY = -1


@dataclass(frozen=True, eq=False)
class Instances:
    """The detections of one video, in the order of their frames.

    Parameters
    ----------
    fps
        The video's frames a second.
    frames : (instances,)
    boxes : (instances, 4)
        Left, top, right and bottom.
    confidence : (instances,)
        From 0 to 1.
    points : (instances, joints, 2 or 3)
        NaN where missing. Boxes have no joints.
    looks : (instances, any)
        What each looks like in the video. Without a video there are no columns.
    names, pins : (instances,)
        The number of the individual that the file, and that a person, says it is; or -1.
    certain : (instances,) of bool
        Whether a person vouches for it, so that it must be kept.
    """

    fps: float
    frames: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    points: np.ndarray
    looks: np.ndarray
    names: np.ndarray
    pins: np.ndarray
    certain: np.ndarray

    @classmethod
    def of(cls, fps: float, frames: np.ndarray, boxes: np.ndarray, confidence: np.ndarray) -> "Instances":
        """Boxes of which nothing else is known."""
        count = len(frames)
        nobody, never = np.broadcast_to(np.int32(NOBODY), count), np.broadcast_to(False, count)
        return cls(fps, frames, boxes, confidence, np.empty((count, 0, 2)), np.empty((count, 0)), nobody, nobody, never)

    @classmethod
    def of_boxes(cls, boxes: Boxes, fps: float) -> "Instances":
        """Scores outside 0 to 1 are margins, percentages, or on a scale of their own. Equal ones say nothing."""
        scores = boxes.scores
        low, high = (scores.min(), scores.max()) if len(scores) else (0, 1)
        if low == high:
            scores = np.full(len(scores), 0.9)
        elif low >= 0 and 50 < high <= 100:
            scores = scores / 100
        elif high > 10:
            scores = 0.95 * (scores / np.median(scores[scores > 0])).clip(0, 1)
        elif low < 0 or high > 1:
            scores = margin_confidence(scores)
        return cls.of(fps, boxes.frames, boxes.boxes, scores)

    @classmethod
    def of_points(cls, fps: float, frames: np.ndarray, points: np.ndarray) -> "Instances":
        """Poses, each with a joint or more. Estimators' scores differ, so the number of joints counts instead."""
        if not len(points):
            return cls.of(fps, frames, np.empty((0, 4)), np.empty(0))
        low, high = np.fmin.reduce(points[..., :2], axis=1), np.fmax.reduce(points[..., :2], axis=1)
        margin = MARGIN * np.median((high - low).max(axis=1)) or _spacing(frames, low) / 2
        counts = np.count_nonzero(~np.isnan(points[..., 0]), axis=1)
        confidence = 0.9 * np.minimum(counts / np.median(counts), 1)
        return replace(cls.of(fps, frames, np.hstack([low - margin, high + margin]), confidence), points=points)

    @classmethod
    def of_poses(cls, keypoints: Keypoints, fps: float) -> "Instances":
        """In the order of `keypoints.seen.any(axis=-1)`."""
        rows, columns = np.nonzero(keypoints.seen.any(axis=-1))
        plain = cls.of_points(fps, keypoints.frames[rows], keypoints.points[rows, columns])
        certain = plain.certain if keypoints.corrected is None else keypoints.corrected[rows, columns]
        return replace(plain, names=columns if keypoints.tracks else plain.names, certain=certain)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | np.ndarray) -> "Instances":
        return Instances(self.fps, *(getattr(self, own.name)[rows] for own in fields(self)[1:]))

    def at(self, frame: int) -> slice:
        """The rows of one frame."""
        return slice(*np.searchsorted(self.frames, (frame, frame + 1)))


@dataclass(frozen=True, eq=False)
class Links:
    """A linking model's answer.

    Parameters
    ----------
    tracks : (instances,)
        The number of each one's individual, counted as in `Instances.names` and on from there; or -1 for debris.
    probability : (instances,)
        That it is the same individual as the one before it in its track; 1 for the first.
    """

    tracks: np.ndarray
    probability: np.ndarray


def margin_confidence(scores: np.ndarray) -> np.ndarray:
    """For a detector that was trained to put instances over 1, and everything else under -1."""
    return (1 + np.tanh(scores + 0.75)) / 2


def _spacing(frames: np.ndarray, points: np.ndarray) -> float:
    """A size for individuals of one joint: half the usual distance to a neighbour, or else of their range."""
    apart = np.linalg.norm(np.diff(points, axis=0), axis=1)[np.diff(frames) == 0]
    others = max(len(apart) / len(np.unique(frames)), 1)
    return float(np.median(apart) / np.sqrt(others) if len(apart) else np.ptp(points, axis=0).max()) / 2 or 1.0
