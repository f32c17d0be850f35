"""A small graph as plain arrays, with an enumerator that shares no code with any solver."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmtrack.graph.building import from_tables
from pgmtrack.graph.factor_graph import FactorGraph


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """The arguments of `from_tables`. It prints as code that builds the graph."""

    sizes: Mapping[Hashable, int]
    factors: tuple[tuple[tuple[Hashable, ...], np.ndarray], ...]

    @property
    def graph(self) -> FactorGraph:
        return from_tables(self.sizes, self.factors)

    @cached_property
    def scores(self) -> np.ndarray:
        """The score of every assignment, in float64, with one axis per variable in the order of `sizes`."""
        shape = tuple(self.sizes.values())
        states = dict(zip(self.sizes, np.indices(shape, sparse=True), strict=True))
        scores = np.zeros(shape)
        for scope, table in self.factors:
            scores += table[tuple(states[name] for name in scope)]
        return scores

    @property
    def optimum(self) -> float:
        """The best score, which is -inf if nothing is feasible."""
        return float(self.scores.max())

    @property
    def tolerance(self) -> float:
        """How far rounding, in the precision of the tables, may take a solver's result from the optimum."""
        magnitude = abs(self.optimum) if np.isfinite(self.optimum) else 0.0
        single = any(table.dtype == np.float32 for _, table in self.factors)
        return 1e-4 * (1 + magnitude) if single else 1e-6 + 1e-11 * magnitude

    def __repr__(self) -> str:
        lines = [f"    ({scope!r}, {_as_code(table)})," for scope, table in self.factors]
        return "\n".join([f"pg.from_tables({dict(self.sizes)!r}, [", *lines, "])"])


def _as_code(table: np.ndarray) -> str:
    entries = repr(table.tolist()).replace("inf", "np.inf")
    return f"np.array({entries}, np.float32)" if table.dtype == np.float32 else entries
