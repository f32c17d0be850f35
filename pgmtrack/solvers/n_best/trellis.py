"""A forest of pairwise factors, cut down to the assignments that score within some gap of the best.

One two-way pass gives every state's max-marginal. Only the states and pairs within the gap are listed, with their
scores in float64, and boxes are solved on those lists. On a pyramid they are a few thousand of millions of states.
"""

import sys
from dataclasses import dataclass
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.spring import Spring
from pgmtrack.solvers.answers import rounding
from pgmtrack.solvers.elimination.forest import TreeMessages
from pgmtrack.solvers.n_best.boxes import Box
from pgmtrack.solvers.n_best.kernels.arc_scores import add_tables, list_all_pairs
from pgmtrack.solvers.n_best.kernels.arcs import ARC, Trellis, narrow
from pgmtrack.solvers.n_best.kernels.spring_pairs import pairs_above

MOST_ARCS = 2**22  # 16 bytes each. With more, a box takes as long as messages over all states do.
LOWEST = -sys.float_info.max


@dataclass(eq=False)
class TrellisSpace:
    """A `Space` whose boxes are solved on lists of arcs."""

    kept: np.ndarray
    starts: np.ndarray
    floor: float
    trellis: Trellis
    firsts: np.ndarray  # (edges + 1,): where each edge's arcs begin

    def whole(self) -> Box | None:
        states, arcs = np.arange(len(self.kept), dtype=np.uint32), np.arange(self.firsts[-1], dtype=np.uint32)
        box = Box(inf, states, states, self.starts, self.trellis.unary, arcs, self.firsts)
        return self.narrow(box, np.ones(len(states), bool))

    def narrow(self, box: Box, keep: np.ndarray) -> Box | None:
        found = narrow(self.trellis, box.states, box.starts, box.arcs, box.firsts, keep)
        return Box._make(found) if found[0] >= self.trellis.floor else None


def trellis_within(messages: TreeMessages, below: np.ndarray, best: float, floor: float) -> TrellisSpace | None:
    """The assignments that score `floor` or more, or None if they need too many arcs.

    `messages` have gone both ways, and `best` and `below` are their `total` and `marginals`.
    """
    graph = messages.graph
    variables, (scope_starts, scopes) = graph.variables, graph.scopes
    reach = best - floor + rounding(graph) * (1 + abs(best) + abs(floor))
    chosen = (below >= -reach if floor > -inf else below > -inf).nonzero()[0]
    starts = chosen.searchsorted(variables.starts)
    counts = starts[1:] - starts[:-1]
    kept = chosen - variables.starts[:-1].repeat(counts)

    cliques, axes = messages.forest.steps.T
    parents, children = scopes[scope_starts[cliques] + axes], scopes[scope_starts[cliques] + 1 - axes]
    lengths, pairs, room = counts[parents] * counts[children], {}, MOST_ARCS + len(cliques)
    for edge, clique in enumerate(cliques.tolist() if messages.unpacked else ()):
        if isinstance(spring := messages.unpacked.get(clique), Spring):
            states = [kept[starts[variable] : starts[variable + 1]] for variable in spring.scope]
            pairs[edge] = _spring_pairs(messages, clique, int(axes[edge]), states, reach, room)
            lengths[edge], room = len(pairs[edge]), room - len(pairs[edge])
    if lengths.sum() > MOST_ARCS + len(cliques):
        return None

    firsts = np.zeros(len(cliques) + 1, np.int64)
    lengths.cumsum(out=firsts[1:])
    arcs, edges = np.zeros(firsts[-1], ARC), np.empty((len(cliques), 3), np.int64)
    ends = 2 * len(kept) + counts[parents].cumsum()  # of each edge's messages in `work`
    edges[:, 0], edges[:, 1], edges[:, 2] = parents, children, ends - starts[parents + 1]
    list_all_pairs(edges, starts, firsts, arcs)
    for edge, found in pairs.items():
        listed = arcs[firsts[edge] : firsts[edge + 1]]
        listed["parent"], listed["child"] = found[:, 0] + starts[parents[edge]], found[:, 1] + starts[children[edge]]
    unary, constant = _add_scores(graph, kept, starts, children, firsts, arcs)

    work, live = np.empty(ends[-1] if len(ends) else 2 * len(kept)), np.empty(len(arcs), np.uint32)
    trellis = Trellis(edges, messages.forest.roots, arcs, unary, work, live, constant, max(floor, LOWEST))
    return TrellisSpace(kept, starts, floor, trellis, firsts)


def _spring_pairs(
    messages: TreeMessages, clique: int, axis: int, states: list[np.ndarray], reach: float, most: int
) -> np.ndarray:
    """The pairs (parent's, child's) among the states whose max-marginal is within `reach` of the best."""
    spring = messages.unpacked[clique]
    assert isinstance(spring, Spring)
    incoming = [scores.astype(np.float64) for scores in messages.incoming(clique, spring.scope, states)]
    anchor = messages.belief(spring.scope[axis])[states[axis]].argmax()
    through_anchor = spring.entries([own[anchor] if i == axis else own for i, own in enumerate(states)])
    top = incoming[axis][anchor] + (through_anchor + incoming[1 - axis]).max()
    needs = np.maximum(top - reach - incoming[axis], LOWEST)
    return pairs_above(states[axis], needs, states[1 - axis], incoming[1 - axis], most, *spring.view(axis).arrays)


def _add_scores(
    graph: FactorGraph, kept: np.ndarray, starts: np.ndarray, children: np.ndarray, firsts: np.ndarray, arcs: np.ndarray
) -> tuple[np.ndarray, float]:
    """Add every factor of two variables to the arcs of its edge. Returns the states' own scores, and the constant."""
    unary, edge_of = np.zeros(len(kept)), np.full(len(graph.variables), -1)
    edge_of[children] = np.arange(len(children))
    constant = add_tables(graph.packed, kept, starts, edge_of, firsts, arcs, unary)
    for factor in graph.factors:
        if len(factor.scope) == 2:
            a, b = edge_of[list(factor.scope)]
            listed = arcs[firsts[max(a, b)] : firsts[max(a, b) + 1]]
            states = [kept.take(listed["parent"]), kept.take(listed["child"])]
            listed["score"] += factor.entries(states if a < b else states[::-1])
        elif factor.scope:
            own = slice(starts[factor.scope[0]], starts[factor.scope[0] + 1])
            unary[own] += factor.entries([kept[own]])
        else:
            constant += float(factor.table())
    return unary, constant
