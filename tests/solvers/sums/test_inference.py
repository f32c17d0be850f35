import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from scipy.special import logsumexp
from scipy.stats import chisquare

import pgmtrack as pg
from pgmtrack.testing import Case, graphs


def assert_matches_enumeration(case):
    graph, scores = case.graph, case.scores
    if case.optimum == -np.inf:
        for task in pg.marginals, pg.max_marginals, pg.log_z, lambda graph: pg.sample(graph, 1):
            with pytest.raises(pg.InfeasibleError):
                task(graph)
        return
    marginals, best, log_z = pg.marginals(graph), pg.max_marginals(graph), logsumexp(scores)
    assert marginals.log_z == pg.log_z(graph) == pytest.approx(log_z, abs=case.tolerance)
    for axis, name in enumerate(case.sizes):
        others = tuple(other for other in range(scores.ndim) if other != axis)
        assert marginals[name] == pytest.approx(np.exp(scores - log_z).sum(axis=others), abs=1e-6)
        assert best[name] == pytest.approx(scores.max(axis=others), abs=case.tolerance)
    assert all(draw.score > -np.inf for draw in pg.sample(graph, 3))


@settings(max_examples=80)
@given(graphs())
def test_marginals_match_enumeration(case):
    assert_matches_enumeration(case)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(case=graphs())
def test_they_match_on_factors_that_are_not_packed(case, unpacked):
    assert_matches_enumeration(case)


@pytest.mark.parametrize("scopes", [[(0, 1), (3, 1, 2)], [(0, 1), (1, 2), (2, 0, 3), (3, 1)]], ids=["tree", "loop"])
def test_samples_follow_the_joint_distribution_and_the_seed(scopes):
    rng, sizes = np.random.default_rng(0), dict(enumerate([2, 3, 2, 2]))
    case = Case(
        sizes, tuple((scope, rng.normal(size=[sizes[v] for v in scope]) / 2) for scope in [*scopes, (0,), (2,)])
    )
    draws = np.array([draw.states for draw in pg.sample(case.graph, 10_000, seed=1)])
    counts = np.bincount(np.ravel_multi_index(draws.T, case.scores.shape), minlength=case.scores.size)
    assert chisquare(counts, len(draws) * np.exp(case.scores - logsumexp(case.scores)).ravel()).pvalue > 1e-3
    same, other = ([d.states.tolist() for d in pg.sample(case.graph, 20, seed)] for seed in (2, 3))
    assert same == [d.states.tolist() for d in pg.sample(case.graph, 20, 2)] != other


def test_log_z_of_a_long_chain_does_not_underflow():
    step = np.log([[0.9, 0.1], [0.2, 0.8]]) - 30
    graph = pg.from_tables([2] * 100_000, [(pair, step) for pair in pairwise(range(100_000))])
    marginals = pg.marginals(graph)
    assert marginals.log_z == pytest.approx(np.log(2) - 30 * 99_999, abs=1e-4)
    assert marginals[99_999] == pytest.approx([2 / 3, 1 / 3])


def test_a_state_far_below_the_others_still_counts_when_it_is_the_only_way():
    same = np.where(np.eye(2), 0, -np.inf)
    graph = pg.from_tables([2] * 3, [((0, 1), same), ((1, 2), same), ((2,), [0, -2000]), ((0,), [-3000, 0])])
    assert pg.log_z(graph) == pytest.approx(-2000)
    assert pg.marginals(graph)[1] == pytest.approx([0, 1])


def test_marginals_and_max_marginals_pickle():
    graph = pg.from_tables({"a": 2}, [(("a",), np.log([1, 3]))])
    marginals, best = pickle.loads(pickle.dumps((pg.marginals(graph), pg.max_marginals(graph))))
    assert marginals["a"] == pytest.approx([0.25, 0.75]) and marginals.log_z == pytest.approx(np.log(4))
    assert best["a"] == pytest.approx(np.log([1, 3]))
