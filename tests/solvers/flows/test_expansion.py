import numpy as np
import pytest

import pgmtrack as pg

PALETTE = np.random.default_rng(0).normal(size=(9, 2))
PENALTIES = {
    "Potts": lambda a, b: a != b,
    "truncated": lambda a, b: pg.minimum(abs(a - b), 2.5) / 2,
    "truncated, wide": lambda a, b: pg.minimum(abs(a - b), 6.5) / 4,
    "truncated, quadratic": lambda a, b: pg.minimum((a - b) ** 2, 9) / 6,
    "metric": lambda a, b: pg.norm(pg.constant(PALETTE)[a] - pg.constant(PALETTE)[b]) / 2,
}


def lattice(penalty, shape):
    rng, x = np.random.default_rng(1), pg.Field("x", shape, len(PALETTE))
    across = -rng.uniform(0.5, 1.5, (shape[0], shape[1] - 1)) * penalty(x[:, 1:], x[:, :-1])
    return pg.bind(pg.Model(pg.constant(rng.normal(size=(*shape, 9)))[..., x], across, -1 * penalty(x[1:], x[:-1])))


@pytest.mark.parametrize("name", PENALTIES)
def test_on_a_chain_the_messages_prove_the_optimum(name):
    graph = lattice(PENALTIES[name], (1, 50))
    solution = pg.solve(graph, "expansion")
    assert solution.optimal and solution.score == pytest.approx(pg.solve(graph, "tree").score)


@pytest.mark.parametrize("name", PENALTIES)
def test_on_a_lattice_the_score_and_bound_are_close_around_the_optimum(name):
    graph = lattice(PENALTIES[name], (3, 90))
    found, best = pg.solve(graph, "expansion"), pg.solve(graph, "junction_tree").score
    assert 0.98 * best <= found.score <= best + 1e-9 <= found.bound + 2e-9 <= 1.03 * best
    assert pg.explain(graph).solver == "expansion" and name.partition(",")[0] in pg.explain(graph).reason
    assert (solution := pg.solve(graph)).optimal and solution.score == pytest.approx(best)
