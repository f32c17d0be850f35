"""Exact MAP by fixing a cutset (Tokola et al. 2013, section 3.4), on any graph.

The states of a cutset variable are visited in order of an upper bound, each without the other states that the bounds
rule out, until no bound beats the best score. Memory is that of one subproblem. Large tables are first screened by the
dual, in place, which usually leaves a small part of their states. A graph that is small enough to pack goes to the
portfolio of compiled searches.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import kept_cells, restrict
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import Forest, TreeMessages, message_steps, span
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.relaxation.ascent import Ascent
from pgmtrack.solvers.relaxation.forest_bounds import Relaxation
from pgmtrack.solvers.rewrites.evidence import Evidence
from pgmtrack.solvers.rewrites.packing import Packing
from pgmtrack.solvers.rewrites.rewrite import Chain
from pgmtrack.solvers.search.portfolio import search

# Set on figure-eights and skeletons with left-right edges, of 100 to 2,000 states, with random and geometric tables.
_FEW_LOOPS = 16  # with more, the hard parts are better found by the dual's own finish
_MANY_STATES = 48  # per variable
_SCREENED_CELLS = 2**20  # a smaller graph goes straight to the compiled search
_PACKED_CELLS = 2**25  # a larger one is cut before it does
_COPIES = 4  # of its tables, that the compiled search may hold
_FAVOURITES, _FAVOURITE_CELLS = 64, 2**18  # the most states per variable, and cells in all
_HEADWAY = 0.8  # the share of its cells that a graph keeps over a pair of passes, above which screening has stalled
_SHRINK, _SHRINK_AT_ONCE = 2, 8  # how many times smaller a copy must be, to be made after screening and during it
_LONGEST_CUTSET = 100  # each variable takes two frames of Python's stack

BY_SEARCH = Chain([Packing], search)


@solver
def conditioning(
    graph: FactorGraph,
    budget: Budget | None = None,
    cutset: Hashable | Iterable[Hashable] | None = None,
    start: np.ndarray | None = None,
) -> Solution:
    """Branch and bound over a cutset, for any graph.

    `cutset` is a variable, or a list of them, to fix first. It need not cut every cycle; up to 100 are used.
    """
    first = _indices(graph, cutset)[:_LONGEST_CUTSET]
    return Chain([Evidence], partial(condition, cutset=first)).solve(graph, budget, start)


def has_many_states(graph: FactorGraph, forest: Forest) -> bool:
    """Whether the graph is like a skeleton with a few extra edges: few cycles, and large tables."""
    sizes = graph.variables.sizes
    return forest.loops <= _FEW_LOOPS and sizes.sum() >= _MANY_STATES * len(sizes) > 0


def _indices(graph: FactorGraph, cutset: Any) -> list[int]:
    keys = [] if cutset is None else list(cutset) if isinstance(cutset, list | set | range | np.ndarray) else [cutset]
    if isinstance(cutset, tuple) and cutset not in graph.variables.names:  # a tuple may also be one variable's name
        keys = list(cutset)
    try:
        return [int(index) for key in keys for index in np.atleast_1d(graph.variables.find(key))]
    except KeyError as error:
        raise InputError(f"cutset: {error.args[0]}") from None


def condition(best: Incumbent, budget: Budget, cutset: Sequence[int] = ()) -> None:
    """The `Search` of any graph, whatever its kinds of factor."""
    graph = best.graph
    forest, cells = span(graph), graph.cells.sum(dtype=float)
    if forest.loops and cells > _SCREENED_CELLS and has_many_states(graph, forest):
        alive = _screen(best, budget)
        if best.closed or budget.over:
            return
        if _SHRINK * kept_cells(graph, alive) <= cells:
            with best.within(restrict(graph, alive)) as inner:
                condition(inner, budget, cutset)
            return
        if cells > min(_PACKED_CELLS, budget.memory / (8 * _COPIES)) and not cutset:
            cutset = [_busiest(graph, forest)]
    if cutset and forest.loops:
        _fix(best, cutset, budget)
    elif forest.loops:
        BY_SEARCH(best, budget)
    else:
        budget.spend(message_steps(graph))
        best.offer(TreeMessages(graph, forest).trace()[0])
        best.close()


def _screen(best: Incumbent, budget: Budget) -> np.ndarray:
    """The states that the dual can't rule out, once they are few or it stops making headway.

    It can rule out only what is below a known score, so after each pair of passes its favourites are solved exactly.
    """
    graph, ascent, before = best.graph, Ascent(best.graph), inf
    while True:
        ascent.lower(best, budget)
        if not best.closed:
            with best.within(restrict(graph, _favourites(ascent)), rest=inf) as inner:
                BY_SEARCH(inner, budget)
        cells = kept_cells(graph, ascent.alive)
        if best.closed or budget.over or cells < _SCREENED_CELLS or (cells > _HEADWAY * before and ascent.stalled):
            return ascent.alive
        if _SHRINK_AT_ONCE * cells < graph.cells.sum(dtype=float):
            return ascent.alive
        before = cells


def _favourites(ascent: Ascent) -> np.ndarray:
    """The mask of equally many of each variable's best states, as many as make a small graph."""
    variables, beliefs = ascent.graph.variables, ascent.multipliers.beliefs
    ranks = np.concatenate([(-beliefs[variables.span(v)]).argsort().argsort() for v in range(len(variables))])
    length = _FAVOURITES
    while length > 1 and kept_cells(ascent.graph, ranks < length) > _FAVOURITE_CELLS:
        length //= 2
    return ranks < length


def _busiest(graph: FactorGraph, forest: Forest) -> int:
    """A variable on a cycle with the most factors, and among those the fewest states."""
    degrees = np.bincount(graph.scopes[1])
    on_cycles = [variable for clique in forest.left_out(graph).tolist() for variable in graph.factor(clique).scope]
    return max(on_cycles, key=lambda variable: (degrees[variable], -graph.variables.sizes[variable]))


def _fix(best: Incumbent, cutset: Sequence[int], budget: Budget) -> None:
    graph = best.graph
    relaxation, own = Relaxation(graph, budget), graph.variables.span(cutset[0])
    best.tighten(relaxation.bound)
    order = np.argsort(-relaxation.ceilings[own], kind="stable")
    for state, rest in zip(order, [*relaxation.ceilings[own][order[1:]], -inf], strict=True):
        if best.closed:
            break
        keep = relaxation.ceilings > best.floor
        keep[own] = np.arange(len(order)) == state
        with best.within(restrict(graph, keep), rest) as inner:
            condition(inner, budget, cutset[1:])
        budget.report(best.gap, len(graph.variables))
        if budget.over:
            break
