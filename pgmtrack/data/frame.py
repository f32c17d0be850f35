"""One picture of a video, and the things computed from it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Frame:
    """The `index`-th picture shown. Pixel centres are whole numbers, and (0, 0) is the top left one."""

    index: int
    width: int
    height: int
    rgb: Callable[[], np.ndarray] = field(repr=False)  # (height, width, 3), uint8; converted anew on each call
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, picture: np.ndarray, index: int = 0) -> "Frame":
        """The frame that shows an RGB array."""
        return cls(index, picture.shape[1], picture.shape[0], lambda: picture)

    def derived(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, once per key. The result lives as long as the frame, so it must not refer to other frames."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]
