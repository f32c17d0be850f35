"""Dense max-plus messages.

Seen from one axis, any table is a block (before, states, after), so two matrix-vector products serve every order.
Both take four rows at a time, which lets LLVM vectorise them. No argmax table is kept: `choose` finds the one
argmax that the way back needs.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from pgmtrack.jit.compiling import fast_jit


def _maxnum(typing: Any, a: Any, b: Any) -> Any:
    """`max` as LLVM's own operation. Written as a comparison, a running maximum is not vectorised."""
    kind = typing.unify_pairs(a, b)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm = arguments[0].type
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [llvm], ir.FunctionType(llvm, [llvm, llvm]))
        return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))

    return kind(kind, kind), generate


larger: Any = intrinsic(_maxnum)


@fast_jit
def push(table: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """`out[j] = max(scores[i] + table[i, j] for i)`, with the table flat."""
    last, columns = len(scores) - 1, len(out)
    for j in range(columns):
        out[j] = -np.inf
    for a in range(0, last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)  # a row taken twice changes no maximum
        sa, sb, sc, sd = scores[a], scores[b], scores[c], scores[d]
        if larger(larger(sa, sb), larger(sc, sd)) == -np.inf:
            continue
        ra, rb, rc, rd = table[a * columns :], table[b * columns :], table[c * columns :], table[d * columns :]
        for j in range(columns):
            out[j] = larger(out[j], larger(larger(sa + ra[j], sb + rb[j]), larger(sc + rc[j], sd + rd[j])))


@fast_jit
def pull(table: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """`out[i] = max(table[i, j] + scores[j] for j)`, with the table flat."""
    last, columns = len(out) - 1, len(scores)
    for a in range(0, last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        ra, rb, rc, rd = table[a * columns :], table[b * columns :], table[c * columns :], table[d * columns :]
        ma = mb = mc = md = out.dtype.type(-np.inf)
        for j in range(columns):
            ma, mb = larger(ma, ra[j] + scores[j]), larger(mb, rb[j] + scores[j])
            mc, md = larger(mc, rc[j] + scores[j]), larger(md, rd[j] + scores[j])
        out[a], out[b], out[c], out[d] = ma, mb, mc, md


@fast_jit
def largest(scores: np.ndarray) -> float:
    top = scores.dtype.type(-np.inf)
    for i in range(len(scores)):
        top = larger(top, scores[i])
    return top


@fast_jit
def outer_sum(vectors: np.ndarray, places: np.ndarray, shape: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The flat outer sum of `vectors[places[i]:][:shape[i]]` over i, written to the front of `out`."""
    out[0], size = 0, 1
    for axis in range(len(shape)):
        vector = vectors[places[axis] :]
        for cell in range(size - 1, -1, -1):  # backwards, so that no cell is overwritten before it is read
            base, row = out[cell], out[cell * shape[axis] :]
            for state in range(shape[axis]):
                row[state] = base + vector[state]
        size *= shape[axis]
    return out[:size]


@fast_jit
def max_message(table: np.ndarray, before: np.ndarray, after: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """`out[k] = max(before[a] + table[a, k, b] + after[b] for a, b)`, with the table flat."""
    if len(after) == 1:
        push(table, before, out)
        for k in range(len(out)):
            out[k] += after[0]
    else:
        partial = work[: len(before) * len(out)]
        pull(table, after, partial)
        push(partial, before, out)


@fast_jit
def choose(
    table: np.ndarray, before: np.ndarray, after: np.ndarray, states: int, state: int, rng: np.random.Generator | None
) -> int:
    """The flat (a, b) that maximises `before[a] + table[a, state, b] + after[b]`; the first, among equals.

    With a generator, Gumbel noise turns the argmax into a draw in proportion to the exponentials.
    """
    best, choice = -np.inf, 0
    for a in range(len(before)):
        row = table[(a * states + state) * len(after) :]
        for b in range(len(after)):
            score = np.float64(before[a] + (row[b] + after[b]))
            if rng is not None:
                score -= np.log(rng.standard_exponential())
            if score > best:
                best, choice = score, a * len(after) + b
    return choice
