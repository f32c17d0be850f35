"""Two-way max-sum on a forest whose factors are lists of arcs: the few pairs of states that can still matter.

A call visits each arc twice, and drops those through which nothing reaches the floor, so later calls cost less.
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.graph.kernels.max_plus import larger
from pgmtrack.jit.compiling import fast_jit

ARC = np.dtype([("parent", np.uint32), ("child", np.uint32), ("score", np.float64)])


class Trellis(NamedTuple):
    """States are numbered across all variables. An assignment scores its arcs, `unary` and `constant`."""

    edges: np.ndarray  # (edges, 3): the parent variable, the child, and where its messages lie in `work`; roots first
    roots: np.ndarray
    arcs: np.ndarray  # of type ARC, ordered by edge and then by parent
    unary: np.ndarray  # (states,)
    work: np.ndarray  # room for two scores per state, and then for the messages
    live: np.ndarray  # room for the number of every arc
    constant: float
    floor: float


@fast_jit
def narrow(
    trellis: Trellis, states: np.ndarray, starts: np.ndarray, listed: np.ndarray, firsts: np.ndarray, keep: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Solve on the `states` that `keep` marks. `starts` divides them by variable, and `firsts` the arcs by edge.

    Returns the best score and its assignment; the states that reach the floor, their starts and their max-marginals;
    and the arcs that do, with their firsts. If the score is under the floor, the rest means nothing.
    """
    edges, roots, arcs, unary, work, live, total, floor = trellis
    up, marginal = work[: len(unary)], work[len(unary) :]
    penalty = np.array([-np.inf, 0.0])  # here and below, arithmetic stands in for branches that can't be predicted
    for i in range(len(states)):
        up[states[i]], marginal[states[i]] = unary[states[i]] + penalty[np.uint8(keep[i])], -np.inf
    ends = np.zeros(len(firsts), np.int64)
    for edge in range(len(edges) - 1, -1, -1):
        above, message = states[starts[edges[edge, 0]] : starts[edges[edge, 0] + 1]], work[edges[edge, 2] :]
        for i in range(len(above)):
            message[above[i]] = -np.inf
        own, out, count = listed[firsts[edge] : firsts[edge + 1]], live[firsts[edge] :], np.uint64(0)
        last, top = np.uint32(0), -np.inf
        for i in range(len(own)):
            number = own[i]
            parent, score = arcs[number].parent, arcs[number].score + up[arcs[number].child]
            top = larger(top + penalty[np.uint8(parent == last)], score)  # a register is quicker than `message`
            message[parent], last, out[count] = top, parent, number
            count += np.uint64(score + up[parent] > -np.inf)
        ends[edge + 1] = count
        for i in range(len(above)):
            up[above[i]] += message[above[i]]

    best = np.empty(len(starts) - 1, np.uint32)
    for root in roots:
        top = -np.inf
        for state in states[starts[root] : starts[root + 1]]:
            if up[state] > top:
                top, best[root] = up[state], state
        total += top
    if total < floor:
        return total, best, states, starts, unary, listed, firsts
    for root in roots:
        for state in states[starts[root] : starts[root + 1]]:
            marginal[state] = total - (up[best[root]] - up[state])

    count = np.uint64(0)
    for edge in range(len(edges)):
        chosen, message, own = best[edges[edge, 0]], work[edges[edge, 2] :], live[firsts[edge] :]
        for i in range(ends[edge + 1]):
            number = own[i]
            parent, child = arcs[number].parent, arcs[number].child
            loss = message[parent] - (arcs[number].score + up[child])
            through = marginal[parent] - loss
            marginal[child] = larger(marginal[child], through)
            live[count] = number
            count += np.uint64(through >= floor)
            if parent == chosen and loss == 0:
                best[edges[edge, 1]] = child
        ends[edge + 1] = count

    alive, begins, bounds = np.empty_like(states), np.zeros(len(starts), np.int64), np.empty(len(states))
    found = np.uint64(0)
    for variable in range(len(starts) - 1):
        own = states[starts[variable] : starts[variable + 1]]
        for i in range(len(own)):
            alive[found], bounds[found] = own[i], marginal[own[i]]
            found += np.uint64(marginal[own[i]] >= floor)
        begins[variable + 1] = found
    return total, best, alive[:found].copy(), begins, bounds[:found].copy(), live[:count].copy(), ends
