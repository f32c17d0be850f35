"""The region of a pose is every assignment that overlaps it. This keeps the regions of the poses taken so far."""

from typing import NamedTuple

import numpy as np

from pgmtrack.solvers.n_best.boxes import Box
from pgmtrack.solvers.n_best.kernels import overlap
from pgmtrack.solvers.n_best.kernels.overlap import ALWAYS, WORD, Overlaps
from pgmtrack.solvers.n_best.rules import Rules

MOST_FOUND = 6  # overlapped poses, from which a split chooses one


class Taken(NamedTuple):
    rules: Rules  # of its own graph
    states: np.ndarray  # (variables,)
    shapes: np.ndarray  # (variables, frames, 4)


class Regions:
    """The regions among some states of one graph. `taken` is shared with other graphs and other choices of states.

    A pose of another graph counts in the variables of the same name. If none of those has a rule, it overlaps nothing.
    """

    def __init__(self, rules: Rules, kept: np.ndarray, starts: np.ndarray, taken: list[Taken]) -> None:
        self.rules, self.kept, self._starts, self._taken = rules, kept, starts, taken
        self._distinct, self._read, self._count = rules.distinct, 0, 0
        self._equal: dict[bytes, int] = {}  # the graph's own poses
        self._found = np.empty(MOST_FOUND, np.int64)
        self._rows: dict[tuple[int, Rules, int], np.ndarray] = {}
        self._matches = {rules: np.arange(len(rules.kinds))}
        shapes, variables = rules.shapes(kept, starts), len(rules.kinds)
        poses, pose_shapes = np.empty((0, variables), np.int64), shapes[:0]
        bits, known = np.empty((len(kept), 0), np.int64), np.zeros(len(kept), np.int64)
        self._overlaps = Overlaps(rules.kinds, rules.limits, kept, shapes, poses, pose_shapes, bits, known)

    def find(self, candidate: np.ndarray) -> list[int]:
        """The numbers of some poses that the candidate overlaps; none only if there are none."""
        self._catch_up()
        if self._distinct:
            key = self.kept.take(candidate).tobytes()
            return [self._equal[key]] if key in self._equal else []
        return self._found[: overlap.overlapped(self._overlaps, self._count, candidate, self._found)].tolist()

    def take(self, candidate: np.ndarray) -> int:
        """Add a pose, and return its number."""
        self._taken.append(self._pose(candidate))
        self._catch_up()
        return self._count - 1

    def has(self, candidate: np.ndarray) -> bool:
        """Whether this very assignment has been taken."""
        return self.kept.take(candidate).tobytes() in self._equal

    def inside(self, pose: int, box: Box) -> np.ndarray:
        """Which of the box's states overlap a pose that its best assignment overlaps."""
        return same(box.best, box) if self._distinct else overlap.inside(self._overlaps, pose, box.states, box.starts)

    def around(self, candidate: np.ndarray, box: Box) -> np.ndarray:
        """Which of the box's states overlap one of its assignments, whether that was taken or not."""
        if self._distinct:
            return same(candidate, box)
        self._write(self._pose(candidate))
        return self.inside(self._count, box)

    def _pose(self, candidate: np.ndarray) -> Taken:
        return Taken(self.rules, self.kept.take(candidate), self._overlaps.shapes.take(candidate, axis=0))

    def _catch_up(self) -> None:
        while self._read < len(self._taken):
            pose = self._taken[self._read]
            self._read += 1
            if pose.rules is self.rules:
                self._equal[pose.states.tobytes()] = self._count
            if pose.rules is self.rules or not (self._distinct or self._is_apart(pose.rules)):
                self._write(pose)
                self._count += 1

    def _is_apart(self, other: Rules) -> bool:
        if other not in self._matches:
            theirs = {name: index for index, name in enumerate(other.graph.variables.names)}
            self._matches[other] = np.array([theirs.get(name, -1) for name in self.rules.graph.variables.names], int)
        return not (self.rules.kinds[self._matches[other] >= 0] != ALWAYS).any()

    def _write(self, pose: Taken) -> None:
        """Put a pose in the first free place."""
        if self._distinct:
            return
        if self._count == len(self._overlaps.poses):
            self._grow()
        overlaps, at, match = self._overlaps, self._count, self._matches[pose.rules]
        shapes = overlaps.pose_shapes[at * len(match) : (at + 1) * len(match)]
        if pose.rules is self.rules:
            overlaps.poses[at], shapes[:] = pose.states, pose.shapes
        else:
            overlaps.poses[at] = np.where(match >= 0, pose.states[match], -1)
            if pose.shapes.size:
                shapes[:] = pose.shapes[match]
        for variable in self.rules.listed:
            own, state = slice(self._starts[variable], self._starts[variable + 1]), int(overlaps.poses[at, variable])
            key, origin = (variable, pose.rules, state), (pose.rules.graph, int(match[variable]), state)
            if key not in self._rows:
                self._rows[key] = self.rules.row(variable, origin, self.kept[own]) if state >= 0 else np.array(True)
            bit, words = np.int64(1) << at % WORD, overlaps.bits[own, at // WORD]
            words[:] = np.where(self._rows[key], words | bit, words & ~bit)

    def _grow(self) -> None:
        old, count = self._overlaps, self._count
        room = 2 * count + 2 * WORD
        poses, bits = np.empty((room, len(old.kinds)), np.int64), np.zeros((len(self.kept), room // WORD), np.int64)
        shapes = np.zeros((poses.size, *old.shapes.shape[1:]))
        poses[:count], shapes[: old.poses.size], bits[:, : count // WORD] = old.poses, old.pose_shapes, old.bits
        self._overlaps = old._replace(poses=poses, pose_shapes=shapes, bits=bits)


def same(candidate: np.ndarray, box: Box) -> np.ndarray:
    """Which of the box's states are those of one of its assignments."""
    own = np.zeros(len(box.states), bool)
    own[box.states.searchsorted(candidate)] = True
    return own
