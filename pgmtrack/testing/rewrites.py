"""Changes to a graph. Most keep its optimum or move it by a known amount, and two make it hard to tell from others."""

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


def make_ties(case: Case, rng: np.random.Generator, nudge: float = 0.0) -> Case:
    """Scores of 0 or 1 on the same scopes, each moved by about `nudge`. Drawn graphs alone have too few close calls."""
    factors = []
    for scope, table in case.factors:
        scores = rng.integers(2, size=table.shape) + nudge * rng.normal(size=table.shape).round(2)
        factors.append((scope, np.where(table > -np.inf, scores, -np.inf)))
    return Case(case.sizes, tuple(factors))


REWRITES: dict[str, Callable[[Case, np.random.Generator], Case]] = {
    "renaming and reordering variables": rename,
    "permuting states": permute_states,
    "adding constants": add_constants,
    "splitting factors": split_factors,
    "making scores tie": make_ties,
    "making scores nearly tie": partial(make_ties, nudge=1e-4),
}
