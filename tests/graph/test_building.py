import numpy as np
import pytest

import pgmtrack as pg


def test_an_array_used_twice_is_stored_once():
    step = np.eye(300)
    graph = pg.from_tables([300] * 50, [((t, t + 1), step) for t in range(49)])
    assert len(graph.tables.values) == step.size and not graph.factors


def test_a_large_table_is_not_copied():
    table = np.zeros((400, 400))
    assert pg.from_tables([400, 400], [((0, 1), table)]).factors[0].table() is table


def test_tables_from_a_generator_stay_distinct():
    graph = pg.from_tables([2] * 20, (((v,), [0, v]) for v in range(20)))
    assert pg.score(graph, [1] * 20) == sum(range(20))


def test_a_graph_is_float32_only_if_every_table_is():
    single = np.zeros(2, np.float32)
    assert pg.from_tables([2], [((0,), single)]).dtype == np.float32
    assert pg.from_tables([2], [((0,), single), ((0,), [0, 1])]).dtype == np.float64


@pytest.mark.parametrize("bad", [np.nan, np.inf, np.finfo(float).max])
@pytest.mark.parametrize("states", [2, 400])
def test_nan_and_plus_infinity_name_their_factor(bad, states):
    table = np.zeros((states, states))
    table[1, 0] = bad
    with pytest.raises(pg.InputError, match=r"Factor 1 on \(elbow, wrist\) holds NaN or \+inf"):
        pg.from_tables(
            {"elbow": states, "wrist": states}, [(("elbow",), np.zeros(states)), (("elbow", "wrist"), table)]
        )


@pytest.mark.parametrize(
    ("sizes", "factor", "message"),
    [
        ([2, 3], ((0, 1), np.zeros((3, 2))), r"shaped \(2, 3\), and has float64 shaped \(3, 2\)"),
        ([2, 3], ((0, -1), np.zeros((2, 3))), 'no variable "-1"'),
        ({"elbow": 2}, (("elbo",), [0, 0]), 'Did you mean "elbow"'),
        ([2], ((0, 0), np.eye(2)), "twice"),
        ([2], (0, [0, 0]), "tuple of variables"),
        ([2], ((0,), ["a", "b"]), "real numbers"),
        ([2.5], ((0,), [0, 0]), "whole number of states"),
        (2, ((0,), [0, 0]), "sizes is a list"),
        ([2, 2], ({0, 1}, np.eye(2)), "which axis"),
        ({"a": 2, "b": 2, "ab": 2}, ("ab", np.eye(2)), r"write \('ab',\)"),
        ([2], ((0,), np.ma.array([0.0, 5.0], mask=[False, True])), "masked entries"),
    ],
)
def test_a_wrong_factor_is_explained(sizes, factor, message):
    with pytest.raises(pg.InputError, match=message):
        pg.from_tables(sizes, [factor])


@pytest.mark.parametrize("states", [[2], [-1], [0, 0], [0.5]])
def test_states_outside_the_graph_are_not_scored(states):
    with pytest.raises(pg.InputError):
        pg.score(pg.from_tables([2], [((0,), [0, 1])]), states)


def test_an_assignment_by_name_is_scored_by_its_states_and_not_its_names():
    graph = pg.from_tables([2, 2], {(0, 1): [[0, 1], [5, 2]]})
    assert pg.score(graph, pg.solve(graph).assignment) == pg.answer(graph, {1: 0, 0: 1}).score == 5
    with pytest.raises(pg.InputError, match="no state for variable 1"):
        pg.score(graph, {0: 1})


@pytest.mark.parametrize("allowed", [[(0, 1)], {0: [[0], 1]}, {0: [[0, 1]]}])
def test_evidence_of_the_wrong_shape_is_explained(allowed):
    with pytest.raises(pg.InputError, match=r"[Cc]lamp"):
        pg.clamp(pg.from_tables([2], []), allowed)


@pytest.mark.parametrize("states", [3, 300])  # packed, and not
@pytest.mark.parametrize("kind", ["offset", "penalty", "cancelling"])
def test_large_scores_in_float32_do_not_hide_small_differences(kind, states):
    rng = np.random.default_rng(0)
    for _ in range(5):
        first, second, third = 0.01 * rng.normal(size=(3, states))
        pair, odd = np.zeros((states, states)), np.arange(states) % 2
        if kind == "offset":
            pair += 1e6
        elif kind == "penalty":  # which one of the two tables can't avoid
            pair -= 1e6 * (odd[:, None] == odd)
        else:
            pair[1, 1] = 1e6
            second[1], first[1], third[1] = -1e6, 0.5, -0.2
        other = -1e6 - pair if kind == "penalty" else pair * (kind == "offset")
        tables = [np.float32(table) for table in (first, second, third, pair, other)]
        graph = pg.from_tables([states] * 3, zip([(0,), (1,), (2,), (0, 1), (1, 0)], tables, strict=True))
        a, b, c, ab, ba = (table.astype(float) for table in tables)
        expected = np.sort((a[:, None] + b + (ab + ba.T)).ravel())[-1] + c.max()
        assert pg.solve(graph).score == pytest.approx(expected, abs=1e-8, rel=0)
        assert pg.nbest(graph, 2)[0].score == pytest.approx(expected, abs=1e-8, rel=0)


def test_ordinary_tables_stay_in_float32():
    table = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)
    table[::7] = -np.inf
    assert pg.from_tables([300] * 2, [((0, 1), table), ((0,), table[1])]).dtype == np.float32
