"""Changes to a graph. Some keep its optimum or move it by a known amount, and the rest put new scores on its scopes."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from pgmtrack.testing.cases import Case


def rename(case: Case, rng: np.random.Generator) -> Case:
    """New names, in a new order, for the variables; a new order for the factors and for each one's axes."""
    old = list(case.sizes)
    names = {old[index]: f"v{index}" for index in rng.permutation(len(old))}
    factors = []
    for index in rng.permutation(len(case.factors)):
        scope, table = case.factors[index]
        axes = rng.permutation(len(scope))
        factors.append((tuple(names[scope[axis]] for axis in axes), table.transpose(axes)))
    return Case({new: case.sizes[name] for name, new in names.items()}, tuple(factors))


def permute_states(case: Case, rng: np.random.Generator) -> Case:
    orders = {name: rng.permutation(size) for name, size in case.sizes.items()}
    tables = [(scope, np.asarray(table[np.ix_(*(orders[name] for name in scope))])) for scope, table in case.factors]
    return Case(case.sizes, tuple(tables))


def add_constants(case: Case, rng: np.random.Generator) -> Case:
    """A number added to every table, and one as a factor of no variables."""
    dtype = case.factors[0][1].dtype if case.factors else np.dtype(float)
    factors = (*case.factors, ((), np.zeros((), dtype)))
    shifted = [(scope, np.asarray(table + dtype.type(rng.integers(-8, 9)))) for scope, table in factors]
    return Case(case.sizes, tuple(shifted))


def split_factors(case: Case, rng: np.random.Generator) -> Case:
    """Some factors, each as two equal halves that are one array."""
    factors = []
    for scope, table in case.factors:
        factors += [(scope, np.asarray(table / 2))] * 2 if rng.random() < 0.5 else [(scope, table)]
    return Case(case.sizes, tuple(factors))


def make_ties(case: Case, rng: np.random.Generator, nudge: float = 0.0, offset: float = 0.0) -> Case:
    """Scores of 0 or 1 on the same scopes, each moved by about `nudge`. Drawn graphs alone have too few close calls."""
    factors = []
    for scope, table in case.factors:
        scores = offset + rng.integers(2, size=table.shape) + nudge * rng.normal(size=table.shape).round(2)
        factors.append((scope, np.where(table > -np.inf, scores, -np.inf)))
    return Case(case.sizes, tuple(factors))


def magnify(case: Case, rng: np.random.Generator) -> Case:
    """Scores past 32-bit integers, and past the numbers that are often made to stand for -inf."""
    offset = rng.choice([-1e13, 1e13])
    tables = [(scope, np.asarray(1e4 * table.astype(float) + offset)) for scope, table in case.factors]
    return Case(case.sizes, tuple(tables))


def attract(case: Case, rng: np.random.Generator) -> Case:
    """Pairs that penalise a distance between their states, as cuts and expansion moves need; or that just fail to."""
    cap, flaw, factors = rng.choice([1, 2, np.inf]), rng.choice([0, 0, 1e-5]), []
    for scope, table in case.factors:
        scores = rng.integers(3, size=table.shape) + flaw * rng.integers(3, size=table.shape)
        if len(scope) > 1:
            distances = np.minimum(np.ptp(np.indices(table.shape), axis=0), cap)
            scores = flaw * rng.integers(3, size=table.shape) - rng.integers(3) * distances
        factors.append((scope, np.asarray(scores, float)))
    return Case(case.sizes, tuple(factors))


def weakly_coupled(case: Case) -> Case:
    """A case on the same scopes whose variables are nearly independent, so that any sound approximation comes close.

    Every table still matters, since most of it is a sum of a score for each of its variables.
    """
    rng, degrees = np.random.default_rng(0), Counter(name for scope, _ in case.factors for name in scope)
    factors = []
    for scope, table in case.factors:
        scores = 0.3 * rng.uniform(-1, 1, table.shape) / max((degrees[name] for name in scope), default=1)
        for name, states in zip(scope, np.ix_(*map(np.arange, table.shape)), strict=True):
            scores = scores + 1.5 * rng.normal(size=states.shape) / degrees[name] ** 0.5
            scores += (states == states.size - 1) * np.log(states.size / 2) / degrees[name]  # one of many stands out
        if len(scope) == 1:
            scores[:-1][table[:-1] == -np.inf] = -np.inf
        factors.append((scope, np.asarray(scores)))
    return Case(case.sizes, tuple(factors), code=case.code and f"weakly_coupled({case.code})")


REWRITES: dict[str, Callable[[Case, np.random.Generator], Case]] = {
    "renaming and reordering variables": rename,
    "permuting states": permute_states,
    "adding constants": add_constants,
    "splitting factors": split_factors,
    "making scores tie": make_ties,
    "making scores nearly tie": partial(make_ties, nudge=1e-4, offset=-1e5),
    "making scores all but tie": partial(make_ties, nudge=1e-7),
    "making scores huge": magnify,
    "making neighbours attract": attract,
}
