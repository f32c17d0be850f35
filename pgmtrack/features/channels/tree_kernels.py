"""Sums of decision trees over windows of a flat array, with early rejection (Bourdev and Brandt 2005).

Each tree is applied to all the windows that are left before the next one is, so that their loads overlap and nothing
branches. The cost is the depth times the number of trees that each window survives.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit

BLOCK = 512  # windows that go through the trees together; neighbours share their cells in the cache


@fast_jit
def sum_trees(
    values: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    tests: np.ndarray,
    leaves: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    """The score of the window at each of `starts` in `values`, or -inf if it falls under a tree's floor on the way.

    Node n of tree t has children 2n + 1 and 2n + 2. With (a, b) = `offsets[t, n]` and (factor, threshold) =
    `tests[t, n]`, a window goes to the second child if `window[a] - factor * window[b] > threshold`.
    """
    scores = np.full(len(starts), -np.inf, np.float32)
    inner, one = np.uint32(offsets.shape[1]), np.uint32(1)
    depth = int(np.log2(leaves.shape[1]))
    which, at = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.uint64)
    node, total = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.float32)
    for first in range(0, len(starts), BLOCK):
        alive = min(BLOCK, len(starts) - first)
        for i in range(alive):
            which[i], at[i], node[i], total[i] = first + i, starts[first + i], 0, 0
        for tree in range(len(leaves)):
            for _ in range(depth):
                for i in range(alive):
                    n = node[i]
                    a, b = values[at[i] + offsets[tree, n, 0]], values[at[i] + offsets[tree, n, 1]]
                    node[i] = n + n + one + np.uint32(a - tests[tree, n, 0] * b > tests[tree, n, 1])
            kept = np.uint64(0)
            for i in range(alive):
                score = total[i] + leaves[tree, np.uint32(node[i] - inner)]
                which[kept], at[kept], total[kept], node[i] = which[i], at[i], score, 0
                kept += np.uint64(score >= floors[tree])
            alive = int(np.int64(kept))
            if not alive:
                break
        for i in range(alive):
            scores[which[i]] = total[i]
    return scores
