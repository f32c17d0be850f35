"""Packed tables as kernels see them, and the loops that visit each table once."""

from typing import NamedTuple

import numpy as np

from pgmtrack.kernels.jit import jit


class Packed(NamedTuple):
    """Table f spans `variables[starts[f]:starts[f + 1]]`, and lies in C order from `values[offsets[f]]`.

    A position in `variables` is a slot: one variable of one table.
    """

    sizes: np.ndarray  # (variables,): numbers of states
    places: np.ndarray  # (variables + 1,): where each variable begins in an array of all states
    starts: np.ndarray  # (tables + 1,)
    variables: np.ndarray  # (slots,)
    offsets: np.ndarray  # (tables,)
    values: np.ndarray


@jit
def table_scores(packed: Packed, states: np.ndarray) -> np.ndarray:
    """Each table's entry under an assignment, in float64."""
    sizes, _, starts, variables, offsets, values = packed
    scores = np.empty(len(offsets))
    for table in range(len(offsets)):
        cell = 0
        for slot in range(starts[table], starts[table + 1]):
            cell = cell * sizes[variables[slot]] + states[variables[slot]]
        scores[table] = values[offsets[table] + cell]
    return scores


@jit
def add_unaries(packed: Packed, scores: np.ndarray) -> float:
    """Add the tables of one variable to `scores`, one per state, and return the sum of the tables of none."""
    sizes, places, starts, variables, offsets, values = packed
    constant = 0.0
    for table in range(len(offsets)):
        arity = starts[table + 1] - starts[table]
        if arity == 0:
            constant += values[offsets[table]]
        elif arity == 1:
            variable = variables[starts[table]]
            source, target = values[offsets[table] :], scores[places[variable] :]
            for state in range(sizes[variable]):
                target[state] += source[state]
    return constant


@jit
def count_cells(sizes: np.ndarray, starts: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """The number of entries of each table."""
    cells = np.empty(len(starts) - 1, np.int64)
    for table in range(len(cells)):
        cells[table] = 1
        for slot in range(starts[table], starts[table + 1]):
            cells[table] *= sizes[variables[slot]]
    return cells
