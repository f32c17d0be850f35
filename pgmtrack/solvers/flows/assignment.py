"""MAP as a minimum-cost flow, for a graph of unary scores and constraints that nest.

`all_different` alone is an assignment problem. A count joins it if it covers whole keys or none of them, such as a
limit on the variables that are present, and if its score is concave. Then the limits form a tree.
"""

from dataclasses import dataclass
from math import inf

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.constraint import NO_KEY, Constraint, Quotas
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.transport import Limits, transport
from pgmtrack.graph.scoring import score, unary_scores
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.flows.pairwise import highest_arity
from pgmtrack.solvers.registry import solver

_STEPS_PER_STATE = 30  # on random assignments


@dataclass(frozen=True, eq=False)
class Flow:
    """A graph as `transport` takes it."""

    graph: FactorGraph
    scores: np.ndarray  # of all states
    keys: np.ndarray  # each state's innermost limit
    limits: Limits

    @classmethod
    def of(cls, graph: FactorGraph) -> "Flow | None":
        """The flow that this graph is, if it is one."""
        if highest_arity(graph) > 1:
            return None
        demands = [(constraint, quotas) for constraint in graph.constraints if (quotas := constraint.quotas())]
        if len(demands) < len(graph.constraints) or not all(_is_concave(quotas.scores) for _, quotas in demands):
            return None
        scores = unary_scores(graph)[0].astype(np.float64, copy=False)
        if len(demands) > 1:
            demands.sort(key=lambda demand: np.bincount(demand[1].keys + 1)[1:].max(initial=0))
        nested = _nest(graph, demands, scores)
        return nested and cls(graph, scores, *nested)

    @property
    def is_assignment(self) -> bool:
        return bool(self.limits.most.max(initial=0) <= 1)

    @property
    def steps(self) -> float:
        return _STEPS_PER_STATE * len(self.scores)

    def solve(self, best: Incumbent, budget: Budget) -> None:
        starts = self.graph.variables.starts
        chosen, _ = transport(starts, self.scores, self.keys, self.limits)
        budget.spend(self.steps)
        if chosen.min() >= 0:
            best.offer(chosen - starts[:-1])
        best.close()

    def ceilings(self) -> np.ndarray:
        """For each state of a feasible graph, a score that no assignment through it beats."""
        variables = self.graph.variables
        chosen, premiums = transport(variables.starts, self.scores, self.keys, self.limits)
        priced = self.scores + premiums[self.keys]
        return score(self.graph, chosen - variables.starts[:-1]) + priced - priced[chosen].repeat(variables.sizes)


def _is_concave(scores: np.ndarray) -> bool:
    allowed = np.flatnonzero(scores > -inf)
    if not len(allowed) or allowed[-1] - allowed[0] >= len(allowed):
        return False
    return len(allowed) < 3 or bool((np.diff(scores[allowed], 2) <= 1e-15 * np.abs(scores[allowed]).max()).all())


def _nest(
    graph: FactorGraph, demands: list[tuple[Constraint, Quotas]], scores: np.ndarray
) -> tuple[np.ndarray, Limits] | None:
    """Each state's key and the tree of limits, from constraints in order of their largest keys. None, if two cross."""
    counts = [int(quotas.keys.max()) + 1 for _, quotas in demands]
    root, starts = sum(counts), graph.variables.starts
    parents, members = np.full(root, root), np.zeros(root, np.int64)
    innermost, outermost = np.full(len(scores), root), np.full(len(scores), root)
    limits, gains, first = np.zeros((3, root), np.int64), [np.empty(0)], 0
    for (constraint, quotas), count in zip(demands, counts, strict=True):
        if len(demands) == 1 and np.array_equal(constraint.variables, np.arange(len(graph.variables))):
            innermost = np.where(quotas.keys == NO_KEY, root, quotas.keys)
        else:
            shifts = (starts[constraint.variables] - constraint.starts[:-1]).repeat(constraint.sizes)
            states = np.arange(len(shifts)) + shifts
            keyed = (quotas.keys != NO_KEY) & (scores[states] > -inf)
            states, keys = states[keyed], first + quotas.keys[keyed]
            inside = outermost[states] < root
            inner = outermost[states[inside]]
            parents[inner] = keys[inside]
            covered, sizes = np.unique(inner, return_counts=True)
            if (parents[inner] != keys[inside]).any() or (members[covered] != sizes).any():
                return None
            members[first : first + count] = np.bincount(keys - first, minlength=count)
            innermost[states[~inside]], outermost[states] = keys[~inside], keys
        least, most = np.flatnonzero(quotas.scores > -inf)[[0, -1]]
        limits[:, first : first + count] = [[least], [most], [sum(map(len, gains)) - least]]
        gains.append(np.diff(quotas.scores[least : most + 1]))
        first += count
    return innermost, Limits(parents, limits[0], limits[1], limits[2], np.concatenate(gains))


@solver(max_arity=1, constraints=True)
def flow(graph: FactorGraph, budget: Budget | None = None) -> Solution:
    """A minimum-cost flow, for assignments: unary scores under `all_different` and counts."""
    found, best = Flow.of(graph), Incumbent(graph)
    if found is None:
        raise SolverError(
            'solver "flow" takes terms of one variable, under all_different and counts that nest and are concave. '
            'This graph has others, so use solver="auto".'
        )
    found.solve(best, budget or Budget())
    return best.solution()
