"""The order in which messages cross a graph without cycles, found in linear time.

A factor whose scope lies inside another's is nested in it, and closes no cycle. The other factors are the cliques, and
only they send messages.
"""

import numpy as np

from pgmtrack.jit.compiling import jit


@jit
def _contains(starts: np.ndarray, variables: np.ndarray, clique: int, inner: int) -> bool:
    shared = 0
    for slot in range(starts[inner], starts[inner + 1]):
        for other in range(starts[clique], starts[clique + 1]):
            shared += variables[slot] == variables[other]
    return shared == starts[inner + 1] - starts[inner]


@jit
def _twins(count: int, starts: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """For each factor of two variables, the first earlier one on the same two; otherwise -1."""
    twins, link = np.empty(len(starts) - 1, np.int64), np.empty(len(starts) - 1, np.int64)
    head, seen, first = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    twins[:], head[:], seen[:] = -1, -1, -1
    for factor in range(len(twins) - 1, -1, -1):
        if starts[factor + 1] - starts[factor] == 2:
            low = min(variables[starts[factor]], variables[starts[factor] + 1])
            link[factor], head[low] = head[low], factor
    for low in range(count):
        factor = head[low]
        while factor >= 0:
            high = max(variables[starts[factor]], variables[starts[factor] + 1])
            if seen[high] == low:
                twins[factor] = first[high]
            else:
                seen[high], first[high] = low, factor
            factor = link[factor]
    return twins


@jit
def plan_forest(
    count: int, starts: np.ndarray, variables: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """A spanning forest of the factors of two or more variables, breadth first from the lowest variables.

    Returns the steps (clique, its parent's axis), roots first; for each factor the next nested in its clique, or -1;
    the root variables; and the number of cliques left out because they close a cycle.
    """
    factors = len(starts) - 1
    nested, owner = np.empty(factors, np.int64), np.empty(len(variables), np.int64)
    head, degree = np.empty(count, np.int64), np.empty(count, np.int64)
    link = np.empty(len(variables), np.int64)  # from `head`, the slots that cliques have at one variable
    head[:], degree[:], nested[:] = -1, 0, -1
    twins, widest, left_out = _twins(count, starts, variables), 0, 0
    for factor in range(factors):
        widest = max(widest, starts[factor + 1] - starts[factor])
    for arity in range(widest, 1, -1):
        candidates = head if arity > 2 else head.copy()  # a search of all pairs for a twin would take cubic time
        for factor in range(factors):
            if starts[factor + 1] - starts[factor] != arity:
                continue
            rarest = variables[starts[factor]]
            for slot in range(starts[factor], starts[factor + 1]):
                rarest = variables[slot] if degree[variables[slot]] < degree[rarest] else rarest
            slot = candidates[rarest]
            while slot >= 0 and not _contains(starts, variables, owner[slot], factor):
                slot = link[slot]
            clique = owner[slot] if slot >= 0 else twins[factor]
            if clique >= 0:
                nested[factor], nested[clique] = nested[clique], factor
                continue
            left_out += 1
            for slot in range(starts[factor], starts[factor + 1]):
                owner[slot], link[slot], head[variables[slot]] = factor, head[variables[slot]], slot
                degree[variables[slot]] += 1

    steps, roots, queue = np.empty((factors, 2), np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    unreached = degree  # any number but -1, which marks a variable as reached
    taken = trees = front = back = 0
    for root in range(count):
        if unreached[root] >= 0:
            roots[trees], queue[back], unreached[root] = root, root, -1
            trees, back = trees + 1, back + 1
        while front < back:
            slot, front = head[queue[front]], front + 1
            while slot >= 0:
                clique, reached = owner[slot], 0
                for other in range(starts[clique], starts[clique + 1]):
                    reached += unreached[variables[other]] < 0
                if reached == 1:
                    steps[taken, 0], steps[taken, 1], taken = clique, slot - starts[clique], taken + 1
                    for other in range(starts[clique], starts[clique + 1]):
                        if other != slot:
                            queue[back], unreached[variables[other]], back = variables[other], -1, back + 1
                slot = link[slot]
    return steps[:taken], nested, roots[:trees], left_out - taken


@jit
def sends_down(steps: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each (clique, axis) that leads away from the roots, in the order of `steps`."""
    sends, count = np.empty((starts[-1], 2), np.int64), 0
    for step in range(len(steps)):
        clique = steps[step, 0]
        for axis in range(starts[clique + 1] - starts[clique]):
            if axis != steps[step, 1]:
                sends[count, 0], sends[count, 1] = clique, axis
                count += 1
    return sends[:count]
