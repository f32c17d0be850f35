"""Assignments from eliminated buckets, last variable first.

A bucket's inputs less its messages say how far each state of its variable falls short of what the messages promised.
After an exact elimination some state falls short by nothing. After mini-buckets the sum along a path is a bound
(Kask and Dechter 2001).
"""

import numpy as np

from pgmtrack.graph.kernels.max_plus import choose
from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import fast_jit
from pgmtrack.solvers.elimination.kernels.buckets import Buckets


@fast_jit
def expand(pool: Packed, buckets: Buckets, stage: int, states: np.ndarray, promised: float, out: np.ndarray) -> int:
    """Score each state of one stage's variable, in `out`, an array of all states. Returns the steps that it took."""
    sizes, places, starts, variables, offsets, values = pool
    eliminated, firsts, inputs, stages = buckets
    variable, tables = eliminated[stages[stage]], len(offsets) - len(eliminated)
    place, size, work = np.uint64(places[variable]), np.uint64(sizes[variable]), 0
    for table in range(tables + stages[stage], tables + stages[stage + 1]):
        cell = 0
        for slot in range(starts[table], starts[table + 1]):
            cell = cell * sizes[variables[slot]] + states[variables[slot]]
        promised -= values[offsets[table] + cell]
    for state in range(size):
        out[place + state] = promised
    for index in range(firsts[stages[stage]], firsts[stages[stage + 1]]):
        table, cell, stride = inputs[index], 0, 0
        for slot in range(starts[table], starts[table + 1]):
            other = variables[slot]
            cell = cell * sizes[other] + (states[other] if other != variable else 0)
            stride = stride * sizes[other] + (other == variable)
        for state in range(size):
            out[place + state] += values[np.uint64(offsets[table] + cell) + state * np.uint64(stride)]
        work += sizes[variable] + 2 * (starts[table + 1] - starts[table])
    return work


@fast_jit
def descend(pool: Packed, buckets: Buckets, states: np.ndarray, rng: np.random.Generator | None) -> None:
    """Fill each row of `states` after an exact elimination: with the best assignment, or with `rng` a draw."""
    scores, zeros = np.empty(pool.places[-1]), np.zeros(pool.places[-1])
    for row in range(len(states)):
        for stage in range(len(buckets.stages) - 2, -1, -1):
            variable = buckets.eliminated[buckets.stages[stage]]
            expand(pool, buckets, stage, states[row], 0.0, scores)
            own = scores[pool.places[variable] : pool.places[variable + 1]]
            states[row, variable] = choose(own, zeros[:1], zeros[: len(own)], 1, 0, rng)
