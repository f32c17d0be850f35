from itertools import combinations, islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmtrack as pg
from pgmtrack.solvers.n_best import solved, trellis, widening
from pgmtrack.testing import Case, graphs, loops, trees
from pgmtrack.testing.lists import list_fault, random_overlap

SEEDS = st.integers(0, 2**16)


def random_case(seed, sizes, scopes, dtype=np.float64):
    rng = np.random.default_rng(seed)
    scopes = [(v,) for v in range(len(sizes))] + list(scopes)
    factors = tuple((scope, rng.normal(size=[sizes[v] for v in scope]).astype(dtype)) for scope in scopes)
    return Case(dict(enumerate(sizes)), factors)


def band(size, radius):
    return np.abs(np.subtract.outer(np.arange(size), np.arange(size))) <= radius


@settings(max_examples=150)
@given(trees(max_arity=2) | graphs(), st.integers(0, 40))
def test_distinct_lists_match_the_enumeration(case, n):
    found = pg.nbest(case.graph, n)
    assert list_fault(case, found, n, None) is None
    assert all(solution.optimal for solution in found)


@settings(max_examples=150)
@given(trees(max_arity=2) | graphs(), SEEDS, st.sampled_from(["exact", "exact", "yanover_weiss", "hybrid"]))
def test_exact_decoders_match_greedy_selection(case, seed, decoder):
    overlap = random_overlap(case, np.random.default_rng(seed))
    decoder = decoder if case.scores.size < 200 else "exact"
    assert list_fault(case, pg.nbest(case.graph, 12, overlap, decoder=decoder), 12, overlap) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("decoder", ["exact", "yanover_weiss", "hybrid"])
@pytest.mark.parametrize("seed", range(3))
def test_the_list_goes_on_through_ever_wider_spaces(monkeypatch, seed, decoder, dtype):
    monkeypatch.setattr(widening, "FIRST_STATES", 2)
    case = random_case(seed, [12, 9, 11, 10], [(0, 1), (2, 1), (1, 3), (1, 2)], dtype)
    overlap = {0: band(12, 1), 2: band(11, 1), 3: band(10, 0)}
    found = list(islice(pg.iter_nbest(case.graph, overlap, decoder=decoder), 140))
    assert len(found) == 140
    assert list_fault(case, found, 140, overlap) is None


def test_a_tree_with_too_many_arcs_goes_on_without_them(monkeypatch):
    monkeypatch.setattr(trellis, "MOST_ARCS", 60)
    case, overlap = random_case(0, [12, 9, 11], [(0, 1), (1, 2)]), {0: band(12, 2), 2: band(11, 2)}
    assert list_fault(case, list(pg.iter_nbest(case.graph, overlap, expected=2)), 1000, overlap) is None


def test_large_tables_are_read_where_they_lie():
    case = random_case(1, [300, 280], [(1, 0), (0, 1)])
    overlap = {0: lambda a, b: abs(a - b) < 30, 1: band(280, 20)}
    assert case.graph.factors
    assert list_fault(case, pg.nbest(case.graph, 30, overlap), 30, overlap | {0: band(300, 29)}) is None


@settings(max_examples=40)
@given(loops(), SEEDS)
def test_wide_graphs_are_bounded_by_the_dual(case, seed):
    overlap = random_overlap(case, np.random.default_rng(seed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solved, "NARROW_STEPS", 0)
        assert list_fault(case, pg.nbest(case.graph, 8, overlap), 8, overlap) is None


@pytest.mark.parametrize("solver", ["junction_tree", "conditioning", "dual", "brute_force"])
def test_any_exact_solver_serves(solver):
    case = random_case(2, [4, 5, 3, 4], [(0, 1), (1, 2), (2, 3), (3, 0), (0, 1, 2)])
    overlap = {0: band(4, 1), 1: band(5, 1), 3: band(4, 0)}
    assert list_fault(case, pg.nbest(case.graph, 15, overlap, solver=solver), 15, overlap) is None


def test_a_third_best_that_no_max_marginal_leads_to_is_found():
    graph = pg.from_tables([2, 2], [((0,), [0, -1]), ((1,), [0, -2])])
    assert [(s.states.tolist(), s.score) for s in pg.nbest(graph, 9)] == [
        ([0, 0], 0),
        ([1, 0], -1),
        ([0, 1], -2),
        ([1, 1], -3),
    ]


def test_fewer_than_n_are_returned_once_each():
    table = np.array([[0, -np.inf], [-np.inf, 1]])
    assert [s.states.tolist() for s in pg.nbest(pg.from_tables([2, 2], [((0, 1), table)]), 10**20)] == [[1, 1], [0, 0]]
    assert pg.nbest(pg.from_tables([2], [((0,), [-np.inf, -np.inf])]), 3) == []
    assert pg.nbest(pg.from_tables([2, 0], []), 3) == []
    assert [s.score for s in pg.nbest(pg.from_tables([], [((), 2.5)]), 3)] == [2.5]


def test_without_any_rule_everything_overlaps_the_best():
    case = random_case(3, [3, 4], [(0, 1)])
    assert [s.score for s in pg.nbest(case.graph, 5, {})] == [pytest.approx(case.optimum)]


def test_a_long_chain_of_ties_gives_distinct_assignments():
    graph = pg.from_tables([3] * 3000, [(pair, np.full((3, 3), 0.1)) for pair in pairwise(range(3000))])
    found = pg.nbest(graph, 30)
    assert len({s.states.tobytes() for s in found}) == 30
    assert [s.score for s in found] == pytest.approx([299.9] * 30)


def test_the_iterator_solves_only_what_is_read():
    calls = []

    def counting(graph):
        calls.append(graph)
        return pg.solve(graph)

    coming = pg.iter_nbest(random_case(4, [4] * 5, pairwise(range(5))).graph, solver=counting)
    assert not calls
    next(coming)
    assert len(calls) == 1


@pytest.mark.parametrize("solver", ["auto", "tree"])
def test_the_list_ends_at_the_threshold(solver):
    case = random_case(5, [5, 6, 4], [(0, 1), (1, 2)])
    scores = np.sort(case.scores, axis=None)[::-1]
    found = pg.nbest(case.graph, 100, threshold=(scores[19] + scores[20]) / 2, solver=solver)
    assert [s.score for s in found] == pytest.approx(scores[:20])
    assert pg.nbest(case.graph, 100, threshold=scores[0] + 1e-6, solver=solver) == []


def test_yanover_weiss_looks_at_every_assignment_in_turn():
    case, overlap = random_case(6, [8, 8, 8], [(0, 1), (1, 2)]), dict.fromkeys(range(3), band(8, 2))
    found = pg.nbest(case.graph, 8, overlap, decoder="yanover_weiss")
    assert [s.iterations for s in found] == [(case.scores >= case.scores[tuple(s.states)]).sum() for s in found]
    limited = pg.nbest(case.graph, 8, overlap, decoder="yanover_weiss", iteration_limit=found[4].iterations)
    assert len(limited) == 5


def test_the_approximate_decoder_claims_only_what_is_exact():
    overlap, wrong = dict.fromkeys(range(3), band(10, 2)), 0
    for seed in range(20):
        case = random_case(seed, [10] * 3, [(0, 1), (1, 2)])
        found = pg.nbest(case.graph, 15, overlap, decoder="approximate")
        proved = [s for s in found if s.optimal]
        assert proved == found[: len(proved)] != []
        assert list_fault(case, proved, len(proved), overlap) is None
        assert all(np.abs(a.states - b.states).max() > 2 and a.score >= b.score for a, b in combinations(found, 2))
        wrong += list_fault(case, found, 15, overlap) is not None
    assert 0 < wrong < 20


def test_baselines_follow_their_definitions():
    case, overlap = random_case(7, [30, 6, 7], [(0, 1), (0, 2)]), {0: band(30, 3), 1: band(6, 1), 2: band(7, 1)}
    plain = pg.nbest(case.graph, 100, decoder="no_nms")
    assert list_fault(case, plain, 100, {0: band(30, 0)}) is None
    assert list_fault(case, pg.nbest(case.graph, 99, overlap, decoder="root_nms"), 99, {0: overlap[0]}) is None
    kept = []
    for solution in plain:
        if not any(all(overlap[v][solution.states[v], other[v]] for v in range(3)) for other in kept):
            kept.append(solution.states.tolist())
    assert [s.states.tolist() for s in pg.nbest(case.graph, 100, overlap, decoder="part_nms")] == kept
    assert [s.optimal for s in plain] == [True] + [False] * 29


def test_sampling_draws_each_state_by_its_best_completion():
    case = random_case(8, [3, 3], [(0, 1)])
    draws = np.array([s.states for s in pg.nbest(case.graph, 20_000, decoder="sampling", temperature=2)])
    odds = np.exp(case.scores / 2)
    expected = odds.max(axis=1, keepdims=True) / odds.max(axis=1).sum() * odds / odds.sum(axis=1, keepdims=True)
    assert np.bincount(draws @ [3, 1], minlength=9) / len(draws) == pytest.approx(expected.ravel(), abs=0.012)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "whole number"),
        ({"expected": -1}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"decoder": "hybird"}, 'Did you mean "hybrid"'),
        ({"solver": "tree_ensemble"}, "needs an exact solver"),
        ({"solver": lambda graph: pg.answer(graph, [0, 0, 0])}, "proves its answers"),
        ({"decoder": "no_nms"}, "takes no cycles"),
        ({"threshold": np.nan}, "threshold that is a number"),
        ({"graph": [1, 2]}, "Expected a graph"),
    ],
)
def test_bad_arguments_are_refused_with_the_reason(arguments, message):
    graph = random_case(9, [3] * 3, [(0, 1), (1, 2), (2, 0)]).graph
    with pytest.raises(pg.PgmtrackError, match=message):
        pg.nbest(**{"graph": graph, "n": 3} | arguments)


@pytest.mark.parametrize("size", [1e-8, 1e-14])
@pytest.mark.parametrize("overlap", [None, pg.Equal()])
@pytest.mark.parametrize("scopes", [[(0, 1), (1, 2)], [(0, 1), (1, 2), (0, 2)]])
def test_tiny_scores_are_listed_in_order(scopes, overlap, size):
    tables = size * np.random.default_rng(0).normal(size=(len(scopes), 4, 4))
    graph = pg.from_tables([4] * 3, zip(scopes, tables, strict=True))
    scores = sum(np.expand_dims(table, 3 - sum(scope)) for scope, table in zip(scopes, tables, strict=True))
    expected = np.sort(scores.ravel())[::-1]
    found = pg.nbest(graph, 64, overlap, threshold=expected[40:42].mean())
    assert [scores[tuple(each.states)] for each in found] == expected[:41].tolist()
    assert [each.score for each in found] == pytest.approx(expected[:41], rel=1e-9, abs=0)
    assert all(each.graph is graph for each in found)


@pytest.mark.parametrize("decoder", ["exact", "approximate", "sampling"])
def test_a_time_limit_ends_a_list_of_proved_entries(decoder):
    tables = np.random.default_rng(0).normal(size=(30, 9, 9))
    graph = pg.from_tables([9] * 31, [((v, v + 1), table) for v, table in enumerate(tables)])
    found = pg.nbest(graph, 10**9, decoder=decoder, time_limit=0.02)
    expected = pg.nbest(graph, len(found), decoder=decoder, expected=10**9)
    assert found and [each.score for each in found] == [each.score for each in expected]


def test_a_time_limit_gives_the_best_so_far_where_nothing_is_proved():
    rng = np.random.default_rng(0)
    graph = pg.from_tables([4] * 40, [((a, b), rng.normal(size=(4, 4))) for a in range(40) for b in range(a)])
    (found,) = pg.nbest(graph, 5, time_limit=0.02)
    assert (
        not found.optimal and pg.score(graph, found.states) == pytest.approx(found.score) and found.bound > found.score
    )
