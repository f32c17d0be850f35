"""The plan of a bucket elimination (Dechter 1999): which tables meet in which step, before any of them is computed.

Under a limit on cells a bucket splits into mini-buckets (Dechter and Rish 2003), whose messages are upper bounds.
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import jit


class Buckets(NamedTuple):
    """Step s adds the tables `inputs[firsts[s]:firsts[s + 1]]` and eliminates the variable `eliminated[s]`.

    Its message is table `tables + s`, where `tables` is the number that the graph has.
    """

    eliminated: np.ndarray  # (steps,)
    firsts: np.ndarray  # (steps + 1,)
    inputs: np.ndarray
    stages: np.ndarray  # (variables + 1,): the first step of each variable, in order of elimination


@jit
def _file(table: int, bucket: int, heads: np.ndarray, links: list[int], cells: list[int]) -> None:
    """Put a table in a bucket's list, which has the largest first."""
    previous, following = -1, heads[bucket]
    while following >= 0 and cells[following] > cells[table]:
        previous, following = following, links[following]
    links[table] = following
    if previous < 0:
        heads[bucket] = table
    else:
        links[previous] = table


@jit
def plan_buckets(
    packed: Packed, table_cells: np.ndarray, order: np.ndarray, limit: float
) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Buckets`; then `starts`, `variables` and the cells of the tables followed by the messages.

    A step spans at most `limit` cells, or as many as its largest input. A message's axes are in order of elimination.
    """
    count, sizes = len(order), packed.sizes
    starts, variables, cells = list(packed.starts), list(packed.variables), list(table_cells)
    position, heads, seen = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        position[order[index]], heads[index], seen[index] = index, -1, -1
    links = list(table_cells)
    for table in range(len(table_cells)):
        bucket = count
        for slot in range(starts[table], starts[table + 1]):
            bucket = min(bucket, position[variables[slot]])
        if bucket < count:
            _file(table, bucket, heads, links, cells)

    eliminated, firsts, inputs, stages = cells[:0], [0], cells[:0], np.empty(count + 1, np.int64)
    for bucket in range(count):
        variable, stages[bucket] = order[bucket], len(eliminated)
        while heads[bucket] >= 0 or len(eliminated) == stages[bucket]:
            step, spanned = len(eliminated), float(sizes[variable])
            table, heads[bucket], seen[variable], last = heads[bucket], -1, step, -1
            while table >= 0:
                following, growth = links[table], 1.0
                for slot in range(starts[table], starts[table + 1]):
                    growth *= sizes[variables[slot]] if seen[variables[slot]] != step else 1
                if len(inputs) > firsts[step] and growth > 1 and spanned * growth > limit:  # left for the next step
                    if last < 0:
                        heads[bucket] = table
                    else:
                        links[last] = table
                    links[table], last = -1, table
                else:
                    inputs.append(table)
                    spanned *= growth
                    for slot in range(starts[table], starts[table + 1]):
                        new, at = variables[slot], len(variables)
                        if seen[new] != step:
                            seen[new] = step
                            variables.append(new)
                            while at > starts[-1] and position[variables[at - 1]] > position[new]:
                                variables[at], variables[at - 1], at = variables[at - 1], new, at - 1
                table = following
            eliminated.append(variable)
            firsts.append(len(inputs))
            cells.append(int(spanned / sizes[variable]))
            links.append(-1)
            if len(variables) > starts[-1]:
                _file(len(cells) - 1, position[variables[starts[-1]]], heads, links, cells)
            starts.append(len(variables))
    stages[count] = len(eliminated)
    # A plain tuple: to return a named one, numba calls Python, and crashes if Ctrl-C was pressed meanwhile.
    buckets = np.array(eliminated), np.array(firsts), np.array(inputs), stages
    return buckets, np.array(starts), np.array(variables), np.array(cells)
