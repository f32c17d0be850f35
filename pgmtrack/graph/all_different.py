"""No two variables take the same key. A message is a best matching of the variables to the keys."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pgmtrack.graph.constraint import NO_KEY, Constraint, Counters, Quotas, chain_links
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.graph.kernels.transport import Limits, transport

_AT_MOST_ONE = np.array([0.0, 0.0, -np.inf])
_MOST_PAIRED_CELLS, _MOST_PAIRED_VARIABLES = 2**20, 64
_CELLS_PER_ARC = 10  # a matching looks at each state for about as long as a dense product takes for so many cells


@dataclass(frozen=True, eq=False)
class AllDifferent(Constraint):
    """0 where the variables' `keys` differ, and otherwise -inf. A state with `NO_KEY` clashes with none."""

    keys: np.ndarray  # for each state of the scope, int64

    @property
    def kind(self) -> str:
        return "all different"

    @property
    def cost(self) -> float:
        return _CELLS_PER_ARC * len(self.keys) * min(len(self.sizes), int(self.sizes.max()))

    def entries_at(self, states: np.ndarray) -> np.ndarray:
        keys = np.sort(self.keys[self.starts[:-1] + states], axis=-1)
        clashes = (keys[..., 1:] == keys[..., :-1]) & (keys[..., 1:] != NO_KEY)
        return np.where(clashes.any(axis=-1), -np.inf, 0.0)

    def bound(self) -> float:
        return 0.0

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        """A key that the others' best matching leaves free costs nothing, so only the rest need one of their own."""
        own = self.keys[self.starts[axis] : self.starts[axis + 1]]
        best, states = self._match(axis, NO_KEY, incoming)
        message = np.full(len(own), best, incoming[axis - 1].dtype)
        if best > -np.inf:
            taken = np.delete(self.keys[self.starts[:-1] + states], axis)
            for key in np.intersect1d(own[own != NO_KEY], taken).tolist():
                message[own == key] = self._match(axis, key, incoming)[0]
        return message

    def argmax(self, axis: int, state: int, incoming: Sequence[np.ndarray]) -> tuple[int, ...]:
        states = self._match(axis, int(self.keys[self.starts[axis] + state]), incoming)[1]
        states[axis] = state
        return tuple(states.tolist())

    def _match(self, axis: int, key: int, incoming: Sequence[np.ndarray]) -> tuple[float, np.ndarray]:
        """The best score and states of the other variables, when the one at `axis` holds this key."""
        vectors = [np.zeros(size) if at == axis else incoming[at] for at, size in enumerate(self.shape)]
        scores, keys = np.concatenate(vectors, dtype=np.float64), self.keys.copy()
        keys[self.starts[axis] : self.starts[axis + 1]] = key
        count = int(keys.max()) + 1
        none = np.zeros(count, np.int64)
        limits = Limits(none + count, none, none + 1, none, np.zeros(1))
        chosen, _ = transport(self.starts, scores, np.where(keys == NO_KEY, count, keys), limits)
        if chosen.min() < 0:
            return -np.inf, np.zeros(len(chosen), np.int64)
        return float(scores[chosen].sum()), chosen - self.starts[:-1]

    def quotas(self) -> Quotas:
        return Quotas(self.keys, _AT_MOST_ONE[:2])

    def implied(self) -> list[FactorGroup]:
        """A table for each pair of variables that can clash, unless those are too many."""
        if len(self.keys) ** 2 > _MOST_PAIRED_CELLS or len(self.sizes) > _MOST_PAIRED_VARIABLES:
            return []
        scopes, tables = defaultdict(list), {}
        for (a, left), (b, right) in combinations(enumerate(np.split(self.keys, self.starts[1:-1])), 2):
            clashes = (left[:, None] == right) & (right != NO_KEY)
            if clashes.any():
                tables[alike := (clashes.shape, clashes.tobytes())] = clashes
                scopes[alike].append(self.variables[[a, b]])
        return [
            FactorGroup.of(np.array(scopes[alike]), np.where(own, -np.inf, 0)[None]) for alike, own in tables.items()
        ]

    @property
    def counter_cells(self) -> float:
        return 4.0 * float(self.sizes @ self.sizes)  # a link of 2 x states x 2 for each state

    def counters(self, first: int) -> Counters:
        """For each key, a chain along the variables that can take it."""
        keyed = np.flatnonzero(self.keys != NO_KEY)
        axes = np.arange(len(self.sizes)).repeat(self.sizes)[keyed]
        keys, axes = np.divmod(np.unique(self.keys[keyed] * len(self.sizes) + axes), len(self.sizes))
        contested = np.bincount(keys)[keys] > 1
        keys, axes = keys[contested], axes[contested]
        goes_on = keys == np.append(keys[1:], NO_KEY)
        after = np.where(goes_on, first + goes_on.cumsum() - 1, -1)
        before, groups = np.roll(after, 1), list[FactorGroup]()
        for size in np.unique(self.sizes[axes]).tolist():
            like = self.sizes[axes] == size
            takes = self.keys[self.starts[axes[like], None] + np.arange(size)] == keys[like, None]
            _, distinct, uses = np.unique(takes.view(f"V{size}").ravel(), return_index=True, return_inverse=True)
            counts = FactorGroup(self.variables[axes[like], None], takes[distinct].astype(np.int64), uses)
            groups += chain_links(counts, before[like], after[like], _AT_MOST_ONE)

        def follow(states: np.ndarray) -> np.ndarray:
            holders = np.full(self.keys.max() + 2, len(self.sizes))  # the last stands for NO_KEY
            holders[self.keys[self.starts[:-1] + states[self.variables]]] = np.arange(len(self.sizes))
            return (holders[keys] <= axes)[goes_on].astype(np.int64)

        return Counters(np.full(goes_on.sum(), 2), groups, follow)
