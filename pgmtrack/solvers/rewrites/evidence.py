"""Evidence, sliced out: what unary scores forbid goes, and so does a fixed variable from every scope."""

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import Restriction, restrict
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.solvers.answers import infeasible
from pgmtrack.solvers.rewrites.packing import UNSHARED_CELLS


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
