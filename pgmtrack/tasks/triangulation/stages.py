"""What passes between `triangulate` and a model's stages, `match_views` and `place_window` (see `protocol`)."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from pgmtrack.data.cameras import Camera


@dataclass(frozen=True, eq=False)
class Pins:
    """The poses in which a person placed a point."""

    rows: np.ndarray  # (poses,): of `Views.frames`
    views: np.ndarray  # (poses,)
    rays: np.ndarray  # (poses, joints, 3): the pins, and the other joints of the prediction that they correct
    held: np.ndarray  # (poses, joints): which of those are pins


@dataclass(frozen=True, eq=False)
class Views:
    """What the cameras saw. A frame's poses stand in slots, which say nothing of who they are."""

    cameras: tuple[Camera, ...]
    joints: tuple[str, ...]
    frames: np.ndarray
    times: np.ndarray  # (frames,): 1 apart where a frame follows on the one before, and otherwise far apart
    rays: np.ndarray  # (frames, views, slots, joints, 3): unit vectors from each camera, or NaN
    confidence: np.ndarray  # (frames, views, slots, joints): the score, as a share of a high one of that view, up to 1
    pins: Pins

    @property
    def centres(self) -> np.ndarray:
        return np.array([camera.centre for camera in self.cameras])


class Sightings(Protocol):
    """Every individual's frames, one after another, as rows. A slice of them is the input "sightings"."""

    @property
    def rows(self) -> np.ndarray:
        """Each one's row of `Views.frames`."""

    @property
    def individuals(self) -> np.ndarray:
        """Each one's individual, from 0."""

    def __getitem__(self, rows: slice) -> Self: ...


@dataclass(frozen=True, eq=False)
class Placed:
    """The joints in some rows of the sightings."""

    points: np.ndarray  # (rows, joints, 3), NaN where there is too little to go by
    std: np.ndarray  # (rows, joints, 3)
    likelihood: np.ndarray  # (rows, joints)
    slots: np.ndarray  # (rows, views): the pose that each view gave, or -1
    swapped: np.ndarray  # (rows, views, joints): whether the view's point was its mirror joint's
    believed: np.ndarray  # (rows, views, joints)
