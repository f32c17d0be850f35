from itertools import product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import pgmtrack as pg


def test_an_assignment_is_recognised_and_equals_scipys():
    scores, x = np.random.default_rng(0).normal(size=(40, 50)), pg.Field("x", 40, 50)
    graph = pg.bind(pg.Model(pg.constant(scores)[..., x], pg.all_different(x)))
    assert "it is an assignment" in str(pg.explain(graph))
    assert (solution := pg.solve(graph)).optimal
    assert np.array_equal(solution[x].state, linear_sum_assignment(scores, maximize=True)[1])


def test_a_sparse_assignment_may_leave_variables_absent():
    rng, count = np.random.default_rng(1), 300
    ids = np.array([rng.choice(count, 4, replace=False) for _ in range(count)])
    scores = np.where(rng.random(ids.shape) < 0.2, -np.inf, rng.normal(size=ids.shape))
    link = pg.Field("link", None, pg.States(id=ids, score=scores), optional=True)
    solution = pg.solve(pg.bind(pg.Model(link.score, pg.all_different(link, "id"))), "flow")
    dense = np.zeros((count, count))
    dense[np.arange(count)[:, None], ids] = np.maximum(scores, 0)
    assert solution.score == pytest.approx(dense[linear_sum_assignment(dense, maximize=True)].sum())


@pytest.mark.parametrize("seed", range(30))
def test_nested_counts_with_concave_scores_are_a_flow(seed):
    rng = np.random.default_rng(seed)
    scores, least, most = rng.normal(size=(5, 4)), rng.integers(4), rng.integers(1, 6)
    x = pg.Field("x", 5, 4, optional=True)
    low, present = pg.count(x < 2), pg.count(x.present)
    terms = (
        -0.4 * (low - 1) ** 2,
        pg.require((present >= least) & (present <= most + least)),
        pg.require(pg.count(x == 3) == seed % 2),
    )
    graph = pg.bind(pg.Model(pg.constant(scores)[..., x], *terms, *[pg.all_different(x)] * (seed % 3 > 0)))

    every = np.array(list(product(range(5), repeat=5)))
    counts = (every[..., None] == np.arange(4)).sum(axis=1)
    totals = np.pad(scores, [(0, 0), (0, 1)])[range(5), every].sum(axis=1) - 0.4 * (counts[:, :2].sum(axis=1) - 1) ** 2
    allowed = (counts.sum(axis=1) >= least) & (counts.sum(axis=1) <= most + least) & (counts[:, 3] == seed % 2)
    allowed &= (counts.max(axis=1) <= 1) | (seed % 3 == 0)
    assert pg.explain(graph).solver == "flow"
    assert [found.score for found in pg.nbest(graph, 4)] == pytest.approx(np.sort(totals[allowed])[:-5:-1])


def test_more_variables_than_keys_are_infeasible():
    with pytest.raises(pg.InfeasibleError):
        pg.solve(pg.bind(pg.Model(pg.all_different(pg.Field("x", 30, 29)))))


def test_constraints_that_cross_are_no_flow_and_still_solve():
    x = pg.Field("x", (3, 3), 3)
    graph = pg.bind(pg.Model(np.eye(3) * x, pg.all_different(x, axis=0), pg.all_different(x, axis=1)))
    with pytest.raises(pg.SolverError, match="nest"):
        pg.solve(graph, "flow")
    assert pg.solve(graph).score == 6
