"""Solvers by name, each with what it declares that it can do."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from pgmtrack import plugins
from pgmtrack.errors import InputError, SolverError, unknown
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution

SolverFunction = Callable[..., Solution]


@dataclass(frozen=True, eq=False)
class Solver:
    """A function from a graph to a solution. If it has a parameter `budget`, `solve` passes it the limits."""

    function: SolverFunction
    name: str
    exact: bool = True  # left to finish, it returns an optimum
    loops: bool = True  # it takes graphs with cycles
    max_arity: int | None = None  # the most variables in one factor
    forbidden: bool = True  # it takes scores of -inf
    lazy: bool = True  # if exact, it is spared the entries of costly factors that bounds rule out
    constraints: bool = False  # it takes all_different and counts as they are, and not as small tables

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", self.function.__doc__ or self.name)

    def __call__(self, graph: FactorGraph, **options: Any) -> Solution:
        solution = self.function(graph, **options)
        if not isinstance(solution, Solution):
            raise SolverError(
                f'solver "{self.name}" returned a {type(solution).__name__}. '
                "Return a Solution, as pg.answer(graph, states, bound) makes one."
            )
        return solution

    @cached_property
    def options(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)[1:]


_declared: dict[str, Solver] = {}


def solver(name: str | SolverFunction | None = None, **abilities: Any) -> Any:
    """Register a function as a solver: `@pg.solver`, or `@pg.solver("greedy", exact=False)`.

    The abilities are the fields of `Solver`. To offer it from a package, add an entry point in `pgmtrack.solvers`.
    """

    def register(function: SolverFunction) -> Solver:
        declared = Solver(function, name if isinstance(name, str) else function.__name__, **abilities)
        _declared[declared.name] = declared
        return declared

    return register(name) if callable(name) else register


def solver_names() -> list[str]:
    """The solvers that are installed, or declared in this process."""
    return sorted({"auto", *_declared, *plugins.names("solver")})


def find_solver(which: str | SolverFunction) -> Solver:
    """The solver of that name. A bare function is taken to be exact on every graph."""
    found: Any = which
    if which == "auto" and which not in _declared:
        import_module("pgmtrack.solvers.planner")  # which declares it, and needs this module
    if isinstance(which, str):
        if which not in _declared and which not in plugins.names("solver"):
            raise InputError(unknown("solver", which, solver_names()))
        found = _declared.get(which) or plugins.load("solver", which)
    if not callable(found):
        raise InputError(f"A solver is a name or a function from a graph to a solution, and not {which!r}.")
    return found if isinstance(found, Solver) else Solver(found, getattr(found, "__name__", str(which)))
