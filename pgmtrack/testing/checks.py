"""`check_solver`: a solver against enumeration, on generated graphs and on rewrites of them."""

from dataclasses import replace
from functools import partial
from math import inf, isclose
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st

from pgmtrack.errors import InfeasibleError, SolverError
from pgmtrack.solvers.n_best.listing import nbest
from pgmtrack.solvers.registry import Solver, SolverFunction, find_solver
from pgmtrack.solvers.solving import solve
from pgmtrack.testing.cases import Case
from pgmtrack.testing.lists import list_fault, random_overlap
from pgmtrack.testing.rewrites import REWRITES
from pgmtrack.testing.shrinking import shrink
from pgmtrack.testing.strategies import graphs

LIST_LENGTH = 5


class _Broken(Exception):
    """A promise that a solver did not keep."""


def check_solver(solver: str | SolverFunction, examples: int = 150, seed: int = 0, **abilities: Any) -> None:
    """Raise `AssertionError`, with a small graph to paste, if the solver breaks a promise.

    `solver` is a registered name or any function from a graph to a solution. It is tried on what it declares that it
    can do; a bare function is taken to be exact on every graph, unless `abilities` say otherwise, as in `loops=False`.
    """
    declared = replace(find_solver(solver), **abilities)
    failures: list[tuple[str, Case, _Broken]] = []

    @with_seed(seed)
    @settings(
        max_examples=examples,
        derandomize=False,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(graphs(declared.loops, declared.max_arity, declared.forbidden), st.integers(0, 255))
    def keeps_promises(case: Case, shuffle: int) -> None:
        rng = np.random.default_rng(shuffle)
        variants = {"": case} | {f" after {name}": rewrite(case, rng) for name, rewrite in REWRITES.items()}
        for name, variant in variants.items():
            assert not fails(name, variant, thorough=variant is case)

    def fails(name: str, case: Case, thorough: bool = True) -> bool:
        try:
            _check_case(declared, case, thorough)
        except _Broken as broken:
            failures.append((name, case, broken))
            return True
        return False

    try:
        keeps_promises()
    except Exception:  # also hypothesis's own, for a solver that fails only now and then
        if not failures:
            raise
        shrink(failures[0][1], partial(fails, failures[0][0]))
        name, case, broken = failures[-1]
        raise AssertionError(f'solver "{declared.name}"{name}: {broken}\n\ngraph = {case!r}') from broken.__cause__


def _check_case(solver: Solver, case: Case, thorough: bool) -> None:
    states = _check_run(solver, case, must_prove=solver.exact)
    if thorough and states != (again := _check_run(solver, case, must_prove=solver.exact)):
        raise _Broken(f"one run gave the states {states}, and the next {again}. Break ties the same way every time.")
    if thorough and "budget" in solver.options:
        _check_run(solver, case, must_prove=False, step_limit=0)
    if thorough and solver.exact:
        _check_lists(solver, case)


def _check_lists(solver: Solver, case: Case) -> None:
    """The N best through this solver, distinct and then under overlap rules."""
    for overlap in (None, random_overlap(case, np.random.default_rng(case.scores.size))):
        rules = "" if overlap is None else f", under overlap={ {name: t.tolist() for name, t in overlap.items()} },"
        try:
            found = nbest(case.graph, LIST_LENGTH, overlap, solver="auto" if solver.name == "auto" else solver)
        except Exception as error:
            raise _Broken(f"in nbest{rules} it raised {error!r}.") from error
        if fault := list_fault(case, found, LIST_LENGTH, overlap):
            raise _Broken(f"in nbest{rules} {fault}")


def _check_run(solver: Solver, case: Case, must_prove: bool, step_limit: float | None = None) -> tuple[int, ...] | None:
    """Check one solve, and return its states, if it gave any."""
    graph, optimum = case.graph, case.optimum
    before = graph.tables.values.copy()
    try:
        solution = solve(graph, solver, step_limit=step_limit)
        states = tuple(solution.assignment[name] for name in case.sizes)
    except InfeasibleError:
        if optimum > -inf:
            raise _Broken(f"it raised InfeasibleError, but the optimum is {optimum}.") from None
        return None
    except Exception as error:
        if isinstance(error, SolverError) and not must_prove and (case.scores == -inf).any():
            return None  # without a proof to give, it may fail to find its way around what is forbidden
        if optimum == -inf:
            raise _Broken("every assignment is forbidden, so it should raise InfeasibleError.") from error
        raise _Broken(f"it raised {error!r}.") from error
    if not np.array_equal(before, graph.tables.values):
        raise _Broken("it changed the graph's tables.")
    _check_solution(solution, states, case, must_prove)
    return states


def _check_solution(solution: Any, states: tuple[int, ...], case: Case, must_prove: bool) -> None:
    optimum, slack = case.optimum, case.tolerance
    if optimum == -inf:
        raise _Broken("every assignment is forbidden, so it should raise InfeasibleError.")
    if not all(state in range(size) for state, size in zip(states, case.sizes.values(), strict=True)):
        raise _Broken(f"the states {states} are not all among their variables' states.")
    score = float(case.scores[states])
    if not isclose(solution.score, score, rel_tol=1e-9, abs_tol=slack):
        raise _Broken(f"it reported the score {solution.score}, but its states {states} score {score}.")
    if (solution.optimal or must_prove) and score < optimum - slack:
        best = tuple(map(int, np.unravel_index(case.scores.argmax(), case.scores.shape)))
        raise _Broken(f"its states {states} are not optimal: they score {score}, and {best} score {optimum}.")
    if not solution.bound >= optimum - slack:
        raise _Broken(f"its bound {solution.bound} is below the optimum {optimum}.")
    if solution.optimal and solution.bound > score + slack:
        raise _Broken(f"it said optimal=True, but its bound {solution.bound} does not meet its score {score}.")
    if must_prove and not solution.optimal:
        raise _Broken("it is declared exact, but said optimal=False. If it is approximate, declare exact=False.")
