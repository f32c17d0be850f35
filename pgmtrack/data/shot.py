"""A picture as a detector is given it: with the frames before it, and for training with its labelled boxes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmtrack.data.frame import USUAL_RATE, Frame
from pgmtrack.protocol import DetectInputs

HISTORY = 16  # the most earlier frames that a detector is given


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame with what a detector may read beside it, and for training with its labels.

    Parameters
    ----------
    frame
        The picture to search.
    earlier
        `earlier[-k]` is k frames ago. A still has none.
    fps
        Frames a second.
    boxes : (instances, 4)
        Left, top, right and bottom, in pixels. Outside these and `ignore` there is no instance.
    ignore : (regions, 4)
        Regions that are neither instances nor background.
    ground
        This camera's `ft.GroundPlane`, if it is known.
    """

    frame: Frame
    earlier: Sequence[Frame] = field(default=(), repr=False)
    fps: float = USUAL_RATE
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    ignore: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    ground: Any = None

    @property
    def inputs(self) -> DetectInputs:
        return DetectInputs(video=[self.frame], earlier=list(self.earlier), fps=self.fps, ground=self.ground)


def shots_of(frames: Iterable[Frame], fps: float = USUAL_RATE, history: int = HISTORY) -> Iterator[Shot]:
    """Each frame as a `Shot`, with those before it.

    Parameters
    ----------
    frames, fps
        Consecutive frames, and how many make a second.
    history
        The most earlier frames to keep.
    """
    earlier: deque[Frame] = deque(maxlen=history)
    for frame in frames:
        yield Shot(frame, tuple(earlier), fps)
        earlier.append(frame)
