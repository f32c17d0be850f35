"""Gibbs sampling in blocks: hold some variables, and draw the forest of the rest (Hamze and de Freitas 2004).

The estimate is the mean of each block's exact marginals, which varies far less than counts of the draws would. Several
chains start far apart, and have converged when they agree. Chains that are all stuck in one mode agree too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.scoring import score
from pgmtrack.graph.semiring import SUM
from pgmtrack.graph.tables import Tables
from pgmtrack.jit.interrupts import interrupts_held
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.forest import Messages, message_steps, span_slots
from pgmtrack.solvers.elimination.kernels.odds import draw_states
from pgmtrack.solvers.rewrites.packing import require_memory
from pgmtrack.solvers.sums.joints import SampleJoints
from pgmtrack.solvers.sums.kernels.loops import induced_forest
from pgmtrack.solvers.sums.kernels.scopes import by_variable
from pgmtrack.solvers.sums.lower_bounds import short_search
from pgmtrack.solvers.sums.propagation import Effort, cliques_of, slots_of

CHAINS, TOLERANCE = 4, 0.01
_COVERS = 4  # ways to divide the variables into blocks, taken in turn
_FIRST_CHECK = 256  # sweeps of each chain; the next is after twice as many
_SWEEPS = (32, 4096)  # the fewest and the most by default, between which each chain takes about `_STEPS`
_STEPS, _STEPS_PER_SLOT = 2e9, 500
_KEPT_STATES = 2**23  # of the draws that give the joints
_SCATTER = 3.0  # the scale of the noise on the scores that sets the chains' starts apart


@dataclass(frozen=True, eq=False)
class _Block:
    free: np.ndarray  # a mask of all states
    up: np.ndarray  # the sends toward the roots, beginning with those of factors that have one free variable
    steps: np.ndarray
    down: np.ndarray
    roots: np.ndarray


class _Sampler(Messages):
    """A fixed variable's belief forbids all its states but one, so the factors send their usual messages."""

    def __init__(self, graph: FactorGraph, budget: Budget, rng: np.random.Generator) -> None:
        forest, cliques = cliques_of(graph)
        self._sends, self._targets = slots_of(graph, cliques)
        require_memory(graph.variables.sizes[self._targets].sum(dtype=float) + len(graph.tables.values), budget)
        super().__init__(graph, forest, cliques, SUM, kept=True)
        self.unaries, self.rng = self.beliefs.copy(), rng
        self._members = by_variable(len(graph.variables), *graph.scopes, cliques)

    def cover(self) -> Iterator[_Block]:
        """Random blocks, until every variable has been in one."""
        waiting = np.ones(len(self.graph.variables), bool)
        while waiting.any():
            free = induced_forest(
                len(self.graph.cells), *self._members, (self.rng.random(len(waiting)) - waiting).argsort()
            )
            waiting &= ~free
            yield self._block(free)

    def _block(self, free: np.ndarray) -> _Block:
        (starts, variables), sends = self.graph.scopes, self._sends[free[self._targets]]
        chosen = np.zeros(len(variables), bool)
        chosen[starts[sends[:, 0]] + sends[:, 1]] = True
        steps, down, roots = span_slots(self.graph, chosen)
        alone = sends[np.bincount(sends[:, 0])[sends[:, 0]] == 1]
        up = np.concatenate([alone, steps[::-1]])
        return _Block(free.repeat(self.graph.variables.sizes), up, steps, down, roots[free[roots]])

    def redraw(self, block: _Block, states: np.ndarray) -> np.ndarray:
        """Draw the block's part of `states`, (1, variables), given the rest. Returns its probabilities, else zeros."""
        assert self.kept is not None
        starts = self.graph.variables.starts
        self.beliefs[:], self.kept[0][:] = -np.inf, 0
        self.beliefs[starts[:-1] + states[0]] = 0
        np.copyto(self.beliefs, self.unaries, where=block.free)
        self.send(block.up, first=True)
        draw_states(self.beliefs, starts, block.roots, states, self.rng)
        self.extend(states, block.steps, self.rng)
        self.send(block.down)
        return self.probabilities() * block.free

    def start(self, budget: Budget) -> np.ndarray:
        """A random assignment that nothing forbids."""
        noise = _SCATTER * self.rng.gumbel(size=len(self.unaries))
        graph, variables = self.graph, self.graph.variables
        if score(graph, guess := variables.favourites(self.unaries + noise)) > -np.inf:
            return guess
        bonus = Tables(np.arange(len(variables) + 1), np.arange(len(variables)), variables.starts[:-1], noise)
        if (states := short_search(replace(graph, tables=Tables.join([graph.tables, bonus], float)), budget)) is None:
            raise SolverError('Method "gibbs" found no feasible assignment to start from. Use method="bp".')
        return states


def gibbs(graph: FactorGraph, effort: Effort, start: np.ndarray | None = None) -> tuple[np.ndarray, bool, SampleJoints]:
    """The probabilities, whether chains from far apart agree on them, and the joints of some of the draws.

    With a `start` all chains begin there, and their agreement shows nothing.
    """
    variables, sampler = graph.variables, _Sampler(graph, effort.budget, np.random.default_rng(effort.seed))
    states = np.array([sampler.start(effort.budget) if start is None else start for _ in range(CHAINS)])
    covers = cycle([list(sampler.cover()) for _ in range(_COVERS)])
    work = message_steps(graph) + _STEPS_PER_SLOT * (len(graph.scopes[1]) + 1)
    sweeps = effort.sweeps or int(np.clip(_STEPS / work, *_SWEEPS))
    stride = 1 + sweeps * states.size // _KEPT_STATES
    # Sums run between powers of two of the sweeps. Only the last three of them count, and the rest is the burn-in.
    sums, draws = list[np.ndarray](), list[list[np.ndarray]]()
    for sweep in range(1, sweeps + 1):
        if (sweep - 1).bit_count() <= 1:
            sums, draws = [*sums[-2:], np.zeros((CHAINS, variables.starts[-1]))], [*draws[-2:], []]
        with interrupts_held():
            for block in next(covers):
                for chain in range(CHAINS):
                    sums[-1][chain] += sampler.redraw(block, states[chain, None])
        if not draws[-1] or sweep % stride == 0:
            draws[-1].append(states.astype(np.int32))
        ends = sweep == sweeps or effort.budget.over
        if ends or (sweep >= _FIRST_CHECK and sweep.bit_count() == 1):
            means = np.sum(sums, axis=0)
            means /= np.add.reduceat(means, variables.starts[:-1], axis=1).repeat(variables.sizes, axis=1)
            error = means.std(axis=0, ddof=1).max(initial=0) / np.sqrt(CHAINS)
            converged = bool(error <= (TOLERANCE if effort.tolerance is None else effort.tolerance))
            if converged or ends:
                break
    samples = np.concatenate([chains for run in draws for chains in run])
    return means.mean(axis=0), converged and start is None, SampleJoints(samples, variables.sizes)
