import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import pgmtrack as pg
from pgmtrack.learning.svm import Svm

SIZE, COST = 70, 0.3


def problem(seed, count=12, groups=5):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(size=(count, SIZE)) / 4).astype(np.float32)
    rows[::2, :40] = 0
    lower, upper = np.full(SIZE, -np.inf), np.full(SIZE, np.inf)
    lower[::5], upper[::7] = 0.01, 0.02
    return rows, rng.uniform(-0.5, 2, count), rng.integers(groups, size=count), rng.normal(size=SIZE) / 20, lower, upper


def primal_optimum(rows, margins, groups, centre, lower, upper):
    """By a general solver, over the weights and a slack per group."""
    slacks = np.eye(groups.max() + 1)[groups]
    matrix, extra = np.hstack([rows, slacks]), slacks.shape[1]
    return minimize(
        lambda x: np.square(x[:SIZE] - centre).sum() / 2 + COST * x[SIZE:].sum(),
        np.zeros(SIZE + extra),
        jac=lambda x: np.append(x[:SIZE] - centre, np.full(extra, COST)),
        bounds=[*zip(lower, upper, strict=True), *[(0, None)] * extra],
        constraints={"type": "ineq", "fun": lambda x: matrix @ x - margins, "jac": lambda x: matrix},
        method="SLSQP",
        tol=1e-12,
    ).x[:SIZE]


def filled(rows, margins, groups, centre, lower, upper, memory=1e6):
    svm = Svm(centre, lower, upper, memory)
    for row, margin, group in zip(rows, margins, groups, strict=True):
        svm.add(row, margin, group, COST)
    return svm


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_the_solution_is_that_of_a_general_solver(seed):
    svm = filled(*problem(seed))
    svm.optimise(1e-9)
    np.testing.assert_allclose(svm.weights, primal_optimum(*problem(seed)), atol=1e-3)


def test_forgotten_constraints_leave_no_trace():
    rows, margins, groups, *bounds = problem(0)
    svm, kept = filled(rows, margins, groups, *bounds), np.arange(12) % 3 > 0
    svm.optimise(1e-9)
    svm.keep(kept)
    svm.optimise(1e-9)
    np.testing.assert_allclose(svm.weights, primal_optimum(rows[kept], margins[kept], groups[kept], *bounds), atol=1e-3)


def test_a_full_cache_keeps_the_constraints_that_bind():
    rows, margins, groups, *bounds = problem(1, count=200, groups=4)
    margins[::2] -= 5
    svm = filled(rows, margins, groups, *bounds, memory=80 * SIZE * 4)
    svm.optimise(1e-6)
    assert svm.state()["values"].nbytes <= 80 * SIZE * 4
    np.testing.assert_allclose(svm.weights, primal_optimum(rows, margins, groups, *bounds), atol=0.01)


def test_pinned_rows_that_fill_the_cache_are_reported():
    svm = Svm(np.zeros(SIZE), np.full(SIZE, -np.inf), np.full(SIZE, np.inf), 10 * SIZE * 4)
    with pytest.raises(pg.InputError, match="Allow more memory"):
        for group in range(11):
            svm.add(np.ones(SIZE, np.float32), 1, group, COST, pinned=True)
