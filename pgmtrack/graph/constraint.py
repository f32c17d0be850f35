"""Factors over too many variables to be a table, and what they offer to solvers in a table's place.

Each is about how many of its variables do something. A chain of counters says that in small tables, and loses nothing:
the counters follow from the variables, so optima, N-best lists and the partition function stay as they were. Belief
propagation and the dual's bound on such a chain are those of the constraint itself.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.groups import FactorGroup

NO_KEY = -1


class Quotas(NamedTuple):
    """A constraint as part of a flow: each state takes at most one key, and each key scores by how many take it."""

    keys: np.ndarray  # for each state of the scope: from 0 up, or NO_KEY
    scores: np.ndarray  # of a key that 0, 1, 2, ... variables take; any more are forbidden


class Counters(NamedTuple):
    """A constraint as small tables, over its own variables and some new ones."""

    sizes: np.ndarray  # of the new variables
    groups: list[FactorGroup]
    follow: Callable[[np.ndarray], np.ndarray]  # their states, from a feasible assignment to the graph's own variables


@dataclass(frozen=True, eq=False)
class Constraint(Factor):
    """A factor on two or more `variables`, of `sizes` states. Solvers that need tables get its `counters`."""

    variables: np.ndarray
    sizes: np.ndarray

    @cached_property
    def scope(self) -> tuple[int, ...]:
        return tuple(self.variables.tolist())

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.tolist())

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each variable's states begin, and the last one's end, in an array of the scope's states."""
        return np.concatenate([[0], self.sizes.cumsum()])

    @property
    def has_messages(self) -> bool:
        """Whether `message` does without the table."""
        return True

    def score(self, states: np.ndarray) -> float:
        """Its entry under an assignment to all the graph's variables."""
        return float(self.entries_at(states[self.variables]))

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return self.entries_at(np.stack(np.broadcast_arrays(*states), axis=-1))

    def entries_at(self, states: np.ndarray) -> np.ndarray:
        """The entries of joint states (..., scope)."""
        raise NotImplementedError

    def quotas(self) -> Quotas | None:
        """What it asks of a flow, if a flow can say it."""
        raise NotImplementedError

    @property
    def counter_cells(self) -> float:
        """About how many entries the tables of its `counters` have, stored or shared."""
        raise NotImplementedError

    def counters(self, first: int) -> Counters:
        """Tables that add up to it, with new variables that are numbered from `first`."""
        raise NotImplementedError

    def implied(self) -> list[FactorGroup]:
        """Small tables on its own variables that forbid only what it does."""
        return []


def counter_states(scores: np.ndarray) -> int:
    """How many states a counter needs, if it stops where the `scores` of 0, 1, 2, ... no longer change."""
    last = int(np.flatnonzero(scores != scores[-1]).max(initial=-1)) + 1
    return last + 1 if scores[-1] > -np.inf else max(last, 1)


def chain_links(
    counts: FactorGroup, before: np.ndarray, after: np.ndarray, scores: np.ndarray
) -> Iterator[FactorGroup]:
    """Tables that make each counter `after` the counter `before` plus a factor of `counts`.

    At the start of a chain the counter before is -1. At its end the one after is, and the total gets its `scores`.
    """
    states = counter_states(scores)
    totals = np.arange(states).reshape(-1, *(1,) * len(counts.shape)) + counts.tables[:, None]
    for is_first in (False, True):
        for is_last in (False, True):
            chosen = ((before < 0) == is_first) & ((after < 0) == is_last)
            if not chosen.any():
                continue
            part = counts.take(chosen)
            used, uses = np.unique(part.uses, return_inverse=True)
            total = totals[used, 0] if is_first else totals[used]
            if is_last:
                tables = scores[np.minimum(total, len(scores) - 1)]
            else:
                total = np.minimum(total, states - 1) if scores[-1] > -np.inf else total
                tables = np.where(total[..., None] == np.arange(states), 0.0, -np.inf)
            ends = [before[chosen]] * (not is_first), [after[chosen]] * (not is_last)
            yield FactorGroup(np.column_stack([*ends[0], part.scopes, *ends[1]]), tables, uses)
