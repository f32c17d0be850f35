"""A packed graph laid out for local moves: each variable's links to its neighbours, and no score of -inf."""

from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.tables import ranges
from pgmtrack.solvers.search.kernels.annealing import LINK, NOISES, Landscape, Walker

_STEEPEST = 1e6  # times the usual loss: larger ones are cut to this, so that they take no digits from the running sums


def build_landscape(graph: FactorGraph) -> tuple[Landscape, Walker]:
    """The landscape, and a walker that has every variable in its first state."""
    variables, wide = graph.variables, (graph.tables.arities > 1).nonzero()[0]
    tables, cells = graph.tables.take(wide), graph.cells[wide]
    owners, shapes, strides = tables.owners, variables.sizes[tables.variables], tables.strides(variables.sizes)

    order = tables.variables.argsort(kind="stable")
    own, others = order.repeat(tables.arities[owners[order]]), tables.slots(owners[order])[1]
    own, others = own[own != others], others[own != others]
    links = np.rec.fromarrays([owners[own], strides[own], tables.variables[others], strides[others]], LINK).view(
        np.ndarray
    )
    firsts = tables.variables[own].searchsorted(np.arange(len(variables) + 1))

    # The states' scores and then the distinct tables, each less its best.
    offsets, distinct, uses = np.unique(tables.offsets, return_index=True, return_inverse=True)
    lengths = np.concatenate([variables.sizes, cells[distinct]])
    starts = lengths.cumsum() - lengths
    values = np.concatenate([unary_scores(graph)[0], tables.values[ranges(offsets, cells[distinct])]])
    values -= np.maximum.reduceat(values, starts).repeat(lengths)
    losses = -values[(values < 0) & (values > -inf)]
    steepest = min(_STEEPEST * np.median(losses[:: 1 + len(losses) // 1000]), losses.max()) if len(losses) else 1.0
    forbidden = values == -inf
    np.maximum(values, -steepest, out=values)
    values[forbidden] = -steepest * (2 + np.bincount(tables.variables).max(initial=0))  # more than any one move gains

    at, states = starts[len(variables) :][uses], ranges(0, shapes)
    entries = values[at[owners].repeat(shapes) + states * strides.repeat(shapes)]
    local = values[: variables.starts[-1]].copy()
    np.add.at(local, variables.starts[tables.variables].repeat(shapes) + states, entries)
    noise = np.random.default_rng(0).gumbel(size=NOISES + variables.sizes.max())
    return Landscape(variables.starts, firsts, links, values, noise), Walker(
        np.zeros(len(variables), np.int64), at, local
    )
