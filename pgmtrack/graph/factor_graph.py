"""The factor graph: what a bound model is, and what every solver takes."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from pgmtrack.graph.constraint import Constraint
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.kernels.packed import Packed, count_cells
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables


class Origin(Protocol):
    """The model and inputs behind a graph, as far as a solution needs them."""

    def columns(self, key: Hashable, states: np.ndarray) -> Any:
        """The named columns of one variable, under the assignment `states` to all of them."""

    def column(self, variable: int, name: str, states: np.ndarray) -> np.ndarray:
        """One column of a variable at some of its states, shaped (frames of a path or 1, states, ...)."""


@dataclass(frozen=True, eq=False, repr=False)
class FactorGraph:
    """A score to maximise: the sum of the `tables` and the `factors`, in natural logs, with -inf for forbidden.

    Small tables are packed together. Large ones, which are not copied, and all other kinds are `factors`.
    Everything has the precision of `tables.values`.
    """

    variables: Variables
    tables: Tables
    factors: tuple[Factor, ...] = ()
    source: Origin | None = None

    @property
    def dtype(self) -> np.dtype:
        return self.tables.dtype

    @cached_property
    def packed(self) -> Packed:
        """The `tables` as kernels take them."""
        return self.pack(self.tables)

    def pack(self, tables: Tables) -> Packed:
        """Any tables on this graph's variables, as kernels take them."""
        variables = self.variables
        return Packed(variables.sizes, variables.starts, tables.starts, tables.variables, tables.offsets, tables.values)

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The `factors` that are too wide to be tables."""
        return tuple(factor for factor in self.factors if isinstance(factor, Constraint))

    @cached_property
    def scopes(self) -> tuple[np.ndarray, np.ndarray]:
        """`starts` and `variables` as in `Tables`, for the tables and then the factors."""
        starts, variables = self.tables.starts, self.tables.variables
        if not self.factors:
            return starts, variables
        ends = starts[-1] + np.cumsum([len(factor.scope) for factor in self.factors])
        more = np.array([variable for factor in self.factors for variable in factor.scope], np.int64)
        return np.concatenate([starts, ends]), np.concatenate([variables, more])

    @cached_property
    def cells(self) -> np.ndarray:
        """The number of entries of the tables and then the factors."""
        return count_cells(self.variables.sizes, *self.scopes)

    def factor(self, index: int) -> Factor:
        """A table or a factor, numbered as in `scopes`."""
        tables = self.tables
        if index >= len(tables):
            return self.factors[index - len(tables)]
        scope = tables.variables[tables.starts[index] : tables.starts[index + 1]]
        shape = self.variables.sizes[scope]
        return Dense(scope.tolist(), tables.values[tables.offsets[index] :][: shape.prod()].reshape(shape))

    def __iter__(self) -> Iterator[Factor]:
        """Every table and factor."""
        return map(self.factor, range(len(self.tables) + len(self.factors)))

    def __repr__(self) -> str:
        return f"FactorGraph({len(self.variables)} variables, {len(self.tables) + len(self.factors)} factors)"


@dataclass(frozen=True, eq=False)
class Alternatives:
    """A bound `one_of`: the score is the best that any of the graphs attains. Solvers see one graph at a time."""

    graphs: tuple[FactorGraph, ...]
