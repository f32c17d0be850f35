"""Messages and samples from any factor: in its own way if it offers one, and otherwise from blocks of its entries."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any, cast

import numpy as np

from pgmtrack.errors import SolverError
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.semiring import MAX, SUM, Semiring, pick

_BLOCK_CELLS = 2**18  # entries that are computed at a time
_MOST_CELLS = 2**40  # going through more would take hours


def send(factor: Factor, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring) -> np.ndarray:
    """For each state at `axis`, the factor plus the other variables' incoming scores, combined in the semiring."""
    if semiring is MAX:
        return factor.message(axis, incoming)
    if semiring in getattr(factor, "semirings", ()):
        return cast(Any, factor).message(axis, incoming, semiring)
    return message_from_entries(factor, axis, incoming, semiring)


def message_from_entries(factor: Factor, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring) -> np.ndarray:
    """The message of a factor without any structure, in the memory of one block."""
    if prod(factor.shape) > _MOST_CELLS:
        raise SolverError(
            f'A factor of the kind "{factor.kind}" on {len(factor.scope)} variables has too many entries to go '
            f'through, and offers no {semiring.value} message of its own. Give the kind one: see "semirings" in Factor.'
        )
    out = np.full(factor.shape[axis], -np.inf, semiring.precision(factor.dtype))
    # A state that is forbidden already adds nothing, so evidence saves its share of the work.
    states = [np.arange(len(out)) if i == axis else np.flatnonzero(s > -np.inf) for i, s in enumerate(incoming)]
    pending = [states] if all(map(len, states)) else []
    while pending:
        states = pending.pop()
        if prod(map(len, states)) > _BLOCK_CELLS:
            cut = int(np.argmax([len(own) for own in states]))
            pending += [[*states[:cut], half, *states[cut + 1 :]] for half in np.array_split(states[cut], 2)]
            continue
        scores = [out[:0] if i == axis else incoming[i][own] for i, own in enumerate(states)]
        block = Dense(factor.scope, np.asarray(factor.entries(np.ix_(*states))))
        out[states[axis]] = semiring.add(out[states[axis]], block.message(axis, scores, semiring))
    return out


def draw(
    factor: Factor, axis: int, given: np.ndarray, incoming: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """For each of the states `given` at `axis`, a sample of the whole scope, shaped (variables, samples)."""
    if hasattr(factor, "draw"):
        return factor.draw(axis, given, incoming, rng)
    states = np.empty((len(factor.scope), len(given)), np.int64)
    for state in np.unique(given).tolist():
        chosen = given == state
        states[:, chosen] = _completions(factor, {axis: state}, int(chosen.sum()), incoming, rng)
    return states


def _completions(
    factor: Factor, fixed: dict[int, int], count: int, incoming: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Samples that agree with the fixed axes: from one block of entries if that is small, else one axis at a time."""
    states = [np.array([fixed[i]]) if i in fixed else np.arange(size) for i, size in enumerate(factor.shape)]
    free = [i for i in range(len(states)) if i not in fixed]
    if len(free) <= 1 or prod(map(len, states)) <= _BLOCK_CELLS:
        return _from_block(factor, states, free, count, incoming, rng)
    held = [
        np.where(np.arange(n) == fixed[i], 0, -np.inf) if i in fixed else incoming[i]
        for i, n in enumerate(factor.shape)
    ]
    drawn = pick(send(factor, free[0], held, SUM) + held[free[0]], rng, count)
    found = np.empty((len(states), count), np.int64)
    for state in np.unique(drawn).tolist():
        chosen = drawn == state
        found[:, chosen] = _completions(factor, fixed | {free[0]: state}, int(chosen.sum()), incoming, rng)
    return found


def _from_block(
    factor: Factor,
    states: list[np.ndarray],
    free: list[int],
    count: int,
    incoming: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    joint = reduce(np.add.outer, [incoming[i] for i in free], np.zeros(()))
    cells = pick(np.ravel(factor.entries(np.ix_(*states))) + joint.ravel(), rng, count)
    return np.array([own[at] for own, at in zip(states, np.unravel_index(cells, [*map(len, states)]), strict=True)])
