"""Local search: runs of simulated annealing, each longer than the last, whose results are recombined exactly.

Temperatures are chosen by the share of moves that lose, which a first short run measures, so the size of the scores
does not matter. A run's result is reheated a few times, and keeps each connected change that gains (Moebius et al.
1999). It then meets the best so far, and elimination finds the best mixture of the two. Everything is seeded.
"""

from collections.abc import Callable, Generator, Iterator
from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import restrict
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import find_order, ordering_steps
from pgmtrack.solvers.elimination.junction_tree import eliminate_exactly
from pgmtrack.solvers.search.kernels.annealing import Walker, cross, move_to, sweep
from pgmtrack.solvers.search.landscape import build_landscape

# Set on the public UAI instances. The shares are of the variables that a sweep moves to a worse state.
_HOT, _WARM, _COLD = (0.15, 0.6), (0.015, 0.09), 0.004
_FIRST_SWEEPS, _GROWTH, _REHEATS = 30, 1.1, 24
_PROBES, _PROBE_VISITS = 24, 600  # temperatures of the first run, and the least number of visits at each
_QUENCH = np.zeros(3)  # the temperatures that end a run
_MIXING_STEPS = 10  # that an exact mixture may take, for each visit of the run before it
_SLICE_CELLS = 2**21  # that the sweeps of one call can read, at most


class Annealing:
    """The local search of one packed graph. It shares nothing that changes, so it can run beside a proof."""

    def __init__(self, graph: FactorGraph) -> None:
        self.best = Incumbent(graph)
        self._land, self._walker = build_landscape(graph)
        self._elite, self._rng = self._fork(), np.random.default_rng(0)
        reads = len(self._land.links) * int(graph.variables.sizes.max()) + len(self._elite.local)
        self._slice = 1 + _SLICE_CELLS // reads  # sweeps
        self._work, self._credit = self._runs(), 0.0

    def run(self, known: np.ndarray | None, budget: Budget, report: Callable[[], None] = lambda: None) -> None:
        """Spend the budget on improving `best`, with the help of a `known` assignment. `report` follows each slice."""
        if known is not None:
            cross(self._land, self._elite, known)
        budget.spend(-self._credit)
        while not budget.over:
            budget.spend(next(self._work))
            report()
        self._credit = min(budget.steps, 0.0)

    def _runs(self) -> Iterator[float]:
        """Work without end, in slices, each of which yields its steps."""
        shares, heats = yield from self._probe()

        def cooling(share: float, sweeps: float) -> np.ndarray:
            falling = np.linspace(np.log(share), np.log(_COLD), int(sweeps))
            return np.append(np.exp(np.interp(falling, shares, heats)), _QUENCH)

        sweeps, everything = float(_FIRST_SWEEPS), np.arange(len(self._elite.states))
        while True:
            found, _ = yield from self._anneal(cooling(self._rng.uniform(*_HOT), sweeps))
            move_to(self._land, self._walker, everything, found)
            self.best.offer(found)
            kept = self._fork()
            for _ in range(_REHEATS):
                yield from self._anneal(cooling(self._rng.uniform(*_WARM), 3 + sweeps / _REHEATS))
                cross(self._land, kept, self._walker.states)
                move_to(self._land, self._walker, everything, kept.states)
                yield 10.0 * len(self._land.links)
            cross(self._land, self._elite, kept.states)
            self.best.offer(self._elite.states)
            if (steps := _MIXING_STEPS * sweeps * len(everything)) > ordering_steps(self.best.graph):
                yield self._mix(kept.states, steps)
            sweeps *= _GROWTH

    def _probe(self) -> Generator[float, None, tuple[np.ndarray, np.ndarray]]:
        """The logs of rising shares of moves that lose, and of the temperatures at which they were seen."""
        variables, local = self.best.graph.variables, self._walker.local
        yield from self._anneal(_QUENCH)
        losses = variables.totals(local).repeat(variables.sizes) - local
        low, high = np.quantile(losses[losses > 1e-9], [0.02, 0.9]) if losses.max() > 1e-9 else (1.0, 1.0)
        temperatures, each = np.geomspace(2 * high, low / 20, _PROBES), 1 + _PROBE_VISITS // len(variables)
        found, descents = yield from self._anneal(temperatures.repeat(each))
        self.best.offer(found)
        shares = np.maximum.accumulate(descents.reshape(-1, each).mean(axis=1)[::-1] / len(variables))
        return np.log(shares + 1e-6 * np.arange(1, _PROBES + 1)), np.log(temperatures[::-1])

    def _anneal(self, temperatures: np.ndarray) -> Generator[float, None, tuple[np.ndarray, np.ndarray]]:
        """Sweep at each temperature. Returns the best assignment after any sweep, and each one's moves that lost."""
        found, lead, descents = self._walker.states.copy(), inf, np.zeros(len(temperatures), np.int64)
        for start in range(0, len(temperatures), self._slice):
            own, seed = slice(start, start + self._slice), int(self._rng.integers(2**62))
            lead, steps = sweep(self._land, self._walker, temperatures[own], seed, found, lead, descents[own])
            yield steps
        return found, descents

    def _mix(self, other: np.ndarray, steps: float) -> float:
        """Find the best mixture of the elite and another assignment, if that takes few enough steps."""
        graph = self.best.graph
        keep = np.zeros(graph.variables.starts[-1], bool)
        keep[graph.variables.starts[:-1] + np.stack([other, self._elite.states])] = True
        with self.best.within(restrict(graph, keep), rest=inf) as mixture:
            order = find_order(mixture.graph)
            if order.steps <= steps:
                eliminate_exactly(mixture, mixture.graph, order, Budget())
        if self.best.states is not None:
            cross(self._land, self._elite, self.best.states)
        return ordering_steps(mixture.graph) + order.steps * (order.steps <= steps)

    def _fork(self) -> Walker:
        return Walker(*(array.copy() for array in self._walker))
