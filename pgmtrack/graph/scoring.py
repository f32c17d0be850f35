"""The score of an assignment, summed in float64 whatever the precision of the tables."""

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.kernels.packed import table_scores


def score(graph: FactorGraph, states: ArrayLike) -> float:
    """The score of one state index per variable, in the graph's order."""
    chosen, sizes = np.asarray(states), graph.variables.sizes
    if chosen.shape != sizes.shape or (chosen.dtype.kind not in "iu" and len(sizes)):
        raise InputError(f"An assignment needs {len(sizes)} whole numbers, one per variable, and not {chosen!r}.")
    chosen = np.ascontiguousarray(chosen, np.int64)
    outside = chosen.view(np.uint64) >= sizes.view(np.uint64)  # unsigned, a negative state is too large as well
    if outside.any():
        at = int(outside.argmax())
        raise InputError(f"Variable {graph.variables.names[at]!r} has {sizes[at]} states, so no state {chosen[at]}.")
    total = float(table_scores(graph.packed, chosen).sum())
    for factor in graph.factors:
        total += np.asarray(factor.entries([chosen[variable : variable + 1] for variable in factor.scope])).item()
    return total
