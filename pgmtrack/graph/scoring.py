"""The score of an assignment, summed in float64 whatever the precision of the tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InputError
from pgmtrack.graph.arrays import as_array, from_torch
from pgmtrack.graph.constraint import Constraint
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.kernels.packed import Packed, add_unaries, table_scores


def score(graph: FactorGraph, states: ArrayLike | Mapping[Any, int]) -> float:
    """The score of one state index per variable: in the graph's order, or by name, with an array for a field."""
    if isinstance(graph, GaussianGraph):
        return graph.score(graph.whole(states))
    chosen, sizes = in_order(graph, states), graph.variables.sizes
    if chosen.shape != sizes.shape or (chosen.dtype.kind not in "iu" and len(sizes)):
        raise InputError(f"An assignment needs {len(sizes)} whole numbers, one per variable, and not {chosen!r}.")
    chosen = np.ascontiguousarray(chosen, np.int64)
    outside = chosen.view(np.uint64) >= sizes.view(np.uint64)  # unsigned, a negative state is too large as well
    if outside.any():
        at = int(outside.argmax())
        raise InputError(f"Variable {graph.variables.names[at]!r} has {sizes[at]} states, so no state {chosen[at]}.")
    total = float(table_scores(_ungrouped(graph), chosen).sum())
    for group in graph.tables.groups:
        total += group.score(chosen)
    for factor in graph.factors:
        if isinstance(factor, Constraint):
            total += factor.score(chosen)
        else:
            total += np.asarray(factor.entries([chosen[variable : variable + 1] for variable in factor.scope])).item()
    return total


def _ungrouped(graph: FactorGraph) -> Packed:
    return graph.pack(graph.tables.ungrouped) if graph.tables.groups else graph.packed


def in_order(graph: FactorGraph, assignment: ArrayLike | Mapping[Any, int]) -> np.ndarray:
    """An assignment as an array in the graph's order. A field or a series may be given as one array."""
    variables = graph.variables
    if not isinstance(assignment, Mapping):
        states = as_array(assignment)
        return states.ravel() if [own.shape for own in variables.fields.values()] == [states.shape] else states
    states = np.full(len(variables), None)
    for key, own in assignment.items():
        if (index := variables.get(key)) is not None:  # it may come from a graph with more variables
            if np.shape(own) not in ((), np.shape(index)):
                raise InputError(f"The states of {key!r} must have the shape {np.shape(index)}, not {np.shape(own)}.")
            states[index] = from_torch(own)
    listed = states.tolist()
    if None in listed:
        raise InputError(f"The assignment has no state for variable {variables.names[listed.index(None)]!r}.")
    return np.array(listed)


def unary_scores(graph: FactorGraph) -> tuple[np.ndarray, float]:
    """The sum of the factors of one variable, for every state; and the sum of the factors of none."""
    scores = np.zeros(graph.variables.starts[-1], graph.dtype)
    constant = add_unaries(_ungrouped(graph), scores)
    for group in graph.tables.groups:
        if len(group.shape) == 1:
            group.add_to(scores, graph.variables.starts)
        elif not group.shape:
            constant += float(group.each_table().sum())
    for factor in graph.factors:
        if isinstance(factor, Constraint):
            continue
        if len(factor.scope) == 1:
            scores[graph.variables.span(factor.scope[0])] += factor.table()
        elif not factor.scope:
            constant += float(factor.table())
    return scores, constant
