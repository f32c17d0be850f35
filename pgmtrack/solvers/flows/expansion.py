"""Approximate MAP with a bound on large pairwise graphs: expansion moves, led by tree-reweighted messages.

A move lets any set of variables take one label, and a cut finds the best set (Boykov, Veksler and Zabih 2001). That is
exact if the tables penalise by a metric. The messages give the bound and the first assignment, and they show which
variables could gain by a label, so most of the graph takes no part in a move. Over Potts and truncated terms a pass is
linear in the states. Memory is one vector for each edge.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from pgmtrack.errors import InputError, SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.differences import GENERAL, widths_of
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget, in_bytes
from pgmtrack.solvers.flows.cut import STEPS_PER_VISIT, pairwise_for
from pgmtrack.solvers.flows.kernels import moves
from pgmtrack.solvers.flows.kernels.moves import Lattice
from pgmtrack.solvers.flows.pairwise import Pairwise, has_many_cycles, is_pairwise, passes_a_glance
from pgmtrack.solvers.registry import solver

_STEPS_PER_STATE = 2  # of an edge or a variable, in a pass
# These two were set on two noisy pictures, as the least that match alpha-expansion's score under strong smoothing.
_PAIRS = 12  # of passes, between one cycle of moves and the next
_MOVERS = 3  # a cycle of moves offers about this many labels to the average variable
_MOST_ROUNDS, _STALL = 30, 0.1  # rounds go on while each closes this share of the gap
_FEWEST_VARIABLES = 256  # with fewer, the exact solvers need no head start
_MANY_STATES = 64  # from here on, linear messages pay even on a chain
_MOST_METRIC_CELLS = 2**24  # of the triangles that are checked


@dataclass(frozen=True, eq=False)
class Moves:
    """Rounds of passes and moves on one graph."""

    pairwise: Pairwise
    kinds: str = ""  # of its terms, for `explain`

    @cached_property
    def _size(self) -> int:
        return int(self.pairwise.graph.variables.sizes.max())

    @property
    def steps(self) -> float:
        """Of the passes of one round."""
        return 2 * _PAIRS * _STEPS_PER_STATE * self._size * (len(self.pairwise) + len(self.pairwise.graph.variables))

    @property
    def memory(self) -> float:
        tables = sum(len(group.tables) for group in self.pairwise.groups)
        return (
            8.0 * self._size * (len(self.pairwise) + 2 * len(self.pairwise.graph.variables) + 3 * self._size * tables)
        )

    def persist(self, best: Incumbent, budget: Budget) -> None:
        """Rounds, until they no longer narrow the gap by much."""
        self.improve(best, budget, _MOST_ROUNDS, _STALL)

    def improve(self, best: Incumbent, budget: Budget, rounds: int, stall: float = -inf) -> None:
        pairwise, lattice = self.pairwise, _lattice(self.pairwise)
        if lattice is None or pairwise.constant == -inf:
            best.close()
            return
        count, size = lattice.unary.shape
        messages, shortfalls = moves.no_messages(lattice), np.empty((count, size), np.float32)
        rounding = (
            count * np.finfo(np.float64).eps * (pairwise.largest + max(lattice.unary.max(), -lattice.unary.min()))
        )
        for _ in range(rounds):
            gap = best.gap
            for pair in range(_PAIRS):
                beliefs = shortfalls if pair == _PAIRS - 1 else shortfalls[:0]
                moves.sweep(lattice, messages, True, shortfalls[:0])
                best.tighten(pairwise.constant + moves.sweep(lattice, messages, False, beliefs) + rounding)
                budget.spend(self.steps / _PAIRS)
                if best.states is None:  # on a chain, this is the optimum
                    best.offer(moves.decode(lattice, messages))
                budget.report(best.gap, count)
                if best.closed or budget.over:
                    break
            states = moves.decode(lattice, messages)
            if not (best.closed or budget.over):
                _move(lattice, shortfalls, pairwise.graph.variables.sizes, states, budget)
            best.offer(states)
            if best.closed or budget.over or best.gap > (1 - stall) * gap:
                return


def _move(lattice: Lattice, shortfalls: np.ndarray, sizes: np.ndarray, states: np.ndarray, budget: Budget) -> None:
    """One move for each label, among the variables that believe in it most."""
    count, size = shortfalls.shape
    sample = shortfalls[:: 1 + count // 4096]
    near = np.ascontiguousarray((shortfalls <= np.quantile(sample, min((1 + _MOVERS) / size, 1))).T)
    nodes = np.full(count, -1, np.int32)
    for label in range(size):
        movers = np.flatnonzero(near[label] & (states != label) & (label < sizes))
        budget.spend(count + STEPS_PER_VISIT * moves.expand(lattice, states, label, movers, nodes))
        if budget.over:
            break


def _lattice(pairwise: Pairwise) -> Lattice | None:
    """The graph with its variables padded to one size, by states that are too poor to take. None, if infeasible."""
    sizes = pairwise.graph.variables.sizes
    size, unary = int(sizes.max()), pairwise.unary
    if len(unary) < size * len(sizes):
        unary = np.full((len(sizes), size), -inf)
        unary[np.arange(size) < sizes[:, None]] = pairwise.unary
    unary = unary.reshape(-1, size)
    if unary.min() == -inf:
        tops = unary.max(axis=1, keepdims=True)
        if tops.min() == -inf:
            return None
        unary = np.maximum(unary, tops - pairwise.reach)
    tables, uses, scales = [np.empty((0, size, size))], [np.empty(0, np.int64)], [np.empty(0)]
    for group in pairwise.groups:
        own = np.pad(group.tables, [(0, 0), *((0, size - length) for length in group.shape)], mode="edge")
        negative = np.broadcast_to(group.scales < 0, len(group))
        uses.append(sum(map(len, tables)) + group.uses + len(own) * negative)
        tables.append(np.concatenate([own, -own]) if negative.any() else own)
        scales.append(np.broadcast_to(np.abs(group.scales), len(group)))
    stacked = np.concatenate(tables)
    widths, transposes = widths_of(stacked), np.arange(len(stacked))
    general = np.flatnonzero(widths == GENERAL)
    transposes[general] = len(stacked) + np.arange(len(general))
    if len(general):
        stacked, widths = np.concatenate([stacked, stacked[general].swapaxes(1, 2)]), np.append(widths, widths[general])
    scopes = np.concatenate([np.empty((0, 2), np.int64), *(group.scopes for group in pairwise.groups)])
    firsts, others, edges, own = moves.slots_of(len(sizes), scopes, np.concatenate(uses), transposes)
    return Lattice(unary, firsts, others, edges, own, np.concatenate(scales), stacked, widths)


def metric_moves(graph: FactorGraph) -> Moves | None:
    """The moves for a large graph whose pairwise terms all penalise a distance between like states."""
    sizes = graph.variables.sizes
    has_many_states = graph.tables.groups and sizes[-1] >= _MANY_STATES
    if not (has_many_states or (len(sizes) >= _FEWEST_VARIABLES and has_many_cycles(graph))):
        return None
    if not passes_a_glance(graph, _looks_like_a_distance) or not is_pairwise(graph) or np.ptp(sizes):
        return None
    pairwise, kinds = Pairwise.of(graph), set()
    for group in pairwise.groups:
        if group.scales.min() < 0 < group.scales.max():
            return None
        tables = group.tables if group.scales.min() >= 0 else -group.tables
        widths = widths_of(tables)
        if not _are_metric(tables[widths == GENERAL]):
            return None
        kinds |= {"Potts" if width == 1 else "truncated" if width else "metric" for width in np.unique(widths)}
    return Moves(pairwise, " and ".join(sorted(kinds)))


def _looks_like_a_distance(table: np.ndarray) -> bool:
    return np.array_equal(table, table.T) and bool((table.diagonal() == table.max()).all())


def _are_metric(tables: np.ndarray) -> bool:
    """Whether no detour through a third state scores more than the direct step."""
    if tables.size * tables.shape[1] > _MOST_METRIC_CELLS:
        return False
    middles = tables.diagonal(axis1=1, axis2=2)[:, None, :, None]
    detours = (tables[:, :, :, None] + tables[:, None] - middles).max(axis=2)
    return bool((detours <= tables + 1e-6 * np.abs(tables).max(initial=0)).all())


@solver(exact=False, max_arity=2)
def expansion(graph: FactorGraph, budget: Budget | None = None, rounds: int = 1) -> Solution:
    """Expansion moves with a bound, for large pairwise graphs; best where the terms penalise a distance.

    Each of the `rounds` is some passes of messages and a move for every label. More narrow the gap.
    """
    if not isinstance(rounds, int | np.integer) or rounds < 1:
        raise InputError(f"rounds must be a whole number, at least 1, and not {rounds!r}.")
    budget, best, found = budget or Budget(), Incumbent(graph), Moves(pairwise_for("expansion", graph))
    if found.memory > budget.memory:
        raise SolverError(
            f'solver "expansion" needs {in_bytes(found.memory)} for this graph, over the limit of '
            f"{in_bytes(budget.memory)}. Raise memory_limit, or use fewer states."
        )
    found.improve(best, budget, rounds)
    return best.solution()
