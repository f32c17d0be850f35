"""Factors on nested scopes as one factor, which is how a tree takes them."""

from collections.abc import Sequence
from math import prod

import numpy as np

from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.messages import message_from_entries
from pgmtrack.graph.semiring import MAX

_TABLE_CELLS = 2**23  # a sum up to this size is worked out once; a larger one, a block at a time for each message


class Summed(Factor):
    """The sum of `parts`. The first one's scope holds the others'."""

    def __init__(self, parts: Sequence[Factor]) -> None:
        self.parts = parts

    @property
    def scope(self) -> tuple[int, ...]:
        return self.parts[0].scope

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts[0].shape

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(part.dtype for part in self.parts))

    @property
    def kind(self) -> str:
        return " + ".join(part.kind for part in self.parts)

    @property
    def cost(self) -> float:
        return sum(max(part.cost, prod(self.shape)) for part in self.parts)

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        of = dict(zip(self.scope, states, strict=True))
        return np.asarray(sum(part.entries([of[variable] for variable in part.scope]) for part in self.parts))

    def table(self) -> np.ndarray:
        total = np.array(self.parts[0].table(), self.dtype, order="C")
        for part in self.parts[1:]:
            axes = [self.scope.index(variable) for variable in part.scope]
            view = np.moveaxis(total, axes, range(-len(axes), 0))
            view += part.table()
        return total

    def bound(self) -> float:
        return sum(part.bound() for part in self.parts)

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        return message_from_entries(self, axis, incoming, MAX)


def add_up(parts: Sequence[Factor]) -> Factor:
    """The sum of factors whose scopes lie inside the first one's."""
    if len(parts) == 1:
        return parts[0]
    total = Summed(parts)
    return Dense(total.scope, total.table()) if prod(total.shape) <= _TABLE_CELLS else total
