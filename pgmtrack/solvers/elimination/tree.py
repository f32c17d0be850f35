"""Exact MAP on a graph without cycles: one message per factor, and one argmax per factor on the way back."""

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.constraint import Constraint
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import answer
from pgmtrack.solvers.elimination.forest import Forest, TreeMessages, span
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.evidence import slice_evidence

_NAMES_SHOWN = 12


@solver(loops=False)
def tree(graph: FactorGraph) -> Solution:
    """Dynamic programming, for any graph without cycles."""
    forest = span(graph)
    if not forest.loops:
        return solve_forest(graph, forest)
    sliced = slice_evidence(graph)
    forest = span(sliced.graph)
    if forest.loops:
        raise SolverError(
            f'solver "tree" needs a graph without cycles, and this one has {_cycle(sliced.graph, forest)}. '
            'Use solver="conditioning", or "auto".'
        )
    return answer(graph, sliced.lift(solve_forest(sliced.graph, forest).states), bound=None)


def solve_forest(graph: FactorGraph, forest: Forest) -> Solution:
    return answer(graph, TreeMessages(graph, forest).trace()[0], bound=None)


def is_tree_of_constraints(graph: FactorGraph) -> bool:
    """Whether one message across each factor solves the graph, with each constraint sending its own."""
    links = sum(len(constraint.variables) - 1 for constraint in graph.constraints)
    links += sum(len(group) for group in graph.tables.groups if len(group.shape) > 1)
    links += int(np.count_nonzero(graph.tables.ungrouped.arities > 1))
    if links >= len(graph.variables) or not all(constraint.has_messages for constraint in graph.constraints):
        return False
    forest = span(graph)
    numbers = [len(graph.tables) + at for at, factor in enumerate(graph.factors) if isinstance(factor, Constraint)]
    return not forest.loops and (forest.nested[numbers] < 0).all().item() and not np.isin(numbers, forest.nested).any()


def _cycle(graph: FactorGraph, forest: Forest) -> str:
    """The names along one cycle."""
    import networkx as nx

    starts, variables = graph.scopes
    links = nx.Graph(
        (("factor", clique), variable)
        for clique in forest.cliques(graph).tolist()
        for variable in variables[starts[clique] : starts[clique + 1]].tolist()
    )
    cycle = [node for node, _ in nx.find_cycle(links) if isinstance(node, int)]
    names = [str(graph.variables.names[variable]) for variable in cycle]
    if len(names) == 2:
        return f"two factors that share {names[0]} and {names[1]}"
    return " - ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
