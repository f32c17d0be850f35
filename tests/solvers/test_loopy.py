"""Graphs too large to enumerate: the solvers against each other, against closed forms, and under limits."""

import csv
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.solvers import budget
from pgmtrack.solvers.elimination import buckets as elimination
from pgmtrack.solvers.relaxation.tree_ensemble import _trees

SEARCHES = ["auto", "conditioning", "dual"]
FIGURE_EIGHT = [(0, 2), (1, 3), (2, 4), (3, 5), (0, 1), (2, 3), (4, 5)]


def random_graph(count, states, scopes, seed=0, forbidden=0.0):
    rng = np.random.default_rng(seed)
    tables = [(scope, rng.normal(size=[states] * len(scope))) for scope in [*scopes, *((v,) for v in range(count))]]
    return pg.from_tables(
        [states] * count, [(s, np.where(rng.random(t.shape) < forbidden, -np.inf, t)) for s, t in tables]
    )


def grid(rows, columns, states, **options):
    cells = np.arange(rows * columns).reshape(rows, columns)
    edges = [
        *zip(cells[:, :-1].flat, cells[:, 1:].flat, strict=True),
        *zip(cells[:-1].flat, cells[1:].flat, strict=True),
    ]
    return random_graph(cells.size, states, edges, **options)


def complete(count, states):
    return random_graph(count, states, combinations(range(count), 2))


@pytest.mark.parametrize("solver", SEARCHES)
@pytest.mark.parametrize("seed", range(3))
def test_searches_agree_with_the_junction_tree(solver, seed):
    rng = np.random.default_rng(seed)
    triples = [tuple(rng.permutation(30)[:3]) for _ in range(30)]
    for graph in grid(7, 30, 3, seed=seed, forbidden=0.02 * seed), random_graph(30, 3, triples, seed):
        solution = pg.solve(graph, solver)
        assert solution.optimal
        assert solution.score == pytest.approx(pg.solve(graph, "junction_tree").score, abs=1e-9)


def test_buckets_cut_into_slices_give_the_same_results(monkeypatch):
    graph = grid(6, 6, 4)
    whole = pg.solve(graph, "junction_tree").score, pg.marginals(graph)[17]
    monkeypatch.setattr(elimination, "_ALONE_STEPS", 1000)
    monkeypatch.setattr(elimination, "SLICE_STEPS", 3000)
    assert pg.solve(graph, "junction_tree").score == whole[0]
    assert pg.marginals(graph)[17] == pytest.approx(whole[1])


@pytest.mark.parametrize("solver", SEARCHES)
def test_hard_components_are_solved_apart(solver):
    pair = list(combinations(range(12), 2))
    graph = random_graph(37, 3, [(a + first, b + first) for first in (0, 12, 24) for a, b in pair])
    assert pg.solve(graph, solver).score == pytest.approx(pg.solve(graph, "junction_tree").score, abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"cutset": 2}, {"cutset": [0, 5]}, {"memory_limit": 1e6}])
def test_the_figure_eight_matches_conditioning_state_by_state(options):
    graph = random_graph(6, 400, FIGURE_EIGHT)
    expected = max(pg.solve(pg.clamp(graph, {2: state}), "tree").score for state in range(400))
    solution = pg.solve(graph, "conditioning", **options)
    assert solution.optimal and solution.score == pytest.approx(expected, abs=1e-9)


def test_the_dual_proves_a_planted_optimum_among_20000_variables():
    rng = np.random.default_rng(0)
    planted, step = rng.integers(3, size=20_000), 100
    scopes = [(v, v + d) for d in (1, step) for v in range(len(planted) - d)]
    tables = -rng.random((len(scopes), 3, 3))
    tables[np.arange(len(scopes)), *planted[np.array(scopes)].T] = 0
    graph = pg.from_tables([3] * len(planted), zip(scopes, tables, strict=True))
    solution = pg.solve(graph)
    assert (pg.explain(graph).solver, solution.optimal, solution.score) == ("dual", True, 0)


@pytest.mark.parametrize("solver", [*SEARCHES, "junction_tree"])
@pytest.mark.parametrize("limit", [{"step_limit": 1e5}, {"time_limit": 0}])
def test_a_limit_keeps_the_best_answer_and_claims_nothing(solver, limit):
    graph = complete(22, 2) if solver == "junction_tree" else complete(16, 4)
    cut, again, full = pg.solve(graph, solver, **limit), pg.solve(graph, solver, **limit), pg.solve(graph)
    assert not cut.optimal
    assert cut.score <= full.score <= cut.bound < np.inf
    assert cut.states.tolist() == again.states.tolist()


@pytest.mark.parametrize("solver", SEARCHES)
def test_a_hopeless_search_reports_its_gap_and_can_be_interrupted(solver, monkeypatch):
    monkeypatch.setattr(budget, "_REPORT_SECONDS", 0.01)
    gaps = []

    def interrupt(seconds, gap, variables):
        gaps.append(gap)
        if len(gaps) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pg.solve(complete(60, 4), solver, progress=interrupt)
    assert gaps[-1] > 0


@pytest.mark.parametrize("solver", SEARCHES)
def test_tiny_scores_have_the_optimum_of_the_same_scores_scaled_up(solver):
    graph = grid(6, 12, 3, forbidden=0.02)
    tiny = pg.from_tables(graph.variables.sizes, [(factor.scope, 1e-12 * factor.table()) for factor in graph])
    solution, expected = pg.solve(tiny, solver), pg.solve(graph, "junction_tree")
    assert solution.optimal and solution.graph is tiny and solution.states.tolist() == expected.states.tolist()
    assert solution.bound == solution.score == pg.score(tiny, expected.states)


def test_a_cutset_may_be_longer_than_the_stack_is_deep():
    triangle = [((0, 1), np.eye(2)), ((1, 2), np.eye(2)), ((2, 0), np.eye(2))]
    graph = pg.from_tables([2] * 700, triangle + [((v,), [0, 1]) for v in range(700)])
    assert pg.solve(graph, "conditioning", cutset=list(range(699, -1, -1))).score == 703


def test_a_complete_graph_is_solved_without_counting_its_fill(monkeypatch):
    monkeypatch.setattr(elimination, "min_fill", None)
    agree = [(pair, np.eye(2)) for a, b in combinations(range(110), 2) for pair in ((a, b), (b, a))]
    graph = pg.from_tables([2] * 110, [*agree, ((0,), [0, 1])])
    solution = pg.solve(graph)
    assert (solution.score, solution.optimal) == (110 * 109 + 1, True)
    with pytest.raises(pg.SolverError, match=r"at least [\d.e+]+ TB"):
        pg.log_z(graph)


def test_a_wide_graph_is_refused_with_its_memory_and_another_solver():
    with pytest.raises(pg.SolverError, match=r"need [\d.]+ TB of memory.*conditioning"):
        pg.solve(complete(20, 4), "junction_tree")
    with pytest.raises(pg.SolverError, match="too wide"):
        pg.marginals(complete(60, 4))
    with pytest.raises(pg.SolverError, match=r"10\^12.*auto"):
        pg.solve(complete(20, 4), "brute_force")


def test_the_ensemble_over_time_follows_each_joint_in_one_tree():
    graph = grid(5, 3, 2)  # five frames of a chain of three joints
    series = dict(enumerate(np.arange(15).reshape(5, 3).T))
    graph = replace(graph, variables=replace(graph.variables, series=series))
    scopes = [factor.scope for factor in graph]
    trees = [[scopes[index] for index in members.nonzero()[0]] for members in _trees(graph)]
    assert [{s[0] % 3 for s in tree if s[-1] - s[0] == 3} for tree in trees] == [{0}, {1}, {2}]
    assert not pg.find_solver("tree_ensemble").exact


def test_the_public_instances_have_their_published_answers(data):
    with (data / "graphs" / "answers.csv").open() as file:
        for row in csv.DictReader(file):
            graph = pg.read_graph(
                data / "graphs" / row["file"], data / "graphs" / row["evidence"] if row["evidence"] else None
            )
            solution = pg.solve(graph)
            assert solution.optimal and solution.score == pytest.approx(float(row["map_log"]), abs=1e-6), row["file"]
            if row["log_z"] and float(row["log2_table"]) < 22:
                assert pg.log_z(graph) == pytest.approx(float(row["log_z"]), abs=1e-6), row["file"]


def test_a_long_narrow_graph_of_few_states_is_eliminated():
    rng = np.random.default_rng(0)
    graph = pg.from_tables([2] * 3000, [((i, i + 1, i + 2), rng.normal(size=(2, 2, 2))) for i in range(2998)])
    assert pg.explain(graph).solver == "junction_tree"
