"""Approximate MAP by an ensemble of trees (Sapp, Weiss and Taskar 2011), which Tokola et al. compare with.

Spanning trees are drawn until every factor is in one. Over time, each holds every frame's skeleton and one joint's
track. A factor's scores are shared equally among its trees, so the sum of their optima is a bound. Each is solved
exactly, and they agree one variable at a time, on the state with the largest sum of max-marginals. The cost is two
messages per factor and tree. Nothing makes the result optimal, and it may even be forbidden.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import greedy_forest
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.answers import Incumbent, infeasible
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import TreeMessages, span
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.packing import pack


@solver(exact=False)
def tree_ensemble(graph: FactorGraph, budget: Budget | None = None) -> Solution:
    """Approximate: an ensemble of spanning trees that agree by their max-marginals."""
    budget, best, variables = budget or Budget(), Incumbent(graph), graph.variables
    packed, votes, bound = pack(graph, budget), np.zeros(variables.starts[-1]), 0.0
    trees = list(_trees(packed))
    uses = np.sum(trees, axis=0)
    shares = Tables.join([_shares(packed.tables, uses, count) for count in np.unique([1, *uses])], np.float64)
    order = uses.argsort(kind="stable")  # of the tables among the shares
    for members in trees:
        tree = replace(packed, tables=shares.take(members[order].nonzero()[0]))
        messages = TreeMessages(tree, span(tree), two_way=True)
        bound += messages.total()
        if bound == -np.inf:
            raise infeasible()
        best.offer(messages.trace()[0])  # where the trees' votes don't fit together, one tree's own choice may
        votes += messages.marginals()
    best.tighten(bound)
    best.offer(np.array([votes[variables.span(index)].argmax() for index in range(len(variables))]))
    return best.solution()


def _shares(tables: Tables, uses: np.ndarray, count: int) -> Tables:
    """The tables that `count` trees hold, each with one tree's share of its scores."""
    return replace(tables.take((uses == count).nonzero()[0]), values=tables.values / count)


def _trees(graph: FactorGraph) -> Iterator[np.ndarray]:
    """For each tree, which of the graph's factors it holds."""
    forest, (starts, variables) = span(graph), graph.scopes
    cliques, frames = forest.cliques(graph), np.zeros(len(graph.variables), np.int64)
    for series in graph.variables.series.values():
        frames[series] = np.arange(len(series))
    temporal = frames[variables[starts[cliques]]] != frames[variables[starts[cliques + 1] - 1]]
    uses = np.zeros(len(cliques), np.int64)
    while True:
        first = np.arange(len(cliques)) == (uses.argmin() if len(cliques) else 0)  # so that every tree adds a factor
        order = np.lexsort((uses, temporal, ~first))
        taken = greedy_forest(len(frames), starts, variables, cliques[order])
        uses[order[taken]] += 1
        members = np.ones(len(starts) - 1, bool)
        members[[member for clique in cliques[order[~taken]].tolist() for member in forest.members(clique)]] = False
        yield members
        if uses.all():
            return
