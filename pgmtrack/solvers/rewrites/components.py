"""Connected components, solved apart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables


def group_by(labels: np.ndarray, wanted: np.ndarray) -> Iterator[np.ndarray]:
    """For each wanted label, the indices that carry it, in order."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    for start, stop in zip(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"), strict=True):
        yield order[start:stop]


def subgraph(sizes: np.ndarray, variables: np.ndarray, tables: Tables) -> FactorGraph:
    """The graph of tables that span only these variables, in ascending order, which become 0, 1, 2 and so on."""
    renumbered = replace(tables, variables=variables.searchsorted(tables.variables))
    return FactorGraph(Variables(range(len(variables)), sizes[variables]), renumbered)
