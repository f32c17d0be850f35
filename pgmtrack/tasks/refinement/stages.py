"""What passes between `refine` and a model's stages, `prepare_predictions` and `finish_window` (see `protocol`)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton


class Body(Protocol):
    """Joints of one individual that are repaired together. A slice of its frames is the input "predictions"."""

    @property
    def individual(self) -> int: ...

    @property
    def skeleton(self) -> Skeleton: ...

    @property
    def frames(self) -> np.ndarray: ...

    def runs(self) -> Iterable[range]:
        """The stretches of `frames` to repair. Each is evenly spaced."""

    def __getitem__(self, rows: slice) -> Self: ...


@dataclass(frozen=True, eq=False)
class Prepared:
    """A whole file, ready for its windows."""

    keypoints: Keypoints  # with each pose under its right name, and without those that show nobody
    order: np.ndarray  # (frames, individuals): where each of those poses stood in the file
    bodies: Iterable[Body]
    linked: np.ndarray | None = None  # as `order`: the probability that a pose is of the same one as that before


@dataclass(frozen=True, eq=False)
class Repaired:
    """One window of one body. Arrays are (frames, joints), and points are complex, with NaN for none."""

    selected: np.ndarray  # the candidate that the model took
    points: np.ndarray  # after smoothing, and with an estimate for a joint that is hidden briefly
    likelihood: np.ndarray  # the probability that the point is right
    error: np.ndarray  # its error bar, in pixels
    size: float  # of the body
    from_others: np.ndarray  # whether the candidate was another individual's
    withdrawn: np.ndarray  # whether the joint may not be there at all, as a tongue. Its point gets likelihood 0.
