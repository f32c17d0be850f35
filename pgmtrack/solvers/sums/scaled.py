"""Sums on a forest of tables of two variables, in odds: forward-backward with scaling (Rabiner 1989), on any tree.

It takes one exponential per state and no logarithm, which on a chain of few states is most of the time of messages in
logs. It gives up where a message underflows, so what it does return is as exact as they are.
"""

from dataclasses import dataclass

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.sum_product import PADDING
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.solvers.elimination.forest import Forest, in_float64
from pgmtrack.solvers.elimination.kernels.odds import table_odds
from pgmtrack.solvers.sums.kernels import scaled


@dataclass(frozen=True, eq=False)
class ScaledForest:
    """The way up, as from `ascend_in_odds`."""

    graph: FactorGraph
    forest: Forest
    log_z: float
    weights: np.ndarray  # the tables' odds
    shifts: np.ndarray  # what was taken from each table's scores before they were exponentiated
    beliefs: scaled.Padded  # each variable's own odds, times its children's messages
    messages: scaled.Padded
    spare: np.ndarray  # one number per state

    def parts_of_log_z(self) -> np.ndarray:
        """One for each variable; those of a tree add up to its own log Z. To be read before the way down."""
        (odds, places), (starts, variables), tables = self.beliefs, self.graph.scopes, self.forest.steps[:, 0]
        parts = self.graph.variables.totals(self.spare) + np.log(np.add.reduceat(odds, places[:-1]))
        return parts + np.bincount(variables[starts[tables]], self.shifts[tables], len(parts))

    def marginals(self) -> np.ndarray:
        """The way down, which can be gone once."""
        forest, work = self.forest, np.zeros(self.graph.variables.sizes.max(initial=0) + PADDING)
        arrays = self.weights, self.beliefs, self.messages, work, self.spare
        scaled.descend(self.graph.packed, forest.steps, forest.roots, *arrays)
        return self.spare


def ascend_in_odds(graph: FactorGraph, forest: Forest) -> ScaledForest | None:
    """None if the forest has other factors than single packed tables of two variables, or if the odds underflow."""
    cliques = forest.steps[:, 0].copy()
    only_pairs = len(cliques) + len(forest.roots) == len(graph.variables)
    if not only_pairs or cliques.max(initial=-1) >= len(graph.tables) or forest.nested.max(initial=-1) >= 0:
        return None
    graph = in_float64(graph)
    scores, constant = unary_scores(graph)
    tables = table_odds(graph.packed, graph.cells, cliques)
    beliefs, messages = ((np.empty(starts[-1]), starts) for starts in scaled.lay_out(graph.packed, forest.steps))
    total = constant + scaled.ascend(graph.packed, forest.steps, forest.roots, tables, scores, beliefs, messages)
    return ScaledForest(graph, forest, total, *tables, beliefs, messages, scores) if total > -np.inf else None
