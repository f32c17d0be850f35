import numpy as np
import pytest

import pgmtrack as pg


def strip(rng, labels, table, rows=3, columns=14):
    """A lattice that elimination can solve too, with a table from `table(rng)` on each edge."""
    cells = np.arange(rows * columns).reshape(rows, columns)
    edges = [
        *zip(cells[1:].flat, cells[:-1].flat, strict=True),
        *zip(cells[:, :-1].flat, cells[:, 1:].flat, strict=True),
    ]
    unary = np.where(rng.random((cells.size, labels)) < 0.1, -np.inf, rng.normal(size=(cells.size, labels)))
    unary[range(cells.size), rng.integers(labels, size=cells.size)] = 0
    return pg.from_tables(
        [labels] * cells.size, [*(((v,), row) for v, row in enumerate(unary)), *((e, table(rng)) for e in edges)]
    )


def submodular(labels):
    def table(rng):
        couplings = rng.random((labels, labels)) * (rng.random((labels, labels)) < 0.7)
        both = couplings.cumsum(axis=0).cumsum(axis=1)
        return both - both.mean(axis=0) - both.mean(axis=1)[:, None] + 0.3 * rng.normal(size=labels)

    return table


@pytest.mark.parametrize("labels", [2, 4])
def test_submodular_tables_are_recognised_and_proved_by_a_cut(labels):
    for seed in range(10):
        graph = strip(np.random.default_rng(seed), labels, submodular(labels))
        solution = pg.solve(graph, "cut")
        assert solution.optimal and solution.score == pytest.approx(pg.solve(graph, "junction_tree").score)
        assert pg.explain(graph).solver == "cut" and pg.solve(graph).score == solution.score


def test_an_implication_is_an_arc_that_no_cut_crosses():
    x, scores = pg.Field("x", (4, 12), 2), np.random.default_rng(0).normal(size=(4, 12))
    graph = pg.bind(pg.Model(scores * x, pg.require(x[1:] <= x[:-1]), -0.3 * abs(x[:, 1:] - x[:, :-1])))
    assert pg.explain(graph).solver == "cut"
    assert pg.solve(graph).score == pytest.approx(pg.solve(graph, "junction_tree").score)


@pytest.mark.parametrize("labels", [2, 3])
def test_the_roof_dual_bounds_other_tables_and_keeps_an_optimum(labels):
    for seed in range(4):
        graph = strip(
            np.random.default_rng(seed), labels, lambda rng: rng.integers(-1, 2, (labels, labels)), rows=5, columns=45
        )
        best = pg.solve(graph, "junction_tree").score
        assert pg.solve(graph, "cut").bound >= best - 1e-9
        assert (solution := pg.solve(graph)).optimal and solution.score == pytest.approx(best)
        assert ("Roof duality" in str(pg.explain(graph))) == (labels == 2)


def test_a_cut_equals_scipys_maximum_flow():
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import maximum_flow

    rng, count = np.random.default_rng(0), 2000
    ends, weights, gains = rng.integers(count, size=(2, 6000)), rng.integers(1, 4, 6000), rng.integers(-9, 10, count)
    x = pg.Field("x", count, 2)
    solution = pg.solve(pg.bind(pg.Model(gains * x, -weights * (x[ends[0]] > x[ends[1]]))))
    tails = np.concatenate([ends[0], np.where(gains > 0, count, range(count))])
    heads = np.concatenate([ends[1], np.where(gains > 0, range(count), count + 1)])
    network = coo_array((np.append(weights, abs(gains)), (tails, heads)), shape=(count + 2, count + 2)).tocsr()
    assert solution.optimal
    assert solution.score == gains[gains > 0].sum() - maximum_flow(network, count, count + 1).flow_value


def test_a_cut_that_is_stopped_still_has_a_true_bound():
    graph = strip(np.random.default_rng(0), 4, submodular(4))
    stopped = pg.solve(graph, "cut", step_limit=0)
    assert not stopped.optimal and stopped.score <= pg.solve(graph, "junction_tree").score <= stopped.bound


def test_penalties_that_swallow_the_differences_are_not_taken_for_proved():
    graph = strip(np.random.default_rng(0), 2, lambda rng: np.array([[0, -1e15], [rng.random(), 1.0]]))
    graph = pg.from_tables([2] * 42, [(f.scope, np.where(f.table() > -np.inf, f.table(), -1)) for f in graph])
    assert not pg.solve(graph, "cut").optimal
    assert pg.solve(graph).score == pytest.approx(pg.solve(graph, "junction_tree").score)
