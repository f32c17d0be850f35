"""Exact MAP for large sparse graphs: the dual settles most variables, and a search those that it leaves ambiguous."""

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.relaxation.reparametrising import Reparametrising
from pgmtrack.solvers.rewrites.evidence import Evidence
from pgmtrack.solvers.rewrites.packing import Packing
from pgmtrack.solvers.rewrites.rewrite import Chain
from pgmtrack.solvers.search.portfolio import search

BY_DUAL = Chain([Packing, Reparametrising], search)


@solver
def dual(graph: FactorGraph, budget: Budget | None = None, start: np.ndarray | None = None) -> Solution:
    """Dual ascent with an exact finish, for large sparse graphs such as models over time."""
    return Chain([Evidence], BY_DUAL).solve(graph, budget, start)
