"""A graph as plain arrays, with an enumerator that shares no code with any solver."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum

import numpy as np

from pgmtrack.graph.building import from_tables
from pgmtrack.graph.factor_graph import FactorGraph


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """The arguments of `from_tables`. It prints as code that builds the graph.

    Parameters
    ----------
    sizes, factors
        As for `from_tables`.
    planted
        The states of an optimum, in the order of `sizes`, if there are too many assignments to enumerate.
    declared
        The graph, if the DSL gives the same scores by other kinds of factor.
    code
        An expression that gives this case, if its tables are too large to print.
    """

    sizes: Mapping[Hashable, int]
    factors: tuple[tuple[tuple[Hashable, ...], np.ndarray], ...]
    planted: tuple[int, ...] | None = None
    declared: FactorGraph | None = None
    code: str = ""

    @property
    def graph(self) -> FactorGraph:
        return self.declared or from_tables(self.sizes, self.factors)

    @cached_property
    def scores(self) -> np.ndarray:
        """The score of every assignment, in float64, with one axis per variable in the order of `sizes`."""
        shape = tuple(self.sizes.values())
        states = dict(zip(self.sizes, np.indices(shape, sparse=True), strict=True))
        scores = np.zeros(shape)
        for scope, table in self.factors:
            scores += table[tuple(states[name] for name in scope)]
        return scores

    def score(self, states: Sequence[int]) -> float:
        """The score of one assignment, in the order of `sizes`."""
        of = dict(zip(self.sizes, states, strict=True))
        return fsum(table[tuple([of[name] for name in scope])] for scope, table in self.factors)

    @cached_property
    def best(self) -> tuple[int, ...]:
        """The states of an optimum."""
        return self.planted or tuple(map(int, np.unravel_index(self.scores.argmax(), self.scores.shape)))

    @cached_property
    def optimum(self) -> float:
        """The best score, which is -inf if nothing is feasible."""
        return self.score(self.planted) if self.planted else float(self.scores.max())

    @property
    def is_feasible(self) -> bool:
        """Whether any assignment is allowed, as one always is in a large case."""
        return bool(self.code) or self.optimum > -np.inf

    @property
    def forbids(self) -> bool:
        return any(table.min() == -np.inf for _, table in self.factors)

    @property
    def tolerance(self) -> float:
        """How far rounding, in the precision of the tables, may take a sum or a maximum from its true value."""
        return 1e-4 * (1 + self._magnitude) if self._is_single else 1e-6 + 1e-11 * self._magnitude

    @cached_property
    def slack(self) -> float:
        """How far from the optimum a proof may be: a few times what `Solution.optimal` allows, and the rounding."""
        largest = sum(float(np.abs(table).max(initial=0, where=table > -np.inf)) for _, table in self.factors)
        return 1e-5 * (1 + largest) if self._is_single else 4e-9 + 4e-12 * self._magnitude + 1e-15 * largest

    @property
    def _magnitude(self) -> float:
        is_known = self.planted or not self.code  # a large case without a planted optimum can't be enumerated
        return abs(self.optimum) if is_known and self.is_feasible else 0.0

    @property
    def _is_single(self) -> bool:
        return any(table.dtype == np.float32 for _, table in self.factors)

    def __repr__(self) -> str:
        if self.code:
            return f"{self.code}.graph"
        lines = [f"    ({scope!r}, {_as_code(table)})," for scope, table in self.factors]
        return "\n".join([f"pg.from_tables({dict(self.sizes)!r}, [", *lines, "])"])


def _as_code(table: np.ndarray) -> str:
    entries = repr(table.tolist()).replace("inf", "np.inf")
    return f"np.array({entries}, np.float32)" if table.dtype == np.float32 else entries
