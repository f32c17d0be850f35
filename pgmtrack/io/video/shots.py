"""A picture as a detector is given it: with the frames before it, and for training with its labelled boxes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.errors import InputError
from pgmtrack.io.boxes.mot import Boxes
from pgmtrack.io.video.streams import USUAL_RATE, Video

HISTORY = 16  # the most earlier frames that a detector is given
SUPPLIED = ("video", "earlier", "fps", "ground")  # the inputs that a detector may read
LONGEST_SKIP = 250  # frames; a seek decodes up to about this many, from the key frame before


def _no_boxes() -> np.ndarray:
    return np.empty((0, 4))


@dataclass(frozen=True, eq=False)
class Shot:
    """`earlier[-k]` is k frames ago; a still has none. Outside `boxes` and `ignore` there is no instance."""

    frame: Frame
    earlier: Sequence[Frame] = field(default=(), repr=False)
    fps: float = USUAL_RATE
    boxes: np.ndarray = field(default_factory=_no_boxes)  # (instances, 4), pixels: left, top, right, bottom
    ignore: np.ndarray = field(default_factory=_no_boxes)  # regions that are neither instances nor background
    ground: Any = None  # this camera's ft.GroundPlane, if it is known

    @property
    def inputs(self) -> dict[str, Any]:
        return dict(zip(SUPPLIED, ([self.frame], list(self.earlier), self.fps, self.ground), strict=True))


def shots_of(frames: Iterable[Frame], fps: float = USUAL_RATE, history: int = HISTORY) -> Iterator[Shot]:
    """Each of consecutive frames, with up to `history` of those before it."""
    earlier: deque[Frame] = deque(maxlen=history)
    for frame in frames:
        yield Shot(frame, tuple(earlier), fps)
        earlier.append(frame)


def shots_at(video: Video, indices: Iterable[int], history: int = HISTORY) -> Iterator[Shot]:
    """The frames of those numbers, in order. Long stretches between them are not decoded."""
    wanted = np.unique(np.fromiter(indices, int))
    for run in np.split(wanted, 1 + np.flatnonzero(np.diff(wanted) > LONGEST_SKIP)) if len(wanted) else ():
        frames, own = video.frames(max(int(run[0]) - history, 0), int(run[-1]) + 1), set(run.tolist())
        yield from (shot for shot in shots_of(frames, video.fps, history) if shot.frame.index in own)


def labelled_shots(video: Video, labels: Boxes, most: int | None = None, history: int = HISTORY) -> Iterator[Shot]:
    """The frames that have any label, or the `most` evenly spread ones. Any other may just not have been labelled."""
    frames = np.unique(labels.frames)
    if len(frames) and frames[-1] >= len(video):
        raise InputError(f"There are labels for frame {frames[-1] + 1}, from 1, but {video.path} has {len(video)}.")
    for shot in shots_at(video, spread(frames, most or len(frames)), history):
        own = labels.at(shot.frame.index)
        yield replace(shot, boxes=own.boxes[own.wanted], ignore=own.boxes[~own.wanted])


def spread(frames: Sequence[int] | np.ndarray, most: int) -> list[int]:
    """All the frames, or the middle one of each of `most` equal stretches."""
    count = min(most, len(frames))
    return [int(frames[(2 * stretch + 1) * len(frames) // (2 * count)]) for stretch in range(count)]
