"""A box is a set of states for each variable, and stands for all the assignments made of them."""

from typing import NamedTuple, Protocol

import numpy as np

_NONE = np.empty(0, np.int64)


class Box(NamedTuple):
    """A solved box. States are numbered as in its `Space`."""

    score: float  # of its best assignment
    best: np.ndarray  # (variables,)
    states: np.ndarray  # ascending; without those through which nothing reaches the space's floor
    starts: np.ndarray  # (variables + 1,): where each variable's begin in `states`
    bounds: np.ndarray  # for each of the states, a score that no assignment of the box through it beats
    arcs: np.ndarray = _NONE  # what a trellis needs to solve a part of the box
    firsts: np.ndarray = _NONE


class Space(Protocol):
    """All of a graph's assignments that score `floor` or more, and a way to solve boxes of them."""

    kept: np.ndarray  # for each of its states, the index among its variable's
    starts: np.ndarray  # (variables + 1,)
    floor: float

    def whole(self) -> Box | None:
        """The box of everything. None always means that nothing reaches the floor."""

    def narrow(self, box: Box, keep: np.ndarray) -> Box | None:
        """The part of a box on the states that `keep` marks."""
