"""A graph with its constraints written as small tables, for whatever knows only tables.

The new variables come last and follow from the others, so an answer maps back by dropping them.
"""

from collections.abc import Callable
from dataclasses import replace
from math import log2

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.constraint import Constraint, Counters
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.groups import FactorGroup

COUNTERS = "(counter)"  # the name of the field of new variables
_WHOLE_CELLS = 2**12  # up to this size, a constraint's own table is quicker to read than its chains
_MOST_CELLS = 2**28


def with_counters(graph: FactorGraph) -> FactorGraph:
    """An equivalent graph without constraints."""
    return write_counters(graph)[0] if graph.constraints else graph


def counters_fit(graph: FactorGraph) -> bool:
    return sum(constraint.counter_cells for constraint in graph.constraints) <= _MOST_CELLS


def write_counters(graph: FactorGraph, implied: bool = False) -> tuple[FactorGraph, Callable[[np.ndarray], np.ndarray]]:
    """`with_counters`, and the function that takes a feasible assignment of the graph to one of the result.

    Tables that are `implied` forbid nothing more, but show a search the clashes sooner. Sums would count them twice.
    """
    if not counters_fit(graph):
        raise SolverError(
            f"Beside other terms, this graph's constraints need tables of over {_MOST_CELLS:,} entries. Give each "
            'variable fewer states, or a count a lower limit. solver="auto" needs none for a flow or for one count.'
        )
    count, sizes, groups = len(graph.variables), [np.empty(0, np.int64)], list[FactorGroup]()
    chains = list[Counters]()
    for constraint in graph.constraints:
        if np.log2(constraint.sizes).sum() <= log2(_WHOLE_CELLS) and len(constraint.sizes) <= log2(_WHOLE_CELLS):
            groups.append(FactorGroup.of(constraint.variables[None], constraint.table()[None]))
            continue
        counters = constraint.counters(count)
        count += len(counters.sizes)
        sizes.append(counters.sizes)
        groups += [*counters.groups, *(constraint.implied() if implied else ())]
        chains.append(counters)
    written = replace(
        graph,
        variables=graph.variables.with_field(COUNTERS, np.concatenate(sizes)),
        tables=graph.tables.with_groups([replace(group, tables=group.tables.astype(graph.dtype)) for group in groups]),
        factors=tuple(factor for factor in graph.factors if not isinstance(factor, Constraint)),
        source=None,
    )
    return written, lambda states: np.concatenate([states, *(counters.follow(states) for counters in chains)])
