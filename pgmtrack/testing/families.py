"""Graphs that are large in one respect each, with a planted optimum.

A graph is a union of blocks that are small enough to enumerate. Each block's states are rotated until its own optimum
is the planted assignment, which is then optimal for their sum (Hen et al. 2015). Blocks with cycles are frustrated, so
relaxations are not tight. Scores are then moved between factors, so that none gives the answer away or can be ignored.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.dsl import Field, Model, all_different, constant, count, minimum, require
from pgmtrack.errors import InputError, unknown
from pgmtrack.testing.cases import Case

Block = list[tuple[int, ...]]
Structure = tuple[list[int], list[Block]]  # the numbers of states; and scopes that are narrow from the last variable on

_MOST_BINARY = 28  # up to so many variables have two states, so that a solver that enumerates slows down by small steps
_MANY_STATES = 5


class Abilities(NamedTuple):
    """Which graphs a method takes, as in `Solver`."""

    loops: bool = True
    max_arity: int | None = None
    forbidden: bool = True
    constraints: bool = False


def _few_states(variables: int) -> list[int]:
    return [2 + (variables > _MOST_BINARY and variable % 3 == 0) for variable in range(variables)]


def _chain(variables: int, rng: np.random.Generator) -> Structure:
    return _few_states(variables), [[pair] for pair in pairwise(range(variables))]


def _star(variables: int, rng: np.random.Generator) -> Structure:
    return _few_states(variables), [[(0, leaf)] for leaf in range(1, variables)]


def _forest(variables: int, rng: np.random.Generator) -> Structure:
    triples = [(int(rng.integers(first)), first, first + 1) for first in range(1, variables - 1, 2)]
    return _few_states(variables), [[scope[rng.integers(2) :]] for scope in triples]


def _cycles(variables: int, rng: np.random.Generator) -> Structure:
    groups = [(int(rng.integers(first)), *range(first, min(first + 3, variables))) for first in range(1, variables, 3)]
    return _few_states(variables), [list(combinations(group, 2)) for group in groups]


def _lattice(side: int, rng: np.random.Generator) -> Structure:
    across: Block = [(cell, cell + 1) for cell in range(side**2) if (cell + 1) % side]
    return [2] * side**2, [[pair] for pair in across + [(cell - side, cell) for cell in range(side, side**2)]]


def _clique(variables: int, rng: np.random.Generator) -> Structure:
    return [2] * variables, [list(combinations(range(variables), 2))]


def _arity(arity: int, rng: np.random.Generator) -> Structure:
    return [2] * (arity + 1), [[tuple(range(arity))], [(arity - 1, arity)]]


def _repeats(factors: int, rng: np.random.Generator) -> Structure:
    return [4, 4, 4], [[*[(0, 1)] * factors, (1, 2), (1, 2)]]


def _states_at(position: int) -> Callable[[int, np.random.Generator], Structure]:
    return lambda states, rng: ([states if at == position else 2 for at in range(3)], [[(0, 1)], [(1, 2)]])


def _tables(states: int, rng: np.random.Generator) -> Structure:
    return [states, states, 2], [[(0, 1)], [(0, 2), (1, 2)]]


_STRUCTURES = {
    "chain": _chain,
    "star": _star,
    "forest": _forest,
    "cycles": _cycles,
    "lattice": _lattice,
    "clique": _clique,
    "arity": _arity,
    "repeats": _repeats,
    "states first": _states_at(0),
    "states between": _states_at(1),
    "states last": _states_at(2),
    "tables": _tables,
}
SIZES = {
    "chain": (13, 16, 19, 22, 25, 28, 36, 48, 70, 100, 160, 300, 1100),
    **dict.fromkeys(["star", "forest"], (13, 16, 22, 36, 70, 140, 300)),
    "cycles": (13, 16, 19, 22, 28, 36, 48, 70, 140, 300),
    "lattice": (4, 5, 6, 7, 8, 10),
    "clique": (8, 11, 14),
    "arity": (5, 6, 7, 9, 12, 17),
    "repeats": (20, 300),
    **dict.fromkeys(["states first", "states between", "states last"], (20, 300, 1200, 4500, 17_000, 70_000)),
    "tables": (20, 70, 300),
    **dict.fromkeys(["field", "all different", "count"], (3, 4, 5, 6)),
}


def sizes_for(family: str, takes: Abilities) -> list[int]:
    """The sizes of a family at which a method with these abilities is tried."""
    if family in ("all different", "count"):
        return list(SIZES[family]) if takes.forbidden and (takes.constraints or not takes.max_arity) else []
    if family in ("cycles", "lattice", "clique") and not takes.loops:
        return []
    return [size for size in SIZES[family] if family != "arity" or size <= (takes.max_arity or size)]


def large_case(
    family: str, size: int, seed: int = 0, loops: bool = True, max_arity: int | None = None, forbidden: bool = True
) -> Case:
    """A graph that is large in one respect, and whose optimum is known.

    Parameters
    ----------
    family, size
        What is large, and how large. "chain", "star", "forest", "cycles" and "clique" count variables, "lattice" its
        side, "arity" the variables of one factor, and "repeats" the factors on one scope. "states first", "states
        between" and "states last" count the states of one variable, and "tables" those of two. "field", "all
        different" and "count" are declared in the DSL and enumerated, with `size` variables of `size` states.
    seed
        Chooses the scores, their style and the order of the variables.
    loops, max_arity, forbidden
        What the graph may have, as for a `Solver`. Families that are nothing without them keep their cycles and
        constraints.
    """
    if family not in SIZES:
        raise InputError(unknown("family", family, SIZES))
    rng = np.random.default_rng([seed, size, list(SIZES).index(family)])
    code = f"large_case({family!r}, {size}, {seed}, {loops=}, {max_arity=}, {forbidden=})"
    if family not in _STRUCTURES:
        return replace(_declared(family, size, rng, max_arity != 1), code=code)
    sizes, blocks = _STRUCTURES[family](size, rng)
    if family == "tables" and not loops:
        blocks[1].pop()
    blocks = [[tuple(rng.permutation(scope[:max_arity]).tolist()) for scope in block] for block in blocks]
    return replace(_planted(sizes, blocks, rng, rng.choice([0, 0.1]) * forbidden), code=code)


def _planted(sizes: list[int], blocks: list[Block], rng: np.random.Generator, banned: float) -> Case:
    # Among many states the planted one is one of the last, which a narrow integer can't hold, and it has no ties.
    planted = [size - 1 - int(rng.integers(min(size, 3))) for size in sizes]
    unaries = [
        (np.arange(size) == state) * (size >= _MANY_STATES) * 0.5 for size, state in zip(sizes, planted, strict=True)
    ]
    decimals, scale, offset, dtype = _STYLES[rng.integers(len(_STYLES))]
    factors: list[tuple[tuple[Hashable, ...], np.ndarray]] = []
    for block in blocks:
        own = {variable: sizes[variable] for scope in block for variable in scope}
        tables = [rng.normal(size=[sizes[variable] for variable in scope]).round(decimals) for scope in block]
        for table in tables:
            table.ravel()[1:][rng.random(table.size - 1) < banned / len(block)] = -np.inf
        best = dict(zip(own, Case(dict(own.items()), tuple(zip(block, tables, strict=True))).best, strict=True))
        for scope, table in zip(block, tables, strict=True):
            table = table[np.ix_(*((np.arange(sizes[v]) + best[v] - planted[v]) % sizes[v] for v in scope))]
            for variable, states in zip(scope, np.ix_(*map(np.arange, table.shape)), strict=True):
                moved = (3 * rng.normal(size=states.shape)).round(decimals)
                table += moved
                unaries[variable] -= moved.ravel()
            factors.append((scope, table))
    factors += [((variable,), scores) for variable, scores in enumerate(unaries)]
    order = list(range(len(sizes)))
    if rng.random() < 0.5 and len(sizes) > 3:
        order, factors = rng.permutation(order).tolist(), [factors[at] for at in rng.permutation(len(factors))]
    styled = tuple((scope, (scale * table + offset).astype(dtype)) for scope, table in factors)
    return Case({variable: sizes[variable] for variable in order}, styled, tuple(planted[v] for v in order))


_STYLES = (  # decimals, scale, offset, precision
    (3, 1.0, 0.0, np.float64),
    (0, 1.0, 0.0, np.float64),
    (2, 1.0, 0.0, np.float32),
    (3, 1e-3, -1e4, np.float64),  # float32 would lose these differences
)


def _declared(family: str, size: int, rng: np.random.Generator, has_pairs: bool) -> Case:
    """A field under a group of factors or a constraint, beside the same scores as plain tables."""
    x, names, states = Field("x", size, size), tuple(("x", at) for at in range(size)), np.indices((size,) * size)
    unaries = rng.normal(size=(size, size)).round(2) + np.arange(size)  # all want the last states
    terms = [constant(unaries)[..., x]]
    factors: list[tuple[tuple[Hashable, ...], np.ndarray]] = [
        ((name,), row) for name, row in zip(names, unaries, strict=True)
    ]
    if family == "all different":
        terms.append(all_different(x))
        factors.append((names, np.where(np.diff(np.sort(states, axis=0), axis=0).all(axis=0), 0, -np.inf)))
    elif family == "count":
        terms.append(require(count(x >= 2) <= size // 2))
        factors.append((names, np.where((states >= 2).sum(axis=0) <= size // 2, 0, -np.inf)))
    elif has_pairs:
        weights, distances = rng.random(size - 1).round(2), np.minimum(np.ptp(np.indices((size, size)), axis=0), 2)
        terms.append(-minimum(abs(x[1:] - x[:-1]), 2) * weights)
        factors += [(pair, -weight * distances) for pair, weight in zip(pairwise(names), weights, strict=True)]
    return Case(dict.fromkeys(names, size), tuple(factors), declared=bind(Model(*terms)))
