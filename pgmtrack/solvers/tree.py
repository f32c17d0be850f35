"""Exact MAP on a graph without cycles: one message per factor, and one argmax per factor on the way back."""

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import answer
from pgmtrack.solvers.forest import Forest, TreeMessages, span
from pgmtrack.solvers.registry import solver


@solver(loops=False)
def tree(graph: FactorGraph) -> Solution:
    """Dynamic programming, for any graph without cycles."""
    forest = span(graph)
    if forest.loops:
        raise SolverError('solver "tree" needs a graph without cycles.')
    return solve_forest(graph, forest)


def solve_forest(graph: FactorGraph, forest: Forest) -> Solution:
    return answer(graph, TreeMessages(graph, forest).trace()[0], bound=None)
