"""What every rewrite of a graph does, and how rewrites are chained in front of a search.

A rewrite says whether it accepts a graph, turns it into easier problems, and maps their answers back, as CVXPY's
reductions do (Agrawal et al. 2018). It may choose each problem by the answers to those before it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget

Search = Callable[[Incumbent, Budget], None]  # improves the incumbent until it is closed or the budget is over


class Rewrite(Protocol):
    """One rewrite of one graph."""

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        """The rewrite of this graph, or None if it has nothing to offer. This takes one pass over it at most."""

    def preview(self) -> tuple[str, FactorGraph]:
        """A line for `explain`, and the hardest graph that is left to solve, as far as that is known ahead."""

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        """Yield problems, each of which the caller solves in place, and map their answers back into `best`."""


@dataclass(frozen=True)
class Chain:
    """A `Search` that passes a graph through those of the `rewrites` that accept it, and then to `search`."""

    rewrites: Sequence[type[Rewrite]]
    search: Search

    def __call__(self, best: Incumbent, budget: Budget) -> None:
        for index, kind in enumerate(self.rewrites):
            if rewrite := kind.accept(best.graph):
                rest = Chain(self.rewrites[index + 1 :], self.search)
                for problem in rewrite.apply(best, budget):
                    rest(problem, budget)
                return
        self.search(best, budget)

    def solve(self, graph: FactorGraph, budget: Budget | None, start: np.ndarray | None) -> Solution:
        best = Incumbent.starting(graph, start)
        self(best, budget or Budget())
        return best.solution()


def preview(rewrites: Sequence[type[Rewrite]], graph: FactorGraph) -> tuple[list[str], FactorGraph]:
    """A line for each rewrite that a chain would apply, and the hardest graph that its search would get."""
    lines = []
    for kind in rewrites:
        if rewrite := kind.accept(graph):
            line, graph = rewrite.preview()
            lines.append(line)
    return lines, graph
