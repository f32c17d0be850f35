"""The spaces in which one graph is searched, each wider than the last, until one holds every assignment.

How far below the best the n-th pose lies is not known ahead. A gap that is too small costs a second search, and one that
is too large makes every box slow, so each gap is extrapolated from the poses found so far. The list never depends on it.
"""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import rounding
from pgmtrack.solvers.costly import has_costly
from pgmtrack.solvers.decoding.boxes import Space
from pgmtrack.solvers.decoding.solved import SolverSpace
from pgmtrack.solvers.decoding.trellis import trellis_within
from pgmtrack.solvers.forest import TreeMessages, span
from pgmtrack.solvers.registry import SolverFunction

SAMPLED_STATES = 2**14  # whose max-marginals stand for all
FIRST_STATES = 300  # beyond those of the best assignment, at most
MOST_GROWTH = 16  # of the states, from one space to the next
LEAST_GROWTH = 1.2
# Fitted to the time on PARSE's training pictures: the gap grows about as the number of poses to this power.
POWER, MARGIN = 0.25, 1.05


def spaces(
    graph: FactorGraph, solver: str | SolverFunction, threshold: float, wanted: int | None, found: Sequence[float]
) -> Iterator[Space]:
    """Spaces with falling floors, down to `threshold`. The caller adds the score of each pose that it takes to `found`."""
    if not graph.variables.sizes.all():
        return
    forest = span(graph)
    is_pairwise = np.diff(graph.scopes[0]).max(initial=0) <= 2
    if solver == "auto" and is_pairwise and len(graph.variables) and not forest.loops and not has_costly(graph):
        messages = TreeMessages(graph, forest, two_way=True)
        best, noise = messages.total(), rounding(graph)
        if best == -inf or best + noise * (1 + abs(best)) < threshold:
            return
        below = messages.marginals()
        for gap in _gaps(below, noise, wanted, found):
            space = trellis_within(messages, below, best, max(best - gap, threshold))
            if space is None:
                break
            yield space
            if space.floor == threshold:
                return
    yield SolverSpace(graph, solver, threshold)


def _gaps(below: np.ndarray, noise: float, wanted: int | None, found: Sequence[float]) -> Iterator[float]:
    stride = len(below) // SAMPLED_STATES | 1
    sample = -np.sort(below[::stride].astype(np.float64))[::-1]
    sample = np.append(sample[(sample > noise) & (sample < inf)], inf)

    def gap_of(states: float) -> float:
        return float(sample[min(int(states), len(sample) - 1)])

    gap = min(gap_of(min(wanted or FIRST_STATES, FIRST_STATES) / stride), gap_of(len(sample) // 2 - 1))
    while gap < inf:
        yield gap
        states, goal = sample.searchsorted(gap, "right"), wanted or 4 * len(found)
        guess = gap * MARGIN * (goal / max(len(found), 1)) ** POWER
        gap = min(max(guess, gap_of(LEAST_GROWTH * states)), gap_of(MOST_GROWTH * states))
    yield inf
