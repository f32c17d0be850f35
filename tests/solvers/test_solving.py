import subprocess
import sys
import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import pgmtrack as pg
from pgmtrack.solvers import budget as budgets
from pgmtrack.solvers import registry

RING = pg.from_tables([2] * 3, [((0, 1), np.eye(2)), ((1, 2), np.eye(2)), ((2, 0), np.eye(2))])


def test_the_best_alternative_wins_and_infeasible_ones_are_skipped():
    empty, banned = pg.from_tables([0], []), pg.from_tables([1], [((0,), [-np.inf])])
    solution = pg.solve(pg.Alternatives((empty, pg.from_tables([2], [((0,), [1, 2])]), RING, banned)))
    assert (solution.alternative, solution.score, solution.optimal) == (2, 3, True)
    with pytest.raises(pg.InfeasibleError):
        pg.solve(pg.Alternatives((empty, banned)))
    assert "no states" in str(pg.explain(pg.Alternatives((empty, RING))))


def test_a_registered_solver_is_found_by_name_and_given_its_options(monkeypatch):
    monkeypatch.setattr(registry, "_declared", dict(registry._declared))

    @pg.solver("constant", exact=False)
    def every_variable_alike(graph, budget, state=0):
        assert budget.steps == 5
        return pg.answer(graph, [state] * len(graph.variables))

    solution = pg.solve(RING, "constant", step_limit=5, state=1)
    assert (solution.states.tolist(), solution.bound, solution.optimal) == ([1, 1, 1], np.inf, False)
    assert "constant" in pg.solver_names()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solver": "junctiontree"}, 'Did you mean "junction_tree"'),
        ({"solver": "dual", "cutset": 0}, 'no option "cutset"'),
        ({"solver": "conditioning", "cutset": "elbow"}, 'no variable "elbow"'),
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": "5"}, "time_limit must be a number"),
        ({"start": [0, 2, 0]}, "start: Variable 1 has 2 states"),
        ({"start": {0: 1}}, "start: .* no state for variable 1"),
        ({"progress": True}, "progress must be a function"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(pg.InputError, match=message):
        pg.solve(RING, **arguments)


def test_a_solver_that_returns_no_solution_is_told_how_to_make_one():
    with pytest.raises(pg.SolverError, match=r"returned a list.*pg\.answer"):
        pg.solve(RING, lambda graph: [0, 0, 0])


@pytest.mark.parametrize("task", [pg.solve, pg.max_marginals])
def test_too_many_states_are_refused_before_they_take_memory(task):
    with pytest.raises(pg.SolverError, match="8 TB"):
        task(pg.from_tables([10**12], []))


def test_time_spent_compiling_is_neither_charged_nor_reported_as_searching(monkeypatch):
    now, reports = [time.perf_counter()], []
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr("numba.core.event.timer", lambda: now[0])
    budget = budgets.Budget(seconds=5, progress=lambda *report: reports.append(report))
    with global_compiler_lock:
        now[0] += 60
    budget.report(1.0, 3)
    assert not budget.over and not reports
    now[0] += 6
    budget.report(1.0, 3)
    assert budget.over and len(reports) == 1


def test_explain_names_the_solver_and_why():
    plan = pg.explain(RING)
    assert plan.solver == "junction_tree" and "narrow" in str(plan) and "Predicted" in str(plan)
    assert pg.explain(pg.clamp(RING, {0: 1})).solver == "tree"


def test_solving_a_tree_imports_and_compiles_nothing_for_loops():
    program = """
import sys, pgmtrack as pg
pg.solve(pg.from_tables([2, 2], [((0, 1), [[0, 1], [1, 0]])]))
from pgmtrack.solvers.elimination.kernels import ordering
from pgmtrack.graph.kernels import sum_product
from pgmtrack.solvers.relaxation.kernels import sweeps
assert not {"networkx", "sympy", "hypothesis"} & set(sys.modules)
assert not (ordering.min_fill.signatures or sweeps.sweep.signatures or sum_product.log_sum_message.signatures)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("solver", ["auto", "dual", "conditioning", "junction_tree", "tree_ensemble"])
def test_the_answer_is_no_worse_than_the_start(solver):
    rng = np.random.default_rng(0)
    graph = pg.from_tables([2] * 21, [((a, b), rng.normal(size=(2, 2))) for a in range(21) for b in range(a)])
    best = pg.solve(graph, "junction_tree")
    assert pg.solve(graph, solver, step_limit=0).score <= best.score
    for start in best, best.states.tolist(), dict(best.assignment):
        assert pg.solve(graph, solver, step_limit=0, start=start).score == best.score


def test_explain_lists_the_rewrites_in_order():
    graph = pg.from_tables([2] * 3, [(factor.scope, np.float32(1e-6 * factor.table())) for factor in RING])
    graph = pg.clamp(pg.from_tables([2] * 4, [(f.scope, f.table()) for f in graph]), {3: 0})
    lines = [line.split(":")[0].strip() for line in str(pg.explain(graph)).splitlines()]
    assert lines[lines.index("Rewrites, in order") + 1 :][:3] == ["1. Scaling", "2. Evidence", "3. Packing"]
