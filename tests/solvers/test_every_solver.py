from importlib.metadata import entry_points

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.testing import check_solver, trials

OURS = ["auto", *(entry.name for entry in entry_points(group="pgmtrack.solvers") if entry.dist.name == "pgmtrack")]
FOR_SOME_GRAPHS = ["flow", "cut", "expansion"]


@pytest.fixture(params=[name for name in OURS if name not in FOR_SOME_GRAPHS])
def solver(request):
    if request.param == "toulbar2":
        pytest.importorskip("pytoulbar2")
    return request.param


@pytest.mark.filterwarnings("ignore:.*large graphs")
def test_it_keeps_its_promises(solver, monkeypatch):
    if solver == "brute_force":
        monkeypatch.setattr(trials, "PATIENCE", 0.1)
    check_solver(solver, examples=50)


@pytest.mark.parametrize("solver", FOR_SOME_GRAPHS)
@pytest.mark.filterwarnings("ignore:.*large graphs")
def test_a_flow_keeps_them_on_the_graphs_that_it_takes(solver, monkeypatch):
    monkeypatch.setattr(trials, "PATIENCE", 0.03)  # they are slow on tens of thousands of states
    check_solver(solver, examples=50)


@pytest.mark.parametrize("solver", ["tree", "auto", "tree_ensemble"])
def test_it_keeps_them_on_factors_that_are_not_packed(solver, unpacked):
    check_solver(solver, examples=40, seed=1, large=False)


@pytest.mark.parametrize("solver", ["conditioning", "dual"])
def test_a_search_keeps_them_without_exact_elimination(solver, no_shortcuts):
    check_solver(solver, examples=66, seed=2, large=False)


def test_conditioning_keeps_them_when_it_screens_and_cuts(many_states, unpacked):
    check_solver("conditioning", examples=40, seed=3, large=False)


def test_conditioning_keeps_them_on_a_users_cutset():
    check_solver(lambda graph: pg.solve(graph, "conditioning", cutset=list(graph.variables.names)[:2]), 30, large=False)


def test_the_answer_is_the_joint_maximum_and_not_that_of_each_marginal(solver):
    graph = pg.from_tables([2, 2], [((0, 1), np.log([[0.35, 0.05], [0.3, 0.3]]))])
    assert pg.solve(graph, solver).states.tolist() == [0, 0]


def test_tied_parts_fit_together(solver):
    assert pg.solve(pg.from_tables([2, 2], [((0, 1), [[0, 1], [1, 0]])]), solver).score == 1


def test_two_equal_factors_on_one_scope_both_count(solver):
    table = np.array([[0.0, 2.0], [0.0, 0.0]])
    solution = pg.solve(pg.from_tables([2, 2], [((0, 1), table), ((0, 1), table), ((0,), [0, 3])]), solver)
    assert (solution.score, solution.states.tolist()) == (4, [0, 1])


def test_lone_variables_one_state_variables_and_constants_solve(solver):
    factors = [(("b", "c"), [[1, 5]]), ((), 2.5), (("d",), [0, -np.inf, 1])]
    solution = pg.solve(pg.from_tables({"a": 3, "b": 1, "c": 2, "d": 3}, factors), solver)
    assert (solution.score, solution["c"], solution["d"]) == (8.5, 1, 2)
    assert pg.solve(pg.from_tables([], [((), 2.5)]), solver).score == 2.5


def test_nothing_feasible_is_an_error(solver):
    same = np.where(np.eye(2), 0, -np.inf)
    with pytest.raises(pg.InfeasibleError):
        pg.solve(pg.from_tables([2, 2], [((0, 1), same), ((0,), [0, -np.inf]), ((1,), [-np.inf, 0])]), solver)
    with pytest.raises(pg.InfeasibleError, match="'part' has no states"):
        pg.solve(pg.from_tables({"part": 0}, [(("part",), [])]), solver)


def test_huge_penalties_do_not_hide_small_differences(solver):
    penalty = [[-1e14, 0.001], [0.002, -1e14]]
    graph = pg.from_tables([2] * 6, [((v, v + 1), penalty if v % 4 else np.transpose(penalty)) for v in (0, 2, 4)])
    solution = pg.solve(graph, solver)
    assert solution.optimal and solution.states.tolist() == [0, 1, 1, 0, 0, 1]
