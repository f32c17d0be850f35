from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.graph import summed
from pgmtrack.graph.dense import Dense


def viterbi(unary, step):
    scores = unary[0]
    for row in unary[1:]:
        scores = (scores[:, None] + step).max(axis=0) + row
    return scores.max()


def chain(unary, step):
    factors = [((t,), row) for t, row in enumerate(unary)] + [(pair, step) for pair in pairwise(range(len(unary)))]
    return pg.from_tables([len(step)] * len(unary), factors)


def test_a_float32_chain_of_100000_steps_stays_accurate():
    rng = np.random.default_rng(0)
    unary, step = (rng.normal(size=(100_000, 3)) - 50).astype(np.float32), rng.normal(size=(3, 3)).astype(np.float32)
    graph = chain(unary, step)
    graph = replace(graph, tables=replace(graph.tables, values=graph.tables.values.astype(np.float32)))
    assert pg.solve(graph).score == pytest.approx(viterbi(unary.astype(float), step.astype(float)), abs=1e-3)


@pytest.mark.parametrize("states", [5, 37, 300, 1001])
def test_tables_of_any_width_match_viterbi(states):
    rng = np.random.default_rng(states)
    unary, step = rng.normal(size=(4, states)), rng.normal(size=(states, states))
    assert pg.solve(chain(unary, step), "tree").score == pytest.approx(viterbi(unary, step))


def test_another_kind_of_factor_is_never_asked_for_its_table():
    class MessagesOnly(Dense):
        def table(self):
            raise AssertionError("the table was asked for")

    rng = np.random.default_rng(1)
    unary, step = rng.normal(size=(3, 6)), rng.normal(size=(6, 6))
    unaries = pg.from_tables([6] * 3, [((t,), row) for t, row in enumerate(unary)])
    graph = replace(unaries, factors=(MessagesOnly((0, 1), step), MessagesOnly((1, 2), step)))
    assert pg.solve(graph).score == pytest.approx(viterbi(unary, step))
    assert pg.max_marginals(graph)[1].max() == pytest.approx(viterbi(unary, step))


def test_large_factors_on_one_scope_are_added_block_by_block(monkeypatch, unpacked):
    monkeypatch.setattr(summed, "_TABLE_CELLS", 10)
    a, b = np.random.default_rng(2).normal(size=(2, 7, 7))
    graph = pg.from_tables([7, 7], [((0, 1), a), ((1, 0), b)])
    assert pg.solve(graph, "tree").score == pytest.approx((a + b.T).max())
    assert pg.max_marginals(graph)[1] == pytest.approx((a + b.T).max(axis=0))


def test_a_cycle_is_refused_by_name_unless_evidence_cuts_it():
    edges = [("neck", "hip"), ("hip", "knee"), ("knee", "foot"), ("foot", "hip")]
    graph = pg.from_tables(dict.fromkeys(["neck", "hip", "knee", "foot"], 2), [(edge, np.eye(2)) for edge in edges])
    with pytest.raises(pg.SolverError, match=r"has hip - \w+ - \w+\. Use solver=\"conditioning\""):
        pg.solve(graph, "tree")
    assert pg.solve(pg.clamp(graph, {"hip": 1}), "tree").states.tolist() == [1, 1, 1, 1]
