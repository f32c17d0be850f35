"""Which factor spans some variables, in time that grows with the fewest factors that one of them has."""

import numpy as np

from pgmtrack.jit.compiling import jit


@jit
def by_variable(
    count: int, starts: np.ndarray, variables: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the `factors`, variable v has `members[firsts[v]:firsts[v + 1]]`. Returns `firsts` and `members`."""
    firsts = np.zeros(count + 2, np.int64)
    for factor in factors:
        for slot in range(starts[factor], starts[factor + 1]):
            firsts[variables[slot] + 2] += 1
    for variable in range(count):
        firsts[variable + 2] += firsts[variable + 1]
    members = np.empty(firsts[-1], np.int64)
    for factor in factors:
        for slot in range(starts[factor], starts[factor + 1]):
            members[firsts[variables[slot] + 1]] = factor
            firsts[variables[slot] + 1] += 1
    return firsts[:-1], members


@jit
def find_holders(
    starts: np.ndarray, variables: np.ndarray, firsts: np.ndarray, members: np.ndarray, scopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `scopes`, the first factor that spans it, or -1; and that factor's axis for each variable."""
    holders, axes = np.empty(len(scopes), np.int64), np.zeros(scopes.shape, np.int64)
    for row in range(len(scopes)):
        rarest, holders[row] = scopes[row, 0], -1
        for column in range(1, scopes.shape[1]):
            other = scopes[row, column]
            if firsts[other + 1] - firsts[other] < firsts[rarest + 1] - firsts[rarest]:
                rarest = other
        for member in range(firsts[rarest], firsts[rarest + 1]):
            factor, found = members[member], 0
            for slot in range(starts[factor], starts[factor + 1]):
                for column in range(scopes.shape[1]):
                    if variables[slot] == scopes[row, column]:
                        axes[row, column], found = slot - starts[factor], found + 1
            if found == scopes.shape[1]:
                holders[row] = factor
                break
    return holders, axes
