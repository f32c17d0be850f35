"""Packed tables as kernels see them, and the loops that visit each table once."""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import fast_jit, jit

COUNTLESS = 2**48  # entries; a constraint on a hundred variables has more than an integer can hold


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
    scores, cells = np.empty(len(offsets)), np.empty(len(offsets), np.int64)
    for table in range(len(offsets)):
        cell = 0
        for slot in range(starts[table], starts[table + 1]):
            cell = cell * sizes[variables[slot]] + states[variables[slot]]
        cells[table] = offsets[table] + cell
    for table in range(len(offsets)):  # in a loop of their own, the reads from memory overlap
        scores[table] = values[cells[table]]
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
    """The number of entries of each table, or `COUNTLESS` if that is less."""
    cells = np.empty(len(starts) - 1, np.int64)
    for table in range(len(cells)):
        cells[table] = 1
        for slot in range(starts[table], starts[table + 1]):
            cells[table] = min(float(cells[table]) * sizes[variables[slot]], COUNTLESS)
    return cells


@fast_jit
def with_nested(packed: Packed, nested: np.ndarray, clique: int, merged: np.ndarray) -> np.ndarray:
    """The clique's flat table plus the tables nested in it. A sum goes in `merged`."""
    sizes, _, starts, variables, offsets, values = packed
    cells = 1
    for slot in range(starts[clique], starts[clique + 1]):
        cells *= sizes[variables[slot]]
    table, inner = values[offsets[clique] : offsets[clique] + cells], nested[clique]
    while inner >= 0:
        arity = starts[clique + 1] - starts[clique]
        strides, stride = np.empty(arity, np.int64), 1  # the inner table's, along the clique's axes
        strides[:] = 0
        for slot in range(starts[inner + 1] - 1, starts[inner] - 1, -1):
            for axis in range(arity):
                strides[axis] += stride * (variables[starts[clique] + axis] == variables[slot])
            stride *= sizes[variables[slot]]
        columns, step = sizes[variables[starts[clique + 1] - 1]], strides[arity - 1]
        for row in range(cells // columns):
            at, rest = offsets[inner], row
            for axis in range(arity - 2, -1, -1):
                rest, state = divmod(rest, sizes[variables[starts[clique] + axis]])
                at += state * strides[axis]
            source, added, target = table[row * columns :], values[at:], merged[row * columns :]
            for j in range(columns):
                target[j] = source[j] + (added[j] if step == 1 else added[j * step])
        table, inner = merged[:cells], nested[inner]
    return table
