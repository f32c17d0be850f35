"""N-best lists against greedy selection over the full enumeration. Where scores tie, any of the best may be taken."""

from collections.abc import Hashable, Mapping, Sequence
from math import inf, isclose

import numpy as np

from pgmtrack.graph.solution import Solution
from pgmtrack.testing.cases import Case

Tables = Mapping[Hashable, np.ndarray]


def random_overlap(case: Case, rng: np.random.Generator) -> dict[Hashable, np.ndarray]:
    """For most variables, a symmetric and reflexive table that need not be transitive."""
    chances = {name: rng.random((size, size)) for name, size in case.sizes.items() if rng.random() < 0.8}
    return {
        name: (np.minimum(table, table.T) < 0.2) | np.eye(len(table), dtype=bool) for name, table in chances.items()
    }


def list_fault(case: Case, found: Sequence[Solution], n: int, overlap: Tables | None) -> str | None:
    """What is wrong with the `n` best under these rules, in words, or None."""
    rules = {name: np.eye(size, dtype=bool) for name, size in case.sizes.items()} if overlap is None else overlap
    left, grids = case.scores.copy(), np.ix_(*map(np.arange, case.scores.shape))
    for rank, solution in enumerate(found):
        states = tuple(solution.assignment[name] for name in case.sizes)
        score, which = float(case.scores[states]), f"number {rank + 1} of the N best, {states},"
        if rank >= n or score == -inf:
            return f"{which} is {'one too many' if rank >= n else 'forbidden'}."
        if not isclose(solution.score, score, rel_tol=1e-9, abs_tol=case.tolerance):
            return f"{which} was given the score {solution.score}, but scores {score}."
        if rank and solution.score > found[rank - 1].score:
            return f"{which} scores more than the one before it."
        if left[states] == -inf:
            return f"{which} {'repeats' if overlap is None else 'overlaps'} an earlier one."
        if not isclose(score, left.max(), rel_tol=1e-9, abs_tol=case.tolerance):
            return f"{which} is not optimal: it scores {score}, and the best that is left scores {left.max()}."
        region = np.ones(left.shape, bool)
        for name, state, grid in zip(case.sizes, states, grids, strict=True):
            if name in rules:
                region &= rules[name][state][grid]
        left[region] = -inf
    if len(found) < n and left.max() > -inf:
        return f"the N best ended after {len(found)} of {n}, with an assignment left that scores {left.max()}."
    return None
