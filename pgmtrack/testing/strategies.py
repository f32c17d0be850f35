"""Hypothesis strategies for small graphs.

A table is drawn as a style and a seed, not entry by entry: that is quick, its scores are as frustrated as random
numbers are, and it still shrinks, towards small whole numbers and then zeros. Ties are never broken by noise.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np
from hypothesis import strategies as st

from pgmtrack.testing.cases import Case

Scopes = list[tuple[int, ...]]

_MOST_VARIABLES = 9
_MOST_ASSIGNMENTS = 20_000
_MOST_ARITY = 4
_STYLES = ("ties", "random", "random", "random", "far from zero", "near ties", "penalties")
_SINGLE_STYLES = _STYLES[:4]  # those that float32 can tell apart


def trees(max_arity: int | None = None, forbidden: bool = True) -> st.SearchStrategy[Case]:
    """Graphs without cycles: forests too, with lone variables, constants, and repeated or nested scopes."""
    return _cases(_forests(max_arity or _MOST_ARITY), forbidden)


def loops(max_arity: int | None = None, forbidden: bool = True) -> st.SearchStrategy[Case]:
    """A ring with any further factors, up to a complete graph."""
    return _cases(_rings(max_arity or _MOST_ARITY), forbidden)


def grids(forbidden: bool = True) -> st.SearchStrategy[Case]:
    """Pairwise lattices of up to 3 x 3."""
    return _cases(st.builds(_lattice, st.integers(2, 3), st.integers(2, 3)), forbidden)


def graphs(loops: bool = True, max_arity: int | None = None, forbidden: bool = True) -> st.SearchStrategy[Case]:
    """Trees, loops and grids, in float64 and float32, with ties and, if `forbidden`, scores of -inf."""
    arity = max_arity or _MOST_ARITY
    shapes = [_forests(arity)]
    if loops and arity > 1:
        shapes += [_rings(arity), st.builds(_lattice, st.integers(2, 3), st.integers(2, 3))]
    return _cases(st.one_of(shapes), forbidden)


@st.composite
def _forests(draw: st.DrawFn, max_arity: int) -> tuple[int, Scopes]:
    count, scopes = 1, Scopes()
    for children in draw(st.lists(st.integers(0, max_arity - 1), max_size=_MOST_VARIABLES - 1)):
        new = range(count, min(count + max(children, 1), _MOST_VARIABLES))
        if children and new:  # with none, the new variable starts a tree of its own
            scopes.append((draw(st.integers(0, count - 1)), *new))
        count += len(new)
    return count, scopes


@st.composite
def _rings(draw: st.DrawFn, max_arity: int) -> tuple[int, Scopes]:
    count = draw(st.integers(3, _MOST_VARIABLES))
    ring: Scopes = list(pairwise([*range(draw(st.integers(3, count))), 0]))
    scope = st.lists(st.integers(0, count - 1), min_size=2, max_size=max_arity, unique=True).map(tuple)
    complete = [(a, b) for a in range(count) for b in range(a)]
    return count, ring + draw(st.lists(scope, max_size=count) | st.just(complete))


def _lattice(rows: int, columns: int) -> tuple[int, Scopes]:
    count = rows * columns
    across: Scopes = [(cell, cell + 1) for cell in range(count) if (cell + 1) % columns]
    return count, across + [(cell, cell + columns) for cell in range(count - columns)]


@st.composite
def _cases(draw: st.DrawFn, shapes: st.SearchStrategy[tuple[int, Scopes]], forbidden: bool) -> Case:
    count, scopes = draw(shapes)
    sizes: list[int] = []
    for _ in range(count):
        size = draw(st.sampled_from([2, 3, 2, 3, 4, 1, 9]))
        sizes.append(size if prod(sizes) * size * 2 ** (count - len(sizes) - 1) <= _MOST_ASSIGNMENTS else 2)
    scopes = [tuple(draw(st.permutations(scope))) for scope in scopes]
    scopes += [(variable,) for variable in range(count) if draw(st.booleans())]
    if scopes:
        scopes += [
            scope[start:]
            for scope, start in draw(st.lists(st.tuples(st.sampled_from(scopes), st.integers(0, 2)), max_size=3))
        ]
    single = draw(st.sampled_from([False, False, False, True]))
    style = draw(st.sampled_from(_SINGLE_STYLES if single else _STYLES))
    banned = draw(st.sampled_from([0.0, 0.1, 0.0, 0.4])) if forbidden else 0.0
    seeds = [draw(st.integers(0, 2**16)) for _ in scopes]
    tables = [_table([sizes[v] for v in scope], style, banned, seed) for scope, seed in zip(scopes, seeds, strict=True)]
    factors = zip(scopes, (table.astype(np.float32 if single else np.float64) for table in tables), strict=True)
    return Case(dict(enumerate(sizes)), tuple(factors))


def _table(shape: Sequence[int], style: str, banned: float, seed: int) -> np.ndarray:
    if not seed:
        return np.zeros(shape)
    rng = np.random.default_rng(seed)
    whole, spread, chance = rng.integers(-1, 2, shape), rng.normal(size=shape), rng.random(shape)
    table = {
        "ties": whole,
        "random": spread.round(2),
        "far from zero": (10 * spread - 1000).round(1),  # products of these underflow
        "near ties": (whole + 1e-4 * spread).round(6),
        "penalties": np.where(whole < 0, -1e7, spread.round(2)),  # large, and yet not forbidden
    }[style]
    return np.where(chance < banned, -np.inf, table)
