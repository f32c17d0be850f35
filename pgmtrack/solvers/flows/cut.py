"""MAP by a minimum cut: exact where the tables are submodular, and a bound with some states fixed where they are not.

A table is submodular if it rewards its variables for rising together, as agreement of two states does, or any convex
penalty on a difference. A coupling that repels instead is an arc to the negation of a node, in a network of twice the
size. That cut is the roof dual (Hammer, Hansen and Simeone 1984; Kohli et al. 2008), and wherever it tells a node from
its negation, some optimum agrees.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Self

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.restriction import restrict
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import SLICE_STEPS, Budget, in_bytes
from pgmtrack.solvers.flows.kernels import layers, max_flow
from pgmtrack.solvers.flows.kernels.max_flow import Network
from pgmtrack.solvers.flows.pairwise import Pairwise, has_many_cycles, is_pairwise, passes_a_glance
from pgmtrack.solvers.registry import solver

STEPS_PER_VISIT, _STEPS_PER_EDGE = 6, 60  # of a node or an arc by the search, and of an edge in all, on lattices
_BYTES_PER_EDGE, _BYTES_PER_NODE = 32, 34
_MOST_EDGES = 2**29  # so that a network and its negation are numbered in 32 bits
_FEWEST_FOR_ROOF = 200  # variables; a smaller graph is often solved in the time of its cut
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Cut:
    """The network of a pairwise graph. Its size and kind are known before it is built."""

    pairwise: Pairwise

    @cached_property
    def _noise(self) -> float:
        return float(np.finfo(self.pairwise.graph.dtype).eps)

    @cached_property
    def _couplings(self) -> tuple[int, int]:
        counts = [layers.count_couplings(g.tables, g.uses, g.scales, len(g), self._noise) for g in self.pairwise.groups]
        return sum(count[0] for count in counts), sum(count[1] for count in counts)

    @property
    def is_submodular(self) -> bool:
        return not self._couplings[1]

    @property
    def nodes(self) -> int:
        return len(self.pairwise.unary) - len(self.pairwise.graph.variables)

    @cached_property
    def edges(self) -> int:
        return sum(self._couplings) + self.nodes - int(np.count_nonzero(self.pairwise.graph.variables.sizes > 1))

    @property
    def memory(self) -> float:
        needed = (_BYTES_PER_EDGE * self.edges + _BYTES_PER_NODE * self.nodes) * (1 if self.is_submodular else 3)
        return needed if self.edges + self.nodes < _MOST_EDGES else inf

    @property
    def steps(self) -> float:
        return _STEPS_PER_EDGE * self.edges

    def solve(self, best: Incumbent, budget: Budget) -> None:
        self.decide(best, budget)

    def decide(self, best: Incumbent, budget: Budget) -> tuple[np.ndarray, np.ndarray] | None:
        """Offer the cut and its bound. Returns the lowest and highest states of some optimum, if it found out."""
        network, constant = self._network()
        if constant == -inf:
            best.close()
            return None
        if not self.is_submodular:
            constant += network.excess.sum() / 2
            network = _with_negation(network)
        trees = max_flow.plant(network)
        while True:
            allowed = min(SLICE_STEPS, max(budget.steps, 0)) // STEPS_PER_VISIT
            budget.spend(STEPS_PER_VISIT * max(max_flow.augment(network, trees, int(allowed) + 1), 1))
            if max_flow.is_done(trees) or budget.over:
                break
            budget.report(best.gap, len(best.graph.variables))
        chosen = trees.sides == max_flow.CHOSEN
        if self.is_submodular:
            lowest = highest = self._states(chosen)
        else:
            own, negated = chosen.reshape(2, -1)
            lowest, highest = self._states(own & ~negated), self._states(own | ~negated)
        best.offer(lowest)
        if best.score == -inf:  # a cut that is unfinished or undecided may have met a forbidden state
            best.offer(best.graph.variables.favourites(self.pairwise.unary))
        # Flows are as large as the pairwise scores, and so is their rounding. Past the tolerance, nothing is proved.
        rounding = _EPSILON * self.pairwise.largest
        is_sound = max_flow.is_done(trees) and (
            best.score + rounding <= best.floor if best.score > -inf else rounding < 1e-9
        )
        if is_sound and (lowest is highest or np.array_equal(lowest, highest)):
            best.close()
        else:
            gains = np.maximum(network.excess, 0).sum() / (1 if self.is_submodular else 2)
            best.tighten(constant + gains + 8 * _EPSILON * (gains + abs(constant) + self.pairwise.reach * self.nodes))
        return (lowest, highest) if is_sound else None

    def _network(self) -> tuple[Network, float]:
        pairwise, starts = self.pairwise, self.pairwise.graph.variables.starts
        network = Network(np.zeros(self.nodes), np.empty(2 * self.edges, np.int32), np.empty(2 * self.edges))
        arc, constant = 0, pairwise.constant
        for group in pairwise.groups:
            arc, own = layers.add_pairs(
                group.scopes, group.tables, group.uses, group.scales, self._noise, starts, network, arc
            )
            constant += own
        # With two states, no variable has more factors than there are, and a large score shares no sum with a small.
        reach = 3 * pairwise.largest * len(pairwise) + 1 if self.edges == sum(self._couplings) else pairwise.reach
        return network, constant + layers.add_variables(pairwise.unary, starts, reach, network, arc)

    def _states(self, chosen: np.ndarray) -> np.ndarray:
        variables = self.pairwise.graph.variables
        if self.edges == sum(self._couplings) and self.nodes == len(variables):
            return chosen.astype(np.int64)
        return np.diff(np.append(0, chosen.cumsum())[variables.starts - np.arange(len(variables) + 1)])


def _with_negation(network: Network) -> Network:
    """Each arc again, the other way between the negations of its ends."""
    excess, tails, capacities = network
    mirrored = (tails.reshape(-1, 2)[:, ::-1].ravel() + len(excess)) % (2 * len(excess))
    return Network(np.append(excess, -excess), np.append(tails, mirrored), np.tile(capacities, 2))


def submodular_cut(graph: FactorGraph) -> Cut | None:
    """The cut that solves this graph, if one does and its cycles are too many for elimination to be quicker."""
    if not (has_many_cycles(graph) and passes_a_glance(graph, _looks_submodular) and is_pairwise(graph)):
        return None
    return found if (found := Cut(Pairwise.of(graph))).is_submodular else None


def _looks_submodular(table: np.ndarray) -> bool:
    finite = np.maximum(table, -1e30)
    rising, crossing = finite[1:, 1:] + finite[:-1, :-1], finite[1:, :-1] + finite[:-1, 1:]
    return bool((rising >= crossing - 1e-6 * abs(table).max(initial=0, where=table > -inf)).all())


@dataclass(frozen=True, eq=False)
class RoofDual:
    """A `Rewrite` that fixes the variables of a binary pairwise graph which the roof dual decides."""

    graph: FactorGraph

    @classmethod
    def accept(cls, graph: FactorGraph) -> Self | None:
        if len(graph.variables) < _FEWEST_FOR_ROOF or graph.variables.sizes.max() != 2:
            return None
        return cls(graph) if has_many_cycles(graph) and is_pairwise(graph) else None

    def preview(self) -> tuple[str, FactorGraph]:
        return "Roof duality: a cut gives a bound, and fixes the variables that it decides.", self.graph

    def apply(self, best: Incumbent, budget: Budget) -> Iterator[Incumbent]:
        decided, variables = Cut(Pairwise.of(self.graph)).decide(best, budget), self.graph.variables
        if best.closed:
            return
        if decided is None or not (decided[0] == decided[1])[variables.sizes > 1].any():
            yield best
            return
        states = np.arange(variables.starts[-1]) - variables.starts[:-1].repeat(variables.sizes)
        lowest, highest = (ends.repeat(variables.sizes) for ends in decided)
        with best.within(restrict(self.graph, (states >= lowest) & (states <= highest))) as rest:
            yield rest


@solver(exact=False, max_arity=2)
def cut(graph: FactorGraph, budget: Budget | None = None) -> Solution:
    """A minimum cut, for pairwise graphs. It is exact if they are submodular, and otherwise gives a bound."""
    budget, best = budget or Budget(), Incumbent(graph)
    found = Cut(pairwise_for("cut", graph))
    if found.memory > budget.memory:
        raise SolverError(
            f'solver "cut" needs {in_bytes(found.memory)} for this graph, over the limit of {in_bytes(budget.memory)}. '
            'Raise memory_limit, or use solver="expansion".'
        )
    found.solve(best, budget)
    return best.solution()


def pairwise_for(name: str, graph: FactorGraph) -> Pairwise:
    if not is_pairwise(graph):
        raise SolverError(
            f'solver "{name}" takes factors of one or two variables, and this graph has more. Use "auto".'
        )
    return Pairwise.of(graph)
