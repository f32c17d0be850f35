"""Tracklets: chains of instances, and how they are joined and cut. Time and memory are linear in instances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import pgmtrack as pg
from pgmtrack.jit.compiling import jit


@dataclass(frozen=True, eq=False)
class Tracklets:
    """They are numbered by their first instances, and so in the order of their first frames."""

    instances: pg.Instances
    before: np.ndarray  # each instance's predecessor, or -1
    probability: np.ndarray  # of the link from it

    @classmethod
    def single(cls, instances: pg.Instances) -> "Tracklets":
        return cls(instances, np.full(len(instances), -1), np.ones(len(instances)))

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.flatnonzero(self.before < 0)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each instance's tracklet."""
        return _numbered(self.before)

    @cached_property
    def after(self) -> np.ndarray:
        after = np.full(len(self.before) + 1, -1)
        after[self.before] = np.arange(len(self.before))
        return after[:-1]

    @cached_property
    def lasts(self) -> np.ndarray:
        rows, lasts = np.flatnonzero(self.after < 0), np.empty(len(self), int)
        lasts[self.numbers[rows]] = rows
        return lasts

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.bincount(self.numbers)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each tracklet's sum of a value of its instances."""
        return np.bincount(self.numbers, values)

    def joined(self, earlier: np.ndarray, later: np.ndarray, odds: np.ndarray) -> "Tracklets":
        """Where a later tracklet begins before the earlier has ended, that much of it is left behind."""
        frames, tails, heads = self.instances.frames, self.lasts[earlier], self.firsts[later]
        while (early := frames[heads] <= frames[tails]).any():
            heads[early] = self.after[heads[early]]
        before, probability = self.before.copy(), self.probability.copy()
        before[heads], probability[heads] = tails, (1 + np.tanh(odds / 2)) / 2
        return Tracklets(self.instances, before, probability)

    def among(self, rows: np.ndarray) -> "Tracklets":
        """Of the instances in some rising `rows`, which leave out no linked one between them."""
        before = self.before[rows]
        places = np.where(before < rows[:1], -1, np.searchsorted(rows, before))
        return Tracklets(self.instances[rows], places, self.probability[rows])

    def cut(self, at: np.ndarray) -> "Tracklets":
        """Without the links that lead to the instances of a mask."""
        return Tracklets(self.instances, np.where(at, -1, self.before), np.where(at, 1, self.probability))


@jit
def _numbered(before: np.ndarray) -> np.ndarray:
    numbers, count = np.empty(len(before), np.int64), 0
    for row, earlier in enumerate(before):
        numbers[row] = count if earlier < 0 else numbers[earlier]
        count += earlier < 0
    return numbers
