from itertools import product

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph import counters
from pgmtrack.graph.all_different import AllDifferent
from pgmtrack.graph.count import Count
from pgmtrack.graph.groups import FactorGroup
from pgmtrack.testing import check_factor


def all_different(rng, sizes):
    keys = [rng.integers(-1, 5, size) for size in sizes]

    def entry(states):
        taken = [own[state] for own, state in zip(keys, states, strict=True) if own[state] >= 0]
        return 0.0 if len(set(taken)) == len(taken) else -np.inf

    return AllDifferent(np.arange(len(sizes)), sizes, np.concatenate(keys)), entry


def count(rng, sizes, pairs=False):
    scopes = [(axis,) for axis in range(len(sizes))] + [(0,)] + [(1, 0), (1, 2)] * pairs
    tables = [rng.integers(2, size=sizes[list(scope)]) for scope in scopes]
    scores = rng.normal(size=len(scopes) + 1)
    scores[rng.integers(1, len(scores)) :] = rng.choice([-np.inf, 0.5])
    scores[: rng.integers(2)] = -np.inf

    def entry(states):
        return scores[sum(table[tuple(states[v] for v in scope)] for scope, table in zip(scopes, tables, strict=True))]

    groups = tuple(FactorGroup.of(np.array([scope]), table[None]) for scope, table in zip(scopes, tables, strict=True))
    return Count(np.arange(len(sizes)), sizes, groups, scores), entry


def count_of_pairs(rng, sizes):
    return count(rng, sizes, pairs=True)


@pytest.fixture(params=[all_different, count, count_of_pairs])
def cases(request):
    """Constraints, each with its table as its definition gives it."""
    rng, found = np.random.default_rng(0), []
    for _ in range(25):
        sizes = rng.integers(1, 5, rng.integers(3, 6))
        factor, entry = request.param(rng, sizes)
        found.append((factor, np.reshape([entry(states) for states in product(*map(range, sizes))], sizes)))
    return found


def test_a_constraint_has_the_entries_and_bound_of_its_table(cases):
    for factor, table in cases:
        assert np.array_equal(factor.table(), table) and factor.bound() >= table.max()


def test_its_messages_and_their_argmax_are_those_of_its_table(cases):
    factors = iter(factor for factor, _ in cases)
    check_factor(lambda rng: next(factors), examples=len(cases))


def test_its_counters_keep_the_marginals_and_the_partition_function(cases, monkeypatch):
    monkeypatch.setattr(counters, "_WHOLE_CELLS", 1)
    for factor, table in cases:
        if table.max() > -np.inf:
            plain = pg.from_tables(factor.shape, [])
            found = pg.marginals(counters.with_counters(pg.FactorGraph(plain.variables, plain.tables, (factor,))))
            weights = np.exp(table)
            assert found.log_z == pytest.approx(np.log(weights.sum()))
            assert np.allclose(found[0], weights.reshape(len(table), -1).sum(axis=1) / weights.sum())


def test_its_counters_follow_from_a_feasible_assignment(cases, monkeypatch):
    monkeypatch.setattr(counters, "_WHOLE_CELLS", 1)
    for factor, table in cases:
        plain = pg.from_tables(factor.shape, [])
        graph, extend = counters.write_counters(pg.FactorGraph(plain.variables, plain.tables, (factor,)), implied=True)
        for states in np.argwhere(table > -np.inf)[::5]:
            assert pg.score(graph, extend(states)) == table[tuple(states)]
