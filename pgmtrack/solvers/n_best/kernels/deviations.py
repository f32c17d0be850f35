"""The distinct assignments of a forest in order, each as an earlier one with one deviation (Nilsson 1998).

A box holds the variables before some step fixed, that step's choice at some rank or worse, and the rest free. Its best
follows from the way up alone, so an assignment costs one heap entry per variable, and no messages.
"""

from heapq import heappop, heappush

import numpy as np

from pgmtrack.jit.compiling import jit


@jit
def in_order(
    steps: np.ndarray,  # (variables, 3): a variable's parent or -1, itself, and the parent's offset in `heads`
    heads: np.ndarray,  # for each step and state of the parent, its best choice. The others follow that one, in order.
    choices: np.ndarray,  # the state that each choice picks
    drops: np.ndarray,  # how much worse the next choice is; inf after the last
    best: float,
    floor: float,
    count: int,
    kept: np.ndarray,  # (states,): the index under which each is reported
) -> tuple[np.ndarray, np.ndarray]:
    """The scores and states of the `count` best assignments, or of all that reach `floor`."""
    scores, states = np.empty(count), np.empty((count, len(steps)), np.int64)
    heap = [(-best, 0, 0, heads[steps[0, 2]])]  # a negated score, and the assignment, step and choice of the deviation
    done = 0
    while heap and done < count:
        negated, origin, first, choice = heappop(heap)
        scores[done] = -negated
        for step in range(len(steps)):
            parent, variable = steps[step, 0], steps[step, 1]
            if step < first:
                states[done, variable] = states[origin, variable]
                continue
            if step > first:
                choice = heads[steps[step, 2] + (states[done, parent] if parent >= 0 else 0)]
            states[done, variable] = choices[choice]
            if scores[done] - drops[choice] >= floor:
                heappush(heap, (negated + drops[choice], done, step, choice + 1))
        done += 1
    for row in range(done):
        for variable in range(len(steps)):
            states[row, variable] = kept[states[row, variable]]
    return scores[:done], states[:done]
