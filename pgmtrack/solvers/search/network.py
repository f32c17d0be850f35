"""The layout of a packed graph as a cost function network, for the compiled search under soft arc consistency."""

from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.solvers.search.kernels import network as layout
from pgmtrack.solvers.search.kernels.depth_first import DECISION, Tree
from pgmtrack.solvers.search.kernels.network import Network


def _records(kind: np.dtype, count: int, /, **fields: np.ndarray | float) -> np.ndarray:
    records = np.zeros(count, kind)
    for name, values in fields.items():
        records[name] = values
    return records


def _starts(lengths: np.ndarray) -> np.ndarray:
    return lengths.cumsum() - lengths


def build_network(graph: FactorGraph) -> tuple[Network, Tree, float]:
    """The network of a packed graph, the root of its search, and the score of an assignment that would cost nothing."""
    sizes, count, wide = graph.variables.sizes, len(graph.variables), (graph.tables.arities > 1).nonzero()[0]
    tables, cells = graph.tables.take(wide), graph.cells[wide]
    arities, owners, firsts, shapes = tables.arities, tables.owners, tables.starts[:-1], sizes[tables.variables]
    rising = (owners * count + tables.variables).argsort(kind="stable")
    scopes, shapes = tables.variables[rising], shapes[rising]
    entries = _starts(shapes)
    widths = np.bincount(owners, shapes, len(wide)).astype(np.int64)

    # The store holds the states' costs, two numbers per variable, one per table, and then the tables' entries.
    lefts = layout.HEADER + graph.variables.starts[-1]
    counts = lefts + 2 * count
    length = counts + len(wide) + shapes.sum()
    degrees = np.bincount(scopes, minlength=count)
    network = Network(
        status=_records(layout.STATUS, 1, upper=inf, direction=-1, culprit=-1, node=1),
        variables=_records(
            layout.VARIABLE,
            count,
            place=layout.HEADER + graph.variables.starts[:-1],
            size=sizes,
            left=lefts + np.arange(count),
            favourite=lefts + count + np.arange(count),
            first=_starts(degrees),
            stop=degrees.cumsum(),
        ),
        tables=_records(
            layout.TABLE,
            len(wide),
            first=firsts,
            arity=arities,
            place=counts + len(wide) + entries[firsts],
            width=widths,
            count=counts + np.arange(len(wide)),
            start=_starts(cells),
            rows=_starts(cells * arities),
            offset=tables.offsets,
            weight=1,
        ),
        slots=_records(
            layout.SLOT,
            len(scopes),
            table=owners,
            variable=scopes,
            entry=entries - entries[firsts][owners],
            stride=tables.strides(sizes)[rising],
        ),
        incident=scopes.argsort(kind="stable").astype(np.int32),
        costs=np.empty(cells.sum()),
        entries=np.empty(cells @ arities, np.int32),
        order=np.empty(cells.sum(), np.int32),
        store=np.zeros(length),
        unaries=np.empty(length, np.int32),
        supports=np.full(length, -1, np.int32),
        saved=np.zeros(length, np.int64),
        trail=np.empty(4 * length, layout.CHANGE),
        changed=np.zeros((count + 63) // 64, np.int64),
        suspects=np.empty(count, np.int64),
        work=np.empty(cells.max(initial=0) + 2 * widths.max(initial=0)),
    )
    layout.list_tuples(graph.packed, network)
    unary, constant = unary_scores(graph)
    tops = graph.variables.totals(unary)
    network.store[layout.HEADER : lefts] = tops.repeat(sizes) - unary
    network.store[lefts : lefts + count] = graph.variables.count(unary > -inf)
    network.store[[layout.LIVE_TABLES, layout.FREE_VARIABLES]] = len(wide), count
    tree = Tree(
        np.empty(count + 1, DECISION),
        np.arange(len(wide)),
        np.arange(count),
        np.empty(count),
        np.empty(count, bool),
        np.full(count, -1),
        np.empty(count, np.int64),
        tables.values,
    )
    return network, tree, constant + tops.sum() + network.tables["top"].sum()
