"""One subject's joints in one frame: what a tracker is given as `labels` and as `previous`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.errors import InputError, unknown

SMALLEST_SIZE = 16.0  # pixels: features gain nothing by enlarging a smaller subject further


def body_sizes(xy: np.ndarray) -> np.ndarray:
    """Of poses (..., joints, 2): 0.6 of the diagonal of the box around the joints. NaN for a pose without any."""
    by_joint = np.ascontiguousarray(np.moveaxis(xy, -2, 0))  # NumPy is slow to reduce a short inner axis
    return 0.6 * np.linalg.norm(np.fmax.reduce(by_joint) - np.fmin.reduce(by_joint), axis=-1)


@dataclass(frozen=True, eq=False)
class Pose:
    """`pose["wrist"].xy` is a point. A tracked pose also has the other columns of each variable's chosen state."""

    frame: Frame
    joints: tuple[str, ...]
    xy: np.ndarray  # (joints, 2), pixels
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    earlier: tuple["Pose", ...] = field(default=(), repr=False)  # the few tracked before it, the latest last
    upcoming: tuple[Frame, ...] = field(default=(), repr=False)  # a few after the next, which features may begin on
    # The other individuals' joints where they were last put, as (points, 3): x, y and how sure each is, from 0 to 1.
    others: np.ndarray = field(default_factory=lambda: np.empty((0, 3)), repr=False)

    @property
    def size(self) -> float:
        """The body size in pixels. A lone point takes a quarter of the picture."""
        extent = float(np.nan_to_num(body_sizes(self.xy)))
        return max(extent or min(self.frame.width, self.frame.height) / 4, SMALLEST_SIZE)

    def place(self, joint: str) -> int:
        """The joint's row in `xy`."""
        if joint not in self.joints:
            raise InputError(unknown("labelled joint", joint, self.joints))
        return self.joints.index(joint)

    def __getitem__(self, name: str) -> SimpleNamespace:
        if name in self.columns and name not in self.joints:
            return SimpleNamespace(**self.columns[name])
        return SimpleNamespace(**{**self.columns.get(name, {}), "xy": self.xy[self.place(name)]})
