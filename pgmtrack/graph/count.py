"""A score for how many of some conditions hold, such as a limit on that number.

Where each condition is about a variable of its own, a message is a dynamic program over the running count (Tarlow et
al. 2010), in time proportional to the variables times the counts that the score tells apart.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from pgmtrack.graph.constraint import Constraint, Counters, Quotas, chain_links, counter_states
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.groups import FactorGroup


@dataclass(frozen=True, eq=False)
class Count(Constraint):
    """`scores[n]`, where n is the sum of the `conditions`."""

    conditions: tuple[FactorGroup, ...]  # tables of whole numbers, whose scopes are positions in `variables`
    scores: np.ndarray  # for every sum up to the largest possible
    origin: Hashable = None  # by which its maker knows it again

    @property
    def kind(self) -> str:
        return "count"

    @property
    def cost(self) -> float:
        return float(self.starts[-1]) * counter_states(self.scores)

    @cached_property
    def _counts(self) -> np.ndarray | None:
        """What each state of the scope adds to the sum, unless a condition has several variables."""
        if any(len(group.shape) != 1 for group in self.conditions):
            return None
        counts = np.zeros(self.starts[-1], np.int64)
        for group in self.conditions:
            np.add.at(counts, self.starts[group.scopes] + np.arange(group.shape[0]), group.each_table())
        return counts

    @property
    def has_messages(self) -> bool:
        return self._counts is not None

    def entries_at(self, states: np.ndarray) -> np.ndarray:
        return self.scores[sum(counts.sum(axis=-1) for counts in self._each_condition(states))]

    def total(self, states: np.ndarray) -> int:
        """The sum, under an assignment to all the graph's variables."""
        return int(sum(counts.sum() for counts in self._each_condition(states[self.variables])))

    def _each_condition(self, states: np.ndarray) -> Iterator[np.ndarray]:
        """For each group, what its conditions add to the sum, (..., conditions)."""
        for group in self.conditions:
            yield group.tables[(group.uses, *(states[..., axes] for axes in group.scopes.T))]

    def tied_to(self, variable: int) -> "Count":
        """The constraint that a further variable, with a state for each of the `scores`, is the sum."""
        sums = np.arange(len(self.scores))
        rest = FactorGroup.of(np.array([[len(self.variables)]]), sums[None, ::-1])
        scores = np.where(np.arange(2 * len(sums) - 1) == sums[-1], 0.0, -np.inf)
        variables, sizes = np.append(self.variables, variable), np.append(self.sizes, len(sums))
        return Count(variables, sizes, (*self.conditions, rest), scores)

    def bound(self) -> float:
        return float(self.scores.max())

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        if self._counts is None:
            return Dense(self.scope, self.table()).message(axis, incoming)
        to_come = self._to_come(axis, incoming)[0]
        return to_come[np.minimum(self._own(axis), len(to_come) - 1)].astype(incoming[axis - 1].dtype)

    def argmax(self, axis: int, state: int, incoming: Sequence[np.ndarray]) -> tuple[int, ...]:
        if self._counts is None:
            return super().argmax(axis, state, incoming)
        to_come, total, states = self._to_come(axis, incoming), int(self._own(axis)[state]), []
        for other, rest in zip(np.delete(np.arange(len(self.sizes)), axis).tolist(), to_come[1:], strict=True):
            states.append(int((incoming[other] + rest[np.minimum(total + self._own(other), len(rest) - 1)]).argmax()))
            total += self._own(other)[states[-1]]
        return (*states[:axis], state, *states[axis:])

    def _own(self, axis: int) -> np.ndarray:
        assert self._counts is not None
        return self._counts[self.starts[axis] : self.starts[axis + 1]]

    def _to_come(self, axis: int, incoming: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each count so far, the best that is still to come: before each of the other variables, and after all."""
        to_come = [self.scores[: counter_states(self.scores) + 1]]
        totals = np.arange(len(to_come[0]))[:, None]
        for other in np.delete(np.arange(len(self.sizes)), axis).tolist()[::-1]:
            ahead = to_come[-1][np.minimum(totals + self._own(other), len(totals) - 1)]
            to_come.append((ahead + incoming[other]).max(axis=1))
        return to_come[::-1]

    def quotas(self) -> Quotas | None:
        return None if self._counts is None or self._counts.max() > 1 else Quotas(self._counts - 1, self.scores)

    @property
    def counter_cells(self) -> float:
        return counter_states(self.scores) ** 2 * float(
            sum(len(group) * prod(group.shape) for group in self.conditions)
        )

    def counters(self, first: int) -> Counters:
        """One chain along the conditions, in the order of their variables."""
        lasts = np.concatenate([self.variables[group.scopes].max(axis=1) for group in self.conditions])
        ranks = lasts.argsort(kind="stable").argsort()
        before, after = np.where(ranks > 0, first + ranks - 1, -1), np.where(ranks < len(ranks) - 1, first + ranks, -1)
        groups, done = list[FactorGroup](), 0
        for group in self.conditions:
            own = slice(done, done := done + len(group))
            counts = FactorGroup(self.variables[group.scopes], group.tables, group.uses)
            groups += chain_links(counts, before[own], after[own], self.scores)
        size = counter_states(self.scores)

        def follow(states: np.ndarray) -> np.ndarray:
            counts = np.concatenate(list(self._each_condition(states[self.variables])))
            return np.minimum(counts[ranks.argsort()].cumsum()[:-1], size - 1)

        return Counters(np.full(len(ranks) - 1, size), groups, follow)
