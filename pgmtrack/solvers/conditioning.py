"""Exact MAP by fixing a cutset (Tokola et al. 2013, section 3.4), on any graph.

The states of a cutset variable are visited in order of an upper bound, each without the other states that the bounds
rule out, until no bound beats the best score. Memory is that of one subproblem. A graph of many states is first cut
down to shortlists and screened by the dual; one that is small enough to pack goes to the compiled search, which conditions in the same way under
mini-bucket bounds.
"""

from collections.abc import Hashable, Iterable, Sequence
from math import inf

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import kept_cells, restrict
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.ascent import Ascent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.forest import Forest, TreeMessages, message_steps, span
from pgmtrack.solvers.reductions import pack, slice_evidence
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.relaxation import Relaxation
from pgmtrack.solvers.search import search
from pgmtrack.solvers.shortlists import solve_shortlists

_FEW_LOOPS = 16  # with more, a spanning forest bounds too loosely
_MANY_STATES = 48  # per variable; with fewer, the compiled search is quicker than a shortlist
_PACKED_CELLS = 2**21  # the search holds a few copies of its tables
_SHRINK = 2  # a copy on fewer states is made once it is this many times smaller
_HEADWAY = 0.8  # the most of its cells that a graph may keep, over one pair of passes, for another to follow


@solver
def conditioning(
    graph: FactorGraph, budget: Budget | None = None, cutset: Hashable | Iterable[Hashable] | None = None
) -> Solution:
    """Branch and bound over a cutset, for any graph.

    `cutset` is a variable, or a list of them, to fix first. It need not cut every cycle.
    """
    budget, best, sliced = budget or Budget(), Incumbent(graph), slice_evidence(graph)
    best.adopt(condition(sliced.graph, budget, _indices(graph, cutset)), sliced.lift)
    return best.solution()


def has_many_states(graph: FactorGraph, forest: Forest) -> bool:
    """Whether the graph is like a skeleton with a few extra edges: few cycles, and large tables."""
    sizes = graph.variables.sizes
    return forest.loops <= _FEW_LOOPS and sizes.sum() >= _MANY_STATES * len(sizes) > 0


def condition(graph: FactorGraph, budget: Budget, cutset: Sequence[int] = ()) -> Incumbent:
    forest = span(graph)
    if forest.loops and has_many_states(graph, forest):
        return solve_shortlists(graph, lambda shortlist, floor: _solve(shortlist, cutset, budget, floor), budget)
    return _solve(graph, cutset, budget, -inf)


def _indices(graph: FactorGraph, cutset: Hashable | Iterable[Hashable] | None) -> list[int]:
    keys = [] if cutset is None else list(cutset) if isinstance(cutset, list | set | range | np.ndarray) else [cutset]
    if isinstance(cutset, tuple) and cutset not in graph.variables.names:  # a tuple may also be one variable's name
        keys = list(cutset)
    try:
        return [int(index) for key in keys for index in np.atleast_1d(graph.variables.find(key))]
    except KeyError as error:
        raise InputError(f"cutset: {error.args[0]}") from None


def _solve(graph: FactorGraph, cutset: Sequence[int], budget: Budget, floor: float) -> Incumbent:
    best, forest, cells = Incumbent(graph, floor), span(graph), graph.cells.sum(dtype=float)
    large = forest.loops and cells > _PACKED_CELLS and has_many_states(graph, forest)
    if large and floor > -inf:
        alive = _screen(best, budget)
        if best.closed or budget.over:
            return best
        if _SHRINK * kept_cells(graph, alive) <= cells:
            part = restrict(graph, alive)
            best.adopt(_solve(part.graph, cutset, budget, floor), part.lift)
            return best
    if cutset or large:
        best.adopt(_fix(graph, cutset or [_busiest(graph, forest)], budget, floor), np.asarray)
    elif forest.loops:
        best.adopt(search(pack(graph, budget), budget, floor), np.asarray)
    else:
        budget.spend(message_steps(graph))
        best.offer(TreeMessages(graph, forest).trace()[0])
        best.close()
    return best


def _screen(best: Incumbent, budget: Budget) -> np.ndarray:
    """The states that the dual can't rule out, once they are few enough to pack or it stops making headway."""
    ascent, before = Ascent(best.graph), inf
    while not best.closed and not budget.over:
        ascent.lower(best, budget)
        cells = kept_cells(best.graph, ascent.alive)
        if _SHRINK * cells < _PACKED_CELLS or cells > _HEADWAY * before:
            break
        before = cells
    return ascent.alive


def _busiest(graph: FactorGraph, forest: Forest) -> int:
    """A variable on a cycle with the most factors, and among those the fewest states."""
    degrees = np.bincount(graph.scopes[1])
    on_cycles = [variable for host in forest.left_out(graph).tolist() for variable in graph.factor(host).scope]
    return max(on_cycles, key=lambda variable: (degrees[variable], -graph.variables.sizes[variable]))


def _fix(graph: FactorGraph, cutset: Sequence[int], budget: Budget, floor: float) -> Incumbent:
    best, relaxation, own = Incumbent(graph, floor), Relaxation(graph, budget), graph.variables.span(cutset[0])
    best.tighten(relaxation.bound)
    order = np.argsort(-relaxation.ceilings[own], kind="stable")
    for state, rest in zip(order, [*relaxation.ceilings[own][order[1:]], -inf], strict=True):
        if best.closed:
            break
        keep = relaxation.ceilings > best.floor
        keep[own] = np.arange(len(order)) == state
        part = restrict(graph, keep)
        best.adopt(_solve(part.graph, cutset[1:], budget, best.score), part.lift, rest)
        budget.report(best.gap, len(graph.variables))
        if budget.over:
            break
    return best
