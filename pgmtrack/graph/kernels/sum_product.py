"""Dense sum-product messages: a product of scaled exponentials, redone in logs wherever that would underflow."""

import numpy as np

from pgmtrack.graph.kernels.max_plus import largest
from pgmtrack.jit.compiling import fast_jit

_UNDERFLOW = 1e-280  # above this, the terms that underflowed to zero are too small to show in float64


@fast_jit
def exponentiate(scores: np.ndarray, out: np.ndarray) -> float:
    """Write `exp(scores - shift)`, which is at most 1, and return the shift."""
    top = largest(scores)
    shift = top if top > -np.inf else 0.0
    for i in range(len(scores)):
        out[i] = np.exp(scores[i] - shift)
    return shift


@fast_jit
def _log_sum(table: np.ndarray, before: np.ndarray, after: np.ndarray, states: int, state: int) -> float:
    top, total = -np.inf, 0.0
    for a in range(len(before)):
        for b in range(len(after)):
            score = before[a] + table[(a * states + state) * len(after) + b] + after[b]
            if score > top:
                top, total = score, total * np.exp(top - score) + 1
            elif score > -np.inf:
                total += np.exp(score - top)
    return top + np.log(total)


@fast_jit
def sum_message(
    table: np.ndarray, exps: np.ndarray, shift: float, before: np.ndarray, after: np.ndarray, out: np.ndarray
) -> None:
    """`out[k] = logsumexp(before[a] + table[a, k, b] + after[b] for a, b)`, given `exps = exp(table - shift)`."""
    states, columns = len(out), len(after)
    left, right = np.empty(len(before)), np.empty(columns)
    shift += exponentiate(before, left) + exponentiate(after, right)
    out[:] = 0
    for a in range(len(before)):
        block, weight = exps[a * states * columns :], left[a]
        if columns == 1:
            weight *= right[0]
            for k in range(states):
                out[k] += weight * block[k]
        else:
            for k in range(states):
                row, total = block[k * columns :], 0.0
                for b in range(columns):
                    total += row[b] * right[b]
                out[k] += weight * total
    for k in range(states):
        out[k] = np.log(out[k]) + shift if out[k] > _UNDERFLOW else _log_sum(table, before, after, states, k)
