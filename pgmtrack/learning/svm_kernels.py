"""Dual coordinate ascent for a linear SVM whose constraints share slacks in groups (Ramanan 2013)."""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import fast_jit


class Rows(NamedTuple):
    """Sparse rows. Row i has the runs from `firsts[i]` to `firsts[i + 1]`, and a run is a stretch of a dense vector."""

    firsts: np.ndarray  # (rows + 1,)
    places: np.ndarray  # (runs,): where each run begins in the dense vector
    offsets: np.ndarray  # (runs + 1,): and in `values`
    values: np.ndarray  # float32


@fast_jit
def dot(rows: Rows, row: int, dense: np.ndarray) -> float:
    total = 0.0
    for run in range(rows.firsts[row], rows.firsts[row + 1]):
        values, stretch = rows.values[rows.offsets[run] : rows.offsets[run + 1]], dense[rows.places[run] :]
        for index in range(len(values)):
            total += values[index] * stretch[index]
    return total


@fast_jit
def add(rows: Rows, row: int, factor: float, dense: np.ndarray) -> None:
    for run in range(rows.firsts[row], rows.firsts[row + 1]):
        values, stretch = rows.values[rows.offsets[run] : rows.offsets[run + 1]], dense[rows.places[run] :]
        for index in range(len(values)):
            stretch[index] += factor * values[index]


@fast_jit
def ascend(
    rows: Rows,
    members: np.ndarray,  # the rows to visit, group by group
    starts: np.ndarray,  # (groups + 1,), into `members`
    order: np.ndarray,  # of the groups
    margins: np.ndarray,  # this and the next four are per row
    costs: np.ndarray,
    norms: np.ndarray,
    duals: np.ndarray,
    violations: np.ndarray,
    weights: np.ndarray,
    bounded: np.ndarray,  # the weights that have bounds
    limits: np.ndarray,  # (3, bounded): lower bound, upper bound, and the value before clipping
) -> tuple[float, float]:
    """In each group, move dual mass to the most violated row. Returns the loss and the duality gap met on the way.

    Mass that no row of a group holds belongs to its slack, numbered -1: a row of zeros with no margin.
    """
    scratch = np.zeros(len(weights))
    loss = gap = 0.0
    for group in order:
        cost = spare = costs[members[starts[group]]]
        up, highest, down, lowest = -1, 0.0, -1, np.inf
        for row in members[starts[group] : starts[group + 1]]:
            violations[row] = violation = margins[row] - dot(rows, row, weights)
            spare -= duals[row]
            gap -= duals[row] * violation
            if violation > highest:
                up, highest = row, violation
            if duals[row] > 0 and violation < lowest:
                down, lowest = row, violation
        loss += cost * highest
        if spare > 1e-9 * cost and lowest > 0:
            down, lowest = -1, 0.0
        if highest <= lowest:
            continue

        curvature = (norms[up] if up >= 0 else 0.0) + (norms[down] if down >= 0 else 0.0)
        if up >= 0 and down >= 0:
            add(rows, up, 1.0, scratch)
            curvature -= 2 * dot(rows, down, scratch)
            add(rows, up, -1.0, scratch)
        step = min((highest - lowest) / max(curvature, 1e-300), duals[down] if down >= 0 else spare)
        for index in range(len(bounded)):
            weights[bounded[index]] = limits[2, index]
        for row, change in ((up, step), (down, -step)):
            if row >= 0:
                duals[row] += change
                add(rows, row, change, weights)
        for index in range(len(bounded)):
            limits[2, index] = weights[bounded[index]]
            weights[bounded[index]] = min(max(limits[2, index], limits[0, index]), limits[1, index])
    return loss, gap + loss


@fast_jit
def compact(rows: Rows, kept: np.ndarray) -> None:
    """Move the `kept` rows, in rising order, to the front."""
    runs = used = 0
    for new, row in enumerate(kept):
        for run in range(rows.firsts[row], rows.firsts[row + 1]):
            values, target = rows.values[rows.offsets[run] : rows.offsets[run + 1]], rows.values[used:]
            for index in range(len(values)):
                target[index] = values[index]
            used += len(values)
            rows.places[runs], rows.offsets[runs + 1] = rows.places[run], used
            runs += 1
        rows.firsts[new + 1] = runs


@fast_jit
def nonzero_runs(dense: np.ndarray, block: int) -> np.ndarray:
    """The start and end (runs, 2) of each stretch of blocks that hold something other than zero."""
    runs = np.empty((len(dense) // block + 1, 2), np.int64)
    count = 0
    for start in range(0, len(dense), block):
        values, filled = dense[start : start + block], False
        for index in range(len(values)):
            filled |= values[index] != 0
        if filled:
            if count == 0 or runs[count - 1, 1] < start:
                runs[count, 0] = start
                count += 1
            runs[count - 1, 1] = start + len(values)
    return runs[:count]


@fast_jit
def gather(rows: Rows, row: int, dense: np.ndarray) -> float:
    """Fill the runs of a row from a dense vector. Returns its squared length."""
    norm = 0.0
    for run in range(rows.firsts[row], rows.firsts[row + 1]):
        values, stretch = rows.values[rows.offsets[run] : rows.offsets[run + 1]], dense[rows.places[run] :]
        for index in range(len(values)):
            values[index] = stretch[index]
            norm += np.float64(values[index]) ** 2
    return norm
