import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pgmtrack as pg

pytoulbar2 = pytest.importorskip("pytoulbar2")


def complete(seed):
    rng = np.random.default_rng(seed)
    return pg.from_tables([3] * 8, [((a, b), rng.normal(size=(3, 3))) for a in range(8) for b in range(a)])


def test_options_leak_neither_out_of_a_solve_nor_into_it():
    graph = complete(0)
    pg.solve(graph, "toulbar2", preprocess=False, vac=1)
    assert (pytoulbar2.pytb2.option.elimDegree, pytoulbar2.pytb2.option.vac) == (3, 0)
    pytoulbar2.CFN(vns=-4)  # an incomplete search
    solution = pg.solve(graph, "toulbar2", time_limit=5)
    assert solution.optimal and solution.score == pytest.approx(pg.solve(graph, "brute_force").score)


def test_threads_get_their_own_answers():
    graphs, interval = [complete(seed) for seed in range(24)], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda graph: pg.solve(graph, "toulbar2").score, graphs))
    finally:
        sys.setswitchinterval(interval)
    assert found == pytest.approx([pg.solve(graph, "brute_force").score for graph in graphs])
