import subprocess
import sys

import numpy as np
import pytest

import pgmtrack as pg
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
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(pg.InputError, match=message):
        pg.solve(RING, **arguments)


def test_explain_names_the_solver_and_why():
    plan = pg.explain(RING)
    assert plan.solver == "junction_tree" and "narrow" in str(plan) and "Predicted" in str(plan)
    assert pg.explain(pg.clamp(RING, {0: 1})).solver == "tree"


def test_solving_a_tree_imports_and_compiles_nothing_for_loops():
    program = """
import sys, pgmtrack as pg
pg.solve(pg.from_tables([2, 2], [((0, 1), [[0, 1], [1, 0]])]))
from pgmtrack.kernels import ordering, sum_product, sweeps
assert not {"networkx", "sympy", "hypothesis"} & set(sys.modules)
assert not (ordering.min_fill.signatures or sweeps.sweep.signatures or sum_product.sum_message.signatures)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
