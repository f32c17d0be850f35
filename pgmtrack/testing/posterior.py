"""The true probabilities of a case, by eliminating its variables in plain NumPy and no code of any solver."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pgmtrack.testing.cases import Case

Table = tuple[tuple[Any, ...], np.ndarray]


class Posterior:
    """`log_z` and joints. The variables go in reverse order of their names, in which the large cases are narrow."""

    def __init__(self, case: Case) -> None:
        order = sorted(list[Any](case.sizes))
        buckets: dict[Hashable, list[Table]] = defaultdict(list)
        for factor in list[Table](case.factors):
            buckets[max(factor[0], default=None)].append(factor)
        conditionals: dict[Hashable, Table] = {}
        for name in reversed(order):
            scope = tuple[Any, ...](sorted({name}.union(*(own for own, _ in buckets[name]))))
            scores = np.zeros([case.sizes[each] for each in scope])
            for factor in buckets[name]:
                scores += _spread(factor, scope)
            totals = np.logaddexp.reduce(scores, axis=-1, keepdims=True)
            conditionals[name] = scope, np.exp(scores - np.where(totals > -np.inf, totals, 0))
            buckets[max(scope[:-1], default=None)].append((scope[:-1], totals[..., 0]))
        self.log_z = sum(float(table) for _, table in buckets[None])
        self._joints: dict[Hashable, Table] = {}
        for name in order:
            scope, conditional = conditionals[name]
            self._joints[name] = scope, conditional * (self.joint(scope[:-1])[..., None] if scope[:-1] else 1)

    def joint(self, scope: Sequence[Any]) -> np.ndarray:
        """The probabilities of one variable, or of some that share a factor."""
        whole, joint = self._joints[max(scope)]
        return np.einsum(joint, range(len(whole)), [whole.index(name) for name in scope])


def _spread(factor: Table, whole: tuple[Any, ...]) -> np.ndarray:
    """A table with an axis for each of the `whole` scope, which is in order."""
    scope, table = factor
    ordered = table.transpose([scope.index(name) for name in whole if name in scope])
    return ordered[tuple(slice(None) if name in scope else None for name in whole)]
