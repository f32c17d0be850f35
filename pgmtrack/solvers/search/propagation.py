"""A proof by branch and bound under soft arc consistency, which can be paused and resumed.

Propagation prunes by the room between its lower bound and the cost to beat. So the search first aims just above that
bound, and widens the aim each time that it finds nothing, which also lowers the bound on the score (iterative
deepening; Korf 1985). Where the relaxation is nearly tight, it then never enters a poor subtree. Once an aim takes
long, it searches for anything better than the incumbent instead.
"""

from math import inf

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import SLICE_STEPS, Budget
from pgmtrack.solvers.search.kernels.depth_first import EXHAUSTED, FOUND, explore
from pgmtrack.solvers.search.kernels.network import HEADER, LOWER
from pgmtrack.solvers.search.network import build_network

_READ_STEPS = 3  # the time of one of the kernel's reads, in steps
_REVERSAL_GAIN = 0.02  # costs flow back and forth at the root while the lower bound grows by this share
_LEAST_FLOWS = 3  # and this many times in any case, since the first may gain nothing
_FIRST_AIM = 0.05  # of the lower bound, above it
_EASY_FAILURES, _HARD_FAILURES = 8, 2000  # an aim with fewer doubles, and one with more is given up
_WIDENING, _MOST_AIMS = 1.4, 24


class Propagation:
    """The search of one packed graph, in which every table and variable allows something."""

    def __init__(self, graph: FactorGraph) -> None:
        self._network, self._tree, self._ceiling = build_network(graph)
        self._status = self._network.status[0]
        self._aims = 0
        self._root: np.ndarray | None = None
        self._reach = inf  # how far above the root's lower bound the search aims

    def run(self, best: Incumbent, budget: Budget, steps: float) -> None:
        """Go on for about so many steps."""
        last = self._status["steps"] + steps / _READ_STEPS
        if self._root is None:
            self._prepare(best, budget)
        while self._status["steps"] < last and not best.closed and not budget.over:
            assert self._root is not None
            beats, aim = self._ceiling - best.floor, self._root[LOWER] + self._reach
            self._status["upper"] = min(self._status["upper"], beats, aim)
            self._tree.guide[:] = -1 if best.states is None else best.states
            allowed = min(SLICE_STEPS, budget.steps) / _READ_STEPS
            outcome = self._explore(budget, min(last - self._status["steps"], allowed))
            if outcome == FOUND:
                best.offer(self._tree.found)
                self._status["upper"], self._reach = self._network.store[LOWER], inf
            elif outcome == EXHAUSTED and aim < beats:
                best.tighten(self._ceiling - aim)
                self._restart(self._reach * (2 if self._status["failures"] < _EASY_FAILURES else _WIDENING))
            elif outcome == EXHAUSTED:
                best.close()
            elif aim < beats and self._status["failures"] > _HARD_FAILURES:
                self._restart(inf)
            budget.report(best.gap, len(best.graph.variables))

    def _prepare(self, best: Incumbent, budget: Budget) -> None:
        """Propagate at the root, and choose the first aim."""
        network, status, before = self._network, self._status, -inf
        status["upper"], count = self._ceiling - best.floor, len(network.variables)
        everyone = np.packbits(np.arange(64 * len(network.changed)) < count, bitorder="little").view("<i8")
        while status["node"] <= _LEAST_FLOWS or network.store[LOWER] > (1 + _REVERSAL_GAIN) * before:
            before, status["direction"] = network.store[LOWER], -status["direction"]
            network.changed[:] = everyone
            status["height"], status["node"] = 0, status["node"] + 1
            if self._explore(budget, 0) == EXHAUSTED:
                best.close()
                return
        self._root = network.store.copy()
        best.tighten(self._ceiling - self._root[LOWER])
        costs = self._root[HEADER:][: best.graph.variables.starts[-1]]
        costs = costs[(costs > status["noise"]) & (costs < inf)]
        self._restart(max(_FIRST_AIM * self._root[LOWER], np.median(costs) / 4 if len(costs) else 0) or inf)

    def _restart(self, reach: float) -> None:
        """Go back to the root, with all that has been learnt about which tables cause dead ends."""
        status, self._network.store[:] = self._status, self._root
        status["node"] += 1
        status["upper"], status["height"], status["depth"], status["failures"] = inf, 0, 0, 0
        self._reach = reach if self._aims < _MOST_AIMS else inf
        self._aims += 1

    def _explore(self, budget: Budget, steps: float) -> int:
        network, before = self._network, self._status["steps"]
        if self._status["height"] + 2 * len(network.store) > len(network.trail):
            self._network = network._replace(trail=np.concatenate([network.trail, network.trail]))
        outcome = explore(self._network, self._tree, int(np.ceil(steps)))
        budget.spend(_READ_STEPS * float(self._status["steps"] - before))
        return outcome
