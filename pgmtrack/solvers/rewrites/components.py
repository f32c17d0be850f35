"""Connected components, solved apart, since the size of a search over several is the product of theirs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import label_components
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget

FIRST_TURN, TURN_GROWTH = 2.0**25, 4  # in steps, for one of several problems
_FEW_CYCLES = 8  # components with no more are so easy that they are solved together


@dataclass(frozen=True, eq=False)
class Components:
    """A `Rewrite` of a packed graph into its components, the largest last."""

    graph: FactorGraph
    labels: np.ndarray  # (variables,): the number of each one's component

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        tables, count = graph.tables, len(graph.variables)
        labels = label_components(count, tables.owners, tables.variables)
        links = np.bincount(labels[tables.variables], 1 - 1 / tables.arities[tables.owners], count)
        hard = links - np.bincount(labels, minlength=count) >= _FEW_CYCLES
        if hard.sum() < 2:
            return None
        ranks = np.where(hard, links, 0).argsort(kind="stable").argsort() - (count - hard.sum())
        return cls(graph, np.unique(np.maximum(ranks, -1)[labels], return_inverse=True)[1])

    def preview(self) -> tuple[str, FactorGraph]:
        *others, (members, largest) = self._parts()
        return f"Components: {len(others) + 1:,} are solved apart, the largest of {len(members):,} variables.", largest

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        """The open components take ever longer turns, so that a hopeless one can't starve the others."""
        states = np.zeros(len(self.labels), np.int64) if best.states is None else best.states.copy()
        parts = [(members, Incumbent.starting(graph, states[members])) for members, graph in self._parts()]
        unsolved, turn = parts, FIRST_TURN
        while unsolved:
            for members, part in unsolved:
                with budget.capped(turn if len(unsolved) > 1 else inf):
                    yield part
                if part.states is not None:
                    states[members] = part.states
                elif part.closed:
                    best.close()
                    return
            unsolved, turn = [(members, part) for members, part in unsolved if not part.closed], turn * TURN_GROWTH
            best.offer(states)
            best.tighten(sum(part.score if part.closed else part.bound for _, part in parts) if unsolved else -inf)
            if best.closed or budget.over:
                return

    def _parts(self) -> Iterator[tuple[np.ndarray, FactorGraph]]:
        tables, wanted = self.graph.tables, np.arange(self.labels.max() + 1)
        table_labels = np.zeros(len(tables), np.int64)  # constants go with the first
        table_labels[tables.owners] = self.labels[tables.variables]
        for members, own in zip(group_by(self.labels, wanted), group_by(table_labels, wanted), strict=True):
            yield members, subgraph(self.graph.variables.sizes, members, tables.take(own))


def group_by(labels: np.ndarray, wanted: np.ndarray) -> Iterator[np.ndarray]:
    """For each wanted label, the indices that carry it, in order."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    for start, stop in zip(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"), strict=True):
        yield order[start:stop]


def subgraph(sizes: np.ndarray, variables: np.ndarray, tables: Tables) -> FactorGraph:
    """The graph of tables that span only these variables, in ascending order, which become 0, 1, 2 and so on."""
    renumbered = replace(tables, variables=variables.searchsorted(tables.variables))
    return FactorGraph(Variables(range(len(variables)), sizes[variables]), renumbered)
