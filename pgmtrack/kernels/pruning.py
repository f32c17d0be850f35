"""The steps of a max-plus product that leaves out entries which can't win. Tables are (targets, sources)."""

import numpy as np

from pgmtrack.kernels.jit import jit


@jit
def favourites(table: np.ndarray, incoming: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's best source, and its score."""
    sources, scores = np.empty(len(targets), np.int64), np.empty(len(targets), table.dtype)
    for row in range(len(targets)):
        line = table[targets[row]]
        best, top = 0, line[0] + incoming[0]
        for source in range(len(line)):
            if line[source] + incoming[source] > top:
                best, top = source, line[source] + incoming[source]
        sources[row], scores[row] = best, top
    return sources, scores


@jit
def survivors(
    table: np.ndarray, incoming: np.ndarray, targets: np.ndarray, tried: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The untried entries that score above their target's floor: positions in `targets`, sources and scores."""
    most = len(targets) * len(incoming)
    rows, sources, scores = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, table.dtype)
    count = 0
    for row in range(len(targets)):
        line, floor = table[targets[row]], floors[row]
        for source in range(len(line)):
            score = line[source] + incoming[source]
            if score > floor and source != tried[row]:
                rows[count], sources[count], scores[count] = row, source, score
                count += 1
    return rows[:count], sources[:count], scores[:count]


@jit
def raise_to(best: np.ndarray, chosen: np.ndarray, rows: np.ndarray, sources: np.ndarray, scores: np.ndarray) -> None:
    """Let each entry replace its row's `best` score and `chosen` source if it is better."""
    for at in range(len(rows)):
        if scores[at] > best[rows[at]]:
            best[rows[at]], chosen[rows[at]] = scores[at], sources[at]
