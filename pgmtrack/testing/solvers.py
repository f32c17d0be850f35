"""`check_solver`: a solver against enumeration on small graphs, and against planted optima on large ones."""

from dataclasses import replace
from functools import partial
from math import inf
from reprlib import repr as brief
from typing import Any

import numpy as np

from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.n_best.listing import nbest
from pgmtrack.solvers.registry import Solver, SolverFunction, find_solver
from pgmtrack.solvers.solving import solve
from pgmtrack.testing.cases import Case
from pgmtrack.testing.families import Abilities
from pgmtrack.testing.lists import list_fault, random_overlap
from pgmtrack.testing.trials import Broken, TooLarge, attempt, timed, try_large, try_small

LIST_LENGTH = 5
_STEP_LIMITS = (0, 3, 30, 300, 3000, 30_000)
_TIME_LIMIT = 10.0  # seconds on a large graph, for a solver that heeds its budget


def check_solver(
    solver: str | SolverFunction, examples: int = 150, seed: int = 0, *, large: bool = True, **abilities: Any
) -> None:
    """Raise `AssertionError`, with a graph to paste, if a solver breaks a promise.

    Parameters
    ----------
    solver
        A registered name, or any function from a graph to a solution. It is tried on what it declares that it can do.
        A bare function is taken to be exact on every graph.
    examples
        How many small graphs to draw. Each is also rewritten in several ways.
    seed
        Another one gives other graphs.
    large
        Whether to go on to large graphs. A warning names those that the solver refused, or became too slow for.
    **abilities
        In place of those that it declares, as in `loops=False`.
    """
    declared = replace(find_solver(solver), **abilities)
    who, takes = f'solver "{declared.name}"', Abilities(*(getattr(declared, name) for name in Abilities._fields))
    try_small(who, partial(_check_small, declared), takes, examples, seed)
    if large:
        try_large(who, partial(_check_large, declared), takes, seed)


def _check_small(solver: Solver, case: Case, thorough: bool) -> None:
    states = _check_run(solver, case, solver.exact)
    if not thorough:
        return
    if states != (again := _check_run(solver, case, solver.exact)):
        raise Broken(f"one run gave the states {states}, and the next {again}. Break ties the same way every time.")
    rng = np.random.default_rng([len(case.factors), *case.sizes.values()])
    if "budget" in solver.options:
        for limit in 0, int(rng.choice(_STEP_LIMITS[1:])):
            _check_run(solver, case, must_prove=False, step_limit=limit)
    if "start" in solver.options:
        _check_run(solver, case, solver.exact, start=rng.integers(list(case.sizes.values())).tolist())
    if solver.exact:
        _check_lists(solver, case, rng)


def _check_large(solver: Solver, case: Case) -> float:
    clock, run = Budget(_TIME_LIMIT), partial(solve, solver=solver, time_limit=_TIME_LIMIT)
    solution, seconds = timed(lambda: attempt(run, case, solver.exact))
    if solution is None:
        return seconds
    is_cut_short = clock.over and not solution.optimal
    _check_solution(solution, case, solver.exact and not is_cut_short)
    if is_cut_short:
        raise TooLarge
    if "budget" in solver.options:
        _check_run(solver, case, must_prove=False, step_limit=_STEP_LIMITS[len(case.factors) % len(_STEP_LIMITS)])
    return seconds


def _check_lists(solver: Solver, case: Case, rng: np.random.Generator) -> None:
    """The N best through this solver, distinct and then under overlap rules."""
    for overlap in (None, random_overlap(case, rng)):
        rules = "" if overlap is None else f", under overlap={ {name: t.tolist() for name, t in overlap.items()} },"
        try:
            found = nbest(case.graph, LIST_LENGTH, overlap, solver="auto" if solver.name == "auto" else solver)
        except Exception as error:
            raise Broken(f"in nbest{rules} it raised {error!r}.") from error
        if fault := list_fault(case, found, LIST_LENGTH, overlap):
            raise Broken(f"in nbest{rules} {fault}")


def _check_run(solver: Solver, case: Case, must_prove: bool, **options: Any) -> tuple[int, ...] | None:
    """Check one solve, and return its states, if it gave any."""
    try:
        solution = attempt(partial(solve, solver=solver, **options), case, must_prove)
        return None if solution is None else _check_solution(solution, case, must_prove)
    except Broken as broken:
        given = "".join(f"with {name}={value}, " for name, value in options.items())
        raise Broken(f"{given}{broken}") from broken.__cause__


def _check_solution(solution: Solution, case: Case, must_prove: bool) -> tuple[int, ...]:
    optimum, slack, states = case.optimum, case.slack, tuple(np.ravel(solution.states).tolist())
    if optimum == -inf:
        raise Broken("every assignment is forbidden, so it should raise InfeasibleError.")
    shown, sizes = brief(states) if case.code else states, case.sizes.values()
    if len(states) != len(sizes) or not all(state in range(size) for state, size in zip(states, sizes, strict=True)):
        raise Broken(f"the states {shown} are not one from each variable's states.")
    score = case.score(states := tuple(map(int, states)))
    if not abs(solution.score - score) <= slack:
        raise Broken(f"it reported the score {solution.score}, but its states {shown} score {score}.")
    if (solution.optimal or must_prove) and score < optimum - slack:
        best = brief(case.best) if case.code else case.best
        raise Broken(f"its states {shown} are not optimal: they score {score}, and {best} score {optimum}.")
    if not solution.bound >= optimum - slack:
        raise Broken(f"its bound {solution.bound} is below the optimum {optimum}.")
    if solution.optimal and solution.bound > score + slack:
        raise Broken(f"it said optimal=True, but its bound {solution.bound} does not meet its score {score}.")
    if must_prove and not solution.optimal:
        raise Broken("it is declared exact, but said optimal=False. If it is approximate, declare exact=False.")
    return states
