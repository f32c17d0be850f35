"""Tracklets, and what is known at their two ends. Time and memory are linear in instances."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmtrack.tasks.linking.instances import Instances

RECENT, LASTING, USUAL = 3, 12, 40  # instances from an end over which its velocities and its usual box are taken


class Ends(NamedTuple):
    """The first or the last instance of each tracklet. A box is x and y of its centre, width and height."""

    rows: np.ndarray
    frames: np.ndarray
    box: np.ndarray
    usual_box: np.ndarray
    recent: np.ndarray  # the velocity of the centre, in pixels a frame
    lasting: np.ndarray
    confidence: np.ndarray
    usual_confidence: np.ndarray


@dataclass(frozen=True, eq=False)
class Tracklets:
    """Chains of instances, numbered by their first, and so in the order of their first frames."""

    instances: Instances
    successors: np.ndarray  # of each instance, or -1
    probability: np.ndarray  # of the link that leads to each

    @classmethod
    def single(cls, instances: Instances) -> "Tracklets":
        return cls(instances, np.full(len(instances), -1), np.ones(len(instances)))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each instance's tracklet."""
        rows, linked = np.arange(len(self.instances)), self.successors >= 0
        first = rows.copy()
        first[self.successors[linked]] = rows[linked]
        while ((earlier := first[first]) != first).any():
            first = earlier
        return (np.cumsum(first == rows) - 1)[first]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.bincount(self.numbers)

    @cached_property
    def order(self) -> np.ndarray:
        """The instances, one tracklet after another."""
        return np.argsort(self.numbers, kind="stable")

    @cached_property
    def starts(self) -> Ends:
        return self._ends(self.lengths.cumsum() - self.lengths, 1)

    @cached_property
    def stops(self) -> Ends:
        return self._ends(self.lengths.cumsum() - 1, -1)

    @cached_property
    def scene_motion(self) -> tuple[np.ndarray, np.ndarray]:
        """Frames, and how far all the instances have moved together up to each, as they do when the camera turns."""
        frames, boxes = self.instances.frames, self.instances.boxes
        known, places = np.unique(frames, return_inverse=True)
        rows = np.flatnonzero((self.successors >= 0) & (frames[self.successors] == frames + 1))
        moves = boxes[self.successors[rows]] - boxes[rows]
        sums = [np.bincount(places[rows] + 1, moves[:, axis] + moves[:, axis + 2], len(known)) / 2 for axis in (0, 1)]
        return known, (np.stack(sums) / (np.bincount(places[rows] + 1, minlength=len(known)) + 1)).cumsum(axis=1).T

    def joined(self, earlier: np.ndarray, later: np.ndarray, odds: np.ndarray) -> "Tracklets":
        successors, probability = self.successors.copy(), self.probability.copy()
        successors[self.stops.rows[earlier]] = self.starts.rows[later]
        probability[self.starts.rows[later]] = (1 + np.tanh(odds / 2)) / 2
        return Tracklets(self.instances, successors, probability)

    def cut(self, after: np.ndarray) -> "Tracklets":
        """Without the links that leave the instances of a mask."""
        probability = self.probability.copy()
        probability[self.successors[after & (self.successors >= 0)]] = 1
        return Tracklets(self.instances, np.where(after, -1, self.successors), probability)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """Box and confidence in `order`, and their running sums."""
        boxes, confidence = self.instances.boxes[self.order], self.instances.confidence[self.order]
        table = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], confidence])
        return table, table.cumsum(axis=0)

    def _ends(self, at: np.ndarray, inward: int) -> Ends:
        (table, sums), frames = self._table, self.instances.frames[self.order]
        own = table[at]

        def velocity(count: int) -> np.ndarray:
            inner = at + inward * np.minimum(self.lengths - 1, count)
            return (table[inner, :2] - own[:, :2]) / (frames[inner] - frames[at] + inward / 2)[:, None]

        span = np.minimum(self.lengths, USUAL)
        low = np.minimum(at, at + inward * (span - 1))
        usual = (sums[low + span - 1] - sums[low] + table[low]) / span[:, None]
        velocities = velocity(RECENT), velocity(LASTING)
        return Ends(self.order[at], frames[at], own[:, :4], usual[:, :4], *velocities, own[:, 4], usual[:, 4])
