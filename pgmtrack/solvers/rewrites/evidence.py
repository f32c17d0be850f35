"""Evidence, sliced out: what unary scores forbid goes, and so does a fixed variable from every scope."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import Restriction, restrict
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.solvers.answers import Incumbent, infeasible
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.rewrites.packing import UNSHARED_CELLS


@dataclass(frozen=True, eq=False)
class Evidence:
    """`slice_evidence` as a `Rewrite`."""

    part: Restriction

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        part = slice_evidence(graph)
        return None if part.graph is graph else cls(part)

    def preview(self) -> tuple[str, FactorGraph]:
        fixed = np.count_nonzero(self.part.graph.variables.sizes == 1)
        return f"Evidence: forbidden states are sliced out, which fixes {fixed:,} variables.", self.part.graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        with best.within(self.part) as inner:
            yield inner


def slice_evidence(graph: FactorGraph) -> Restriction:
    """The graph without the states that unary scores forbid, and with fixed variables out of every scope."""
    variables = graph.variables
    possible = unary_scores(graph)[0] > -np.inf
    counts = variables.count(possible)
    if not counts.all():
        raise infeasible()
    if graph.cells[: len(graph.tables)].sum() > len(graph.tables.values) + UNSHARED_CELLS:
        possible |= (counts > 1).repeat(variables.sizes)
    if possible.all() and counts.min(initial=2) > 1:
        return Restriction(graph, np.arange(len(possible)) - variables.starts[:-1].repeat(variables.sizes))
    return restrict(graph, possible)
