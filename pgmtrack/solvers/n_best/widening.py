"""The spaces in which one graph is searched, each wider than the last, until one holds every assignment.

How far below the best the n-th pose lies is not known ahead. Too small a gap costs another search, and too large a one
makes every box slow, so each is extrapolated from the poses found so far. Only the time depends on this guess.
"""

from collections.abc import Iterator, Sequence
from math import ceil, inf, log

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import rounding
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import TreeMessages, span
from pgmtrack.solvers.n_best.boxes import Space
from pgmtrack.solvers.n_best.solved import ConstrainedSpace, SolverSpace
from pgmtrack.solvers.n_best.trellis import trellis_within
from pgmtrack.solvers.registry import Solver
from pgmtrack.solvers.relaxation.optimistic import has_costly

SAMPLED_STATES, LISTED_STATES = 2**13, 2**15
FIRST_STATES = 300  # beyond those of the best assignment, at most
MOST_GROWTH = 16  # of the states, from one space to the next

# The states that n poses need grow as a power of n. These were fitted to the time on PARSE's training pictures.
USUAL_POWER, TRUSTED = 0.75, 100  # the power, and the number of poses from which a graph's own counts as much
MARGIN, MOST_SPEEDING = 1.1, 1.5
FARTHEST = 10  # with more times the poses to go, aim at a share of the wanted number first:
NEXT_TO_LAST = 5


def spaces(
    graph: FactorGraph, solver: Solver, budget: Budget, threshold: float, wanted: int | None, found: Sequence[float]
) -> Iterator[Space]:
    """Spaces with falling floors, down to `threshold`. The caller adds the score of each taken pose to `found`."""
    if not graph.variables.sizes.all():
        return
    if graph.constraints:
        yield ConstrainedSpace(graph, solver, threshold, budget)
        return
    forest = span(graph)
    is_pairwise = (graph.scopes[0][1:] - graph.scopes[0][:-1]).max(initial=0) <= 2
    if solver.name == "auto" and is_pairwise and len(graph.variables) and not forest.loops and not has_costly(graph):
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
    yield SolverSpace(graph, solver, threshold, budget)


def _gaps(below: np.ndarray, noise: float, wanted: int | None, found: Sequence[float]) -> Iterator[float]:
    """Rising gaps, the last of them infinite. States are counted without those that tie with the best."""
    gaps = _smallest_gaps(below, noise, LISTED_STATES)
    states = min(wanted or FIRST_STATES, FIRST_STATES, len(gaps) // 2)
    while states < len(gaps):
        yield float(gaps[states])
        states, count = int(gaps.searchsorted(gaps[states], "right")), max(len(found), 1)
        quarter = int(gaps.searchsorted(found[0] - found[count // 4], "right")) if found else states
        power = (USUAL_POWER * TRUSTED + count * max(log(states / max(quarter, 1), 4), 0)) / (TRUSTED + count)
        growth = max((wanted or 4 * count) / count, 1)
        aim = MARGIN * growth**power if growth < FARTHEST else (growth / NEXT_TO_LAST) ** power
        wider = ceil(states * min(aim, MOST_GROWTH))
        if wider >= len(gaps):
            gaps = _smallest_gaps(below, noise, 4 * wider)
        if count >= TRUSTED and growth < FARTHEST and (reach := _extrapolated_gap(found, growth)) > 0:
            wider = min(wider, max(int(gaps.searchsorted(reach)), ceil(MARGIN * states)))
        states = wider
    yield inf


def _extrapolated_gap(found: Sequence[float], growth: float) -> float:
    """The gap of a list `growth` times as long. Each fourfold length adds about as much as the one before, or more."""
    sixteenth, quarter, last = (found[0] - found[(len(found) - 1) // share] for share in (16, 4, 1))
    speeding = (
        min(max((last - quarter) / (quarter - sixteenth), 1), MOST_SPEEDING) if quarter > sixteenth else MOST_SPEEDING
    )
    return last + MARGIN * (last - quarter) * log(growth, 4) * speeding ** ((1 + log(growth, 4)) / 2)


def _smallest_gaps(below: np.ndarray, noise: float, count: int) -> np.ndarray:
    """How far about `count` of the best states are below the best, sorted. A sample says where to stop."""
    stride = len(below) // SAMPLED_STATES | 1
    sample = np.sort(-below[::stride])
    last = sample.searchsorted(noise, "right") + count // stride
    gaps = np.sort(-below[below >= -sample[last] if last < len(sample) else slice(None)])
    return gaps[gaps.searchsorted(noise, "right") : gaps.searchsorted(inf)]
