"""The factor graph: what a bound model is, and what every solver takes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables


class Source(Protocol):
    """The model and inputs behind a graph, as far as a solution needs them."""

    def columns(self, key: Hashable, states: np.ndarray) -> Any:
        """The named columns of one variable, under the assignment `states` to all of them."""


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """A score to maximise: the sum of the `tables` and the `factors`, in natural logs, with -inf for forbidden.

    Small tables are packed together. Large ones, which are not copied, and all other kinds are `factors`.
    Everything has the precision of `tables.values`.
    """

    variables: Variables
    tables: Tables
    factors: tuple[Factor, ...] = ()
    source: Source | None = None

    @property
    def dtype(self) -> np.dtype:
        return self.tables.values.dtype


@dataclass(frozen=True, eq=False)
class Alternatives:
    """A bound `one_of`: the score is the best that any of the graphs attains. Solvers see one graph at a time."""

    graphs: tuple[FactorGraph, ...]
