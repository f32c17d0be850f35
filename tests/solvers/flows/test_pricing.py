import numpy as np
import pytest

import pgmtrack as pg


@pytest.mark.parametrize("limit", [lambda n: n <= 40, lambda n: n >= 290, lambda n: n == 77])
def test_a_large_count_on_a_chain_gets_the_optimum(limit):
    x, scores = pg.Field("x", 300, 2), np.random.default_rng(0).normal(size=300)
    graph = pg.bind(pg.Model(scores * x, -0.5 * (x[1:] != x[:-1]), pg.require(limit(pg.count(x == 1)))))
    best = np.full((2, 301), -np.inf)  # by the last state, and the count so far
    best[0, 0], best[1, 1] = 0, scores[0]
    for gain in scores[1:]:
        best = np.maximum(best, best[::-1] - 0.5)
        best[1] = np.append(-np.inf, best[1, :-1] + gain)
    assert "price" in pg.explain(graph).reason
    assert (solution := pg.solve(graph)).optimal
    assert solution.score == pytest.approx(best[:, limit(np.arange(301))].max())


def test_a_count_too_large_for_counters_still_gets_an_answer_near_its_bound():
    x, scores = pg.Field("x", (60, 60), 2), np.random.default_rng(0).normal(size=(60, 60))
    smooth = -0.3 * (x[1:] != x[:-1]), -0.3 * (x[:, 1:] != x[:, :-1])
    graph = pg.bind(pg.Model(scores * x, smooth, pg.require(x.sum() == 1000)))
    solution = pg.solve(graph)
    assert solution[x].label.sum() == 1000 and solution.bound - solution.score < 0.01 * solution.bound
    with pytest.raises(pg.SolverError, match="lower limit"):
        pg.solve(graph, "dual")
