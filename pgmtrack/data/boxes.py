"""Boxes: those found in one picture, and those of a whole video."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The instances in one picture, best first. A slice or a mask takes some of them.

    Parameters
    ----------
    scores : (instances,)
        The model's scores.
    boxes : (instances, 4)
        Left, top, right and bottom, in pixels.
    xy : (instances, joints, 2)
        In pixels. For a model without joints it has none.
    joints
        Their names.
    """

    scores: np.ndarray
    boxes: np.ndarray
    xy: np.ndarray
    joints: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | np.ndarray) -> "Detections":
        return Detections(self.scores[rows], self.boxes[rows], self.xy[rows], self.joints)

    @property
    def xywh(self) -> np.ndarray:
        """(instances, 4): left, top, width and height, as files give a box."""
        return np.hstack([self.boxes[:, :2], self.boxes[:, 2:] - self.boxes[:, :2]])


@dataclass(frozen=True, eq=False)
class SearchedPicture:
    """A picture, named by its file and for a video by its frame too, and what was found in it."""

    file_name: str
    frame: int | None
    width: int
    height: int
    found: Detections


@dataclass(frozen=True, eq=False)
class Boxes:
    """Labels or detections in the frames of one video, in the order of their frames.

    Parameters
    ----------
    frames : (boxes,)
        Each one's frame, from 0.
    boxes : (boxes, 4)
        Left, top, right and bottom, in pixels from 0.
    scores : (boxes,)
        A detection's score, or a label's flag.
    wanted : (boxes,) of bool
        False for a label that only marks a region to ignore.
    ids : (boxes,), optional
        The number of each one's track.
    """

    frames: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    wanted: np.ndarray
    ids: np.ndarray | None = None

    @classmethod
    def of(cls, found: Mapping[int, Detections]) -> "Boxes":
        """From each frame's detections."""
        frames = sorted(found)
        scores = np.concatenate([np.empty(0), *(found[frame].scores for frame in frames)])
        boxes = np.concatenate([np.empty((0, 4)), *(found[frame].boxes for frame in frames)])
        numbers = np.repeat(np.array(frames, int), [len(found[frame]) for frame in frames])
        return cls(numbers, boxes, scores, np.ones(len(scores), bool))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | np.ndarray) -> "Boxes":
        ids = None if self.ids is None else self.ids[rows]
        return Boxes(self.frames[rows], self.boxes[rows], self.scores[rows], self.wanted[rows], ids)

    @property
    def heights(self) -> np.ndarray:
        return self.boxes[:, 3] - self.boxes[:, 1]

    def at(self, frame: int) -> "Boxes":
        """Those of one frame."""
        return self[slice(*np.searchsorted(self.frames, (frame, frame + 1)))]
