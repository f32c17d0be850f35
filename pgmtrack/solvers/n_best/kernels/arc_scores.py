"""Filling a trellis (see `arcs`): its lists of pairs, and their scores from packed tables."""

import numpy as np

from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import jit


@jit
def list_all_pairs(edges: np.ndarray, starts: np.ndarray, firsts: np.ndarray, arcs: np.ndarray) -> None:
    """Write every pair of states of each edge that has room for them all."""
    for edge in range(len(edges)):
        parent, child, at = edges[edge, 0], edges[edge, 1], firsts[edge]
        if firsts[edge + 1] - at == (starts[parent + 1] - starts[parent]) * (starts[child + 1] - starts[child]):
            for above in range(starts[parent], starts[parent + 1]):
                for below in range(starts[child], starts[child + 1]):
                    arcs[at].parent, arcs[at].child = above, below
                    at += 1


@jit
def add_tables(
    packed: Packed,
    kept: np.ndarray,  # (states,): each one's index among its variable's states
    starts: np.ndarray,
    edge_of: np.ndarray,  # (variables,): the edge to a variable's parent, or -1. It comes after the parent's own.
    firsts: np.ndarray,
    arcs: np.ndarray,
    unary: np.ndarray,
) -> float:
    """Add the tables of two variables to `arcs` and those of one to `unary`. Returns the sum of the others."""
    sizes, _, slots, variables, offsets, values = packed
    constant = 0.0
    for table in range(len(offsets)):
        scope, cells = variables[slots[table] : slots[table + 1]], values[offsets[table] :]
        if len(scope) == 0:
            constant += cells[0]
        elif len(scope) == 1:
            for state in range(starts[scope[0]], starts[scope[0] + 1]):
                unary[state] += cells[kept[state]]
        else:
            edge = max(edge_of[scope[0]], edge_of[scope[1]])
            by_parent, by_child = (sizes[scope[1]], 1) if edge == edge_of[scope[1]] else (1, sizes[scope[1]])
            for at in range(firsts[edge], firsts[edge + 1]):
                arcs[at].score += cells[kept[arcs[at].parent] * by_parent + kept[arcs[at].child] * by_child]
    return constant
