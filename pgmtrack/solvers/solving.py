"""`solve`: the one way in to every solver."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from pgmtrack.errors import InfeasibleError, InputError, SolverError, unknown
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.jit.interrupts import interruptible
from pgmtrack.solvers.answers import Incumbent, answer, infeasible, tolerance
from pgmtrack.solvers.budget import MEMORY_LIMIT, Budget, Progress, checked_limit, in_bytes, print_progress
from pgmtrack.solvers.registry import Solver, SolverFunction, find_solver
from pgmtrack.solvers.relaxation.costly import has_costly
from pgmtrack.solvers.relaxation.shortlists import solve_shortlists
from pgmtrack.solvers.rewrites.scaling import prove_magnified


@interruptible
def solve(
    graph: FactorGraph | Alternatives,
    solver: str | SolverFunction = "auto",
    time_limit: float | None = None,
    *,
    step_limit: float | None = None,
    memory_limit: float = MEMORY_LIMIT,
    progress: Progress | None = None,
    **options: Any,
) -> Solution:
    """The best assignment of a graph, with its score and a bound.

    At `time_limit` (seconds) or `step_limit` (about 1e9 steps a second, and the same answer on every run), a search
    returns its best assignment so far, with `optimal=False`. Without either, a long one prints its gap, or passes it to
    `progress`. `memory_limit` is in bytes. Other options go to the solver, such as `cutset=` to "conditioning".
    Raises `InfeasibleError` if every assignment is forbidden.
    """
    chosen = find_solver(solver)
    for name in options:
        if name not in chosen.options or name == "budget":
            known = [option for option in chosen.options if option != "budget"]
            raise InputError(f'solver "{chosen.name}": {unknown("option", name, known)}')
    if progress is None and time_limit is None and step_limit is None:
        progress = print_progress
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function of (seconds, gap, variables), and not {progress!r}.")
    seconds, steps = checked_limit("time_limit", time_limit), checked_limit("step_limit", step_limit)
    budget = Budget(seconds, steps, checked_limit("memory_limit", memory_limit), progress)
    if isinstance(graph, Alternatives):
        solution = _best_alternative(graph, chosen, budget, options)
    else:
        solution = _run(graph, chosen, budget, options)
    if solution.score == -inf:
        raise SolverError(
            f'solver "{chosen.name}" stopped before it found a feasible assignment, or proved that there is none. '
            "Allow more time or steps, with an exact solver."
        )
    return solution


def require_states(graph: FactorGraph) -> None:
    """Refuse what is not one graph with a state for every variable."""
    if isinstance(graph, Alternatives):
        raise InputError("This takes one graph, and a one_of binds to several. Pass one of `graph.graphs`.")
    if not isinstance(graph, FactorGraph):
        raise InputError(f"Expected a graph from from_tables, read_graph or bind, and got a {type(graph).__name__}.")
    if not graph.variables.sizes.all():
        name = graph.variables.names[int(graph.variables.sizes.argmin())]
        raise InfeasibleError(f"Variable {name!r} has no states.")


def require_room(graph: FactorGraph, budget: Budget) -> None:
    """Refuse a graph with too many states to hold one score for each. A lower limit than the default is for tables."""
    states, memory = int(graph.variables.starts[-1]), max(budget.memory, MEMORY_LIMIT)
    if states * graph.dtype.itemsize > memory:
        raise SolverError(
            f"This graph's {states:,} states need {in_bytes(states * graph.dtype.itemsize)}, over the limit of "
            f"{in_bytes(memory)}. Raise memory_limit, or use fewer states."
        )


def _run(graph: FactorGraph, solver: Solver, budget: Budget, options: dict[str, Any]) -> Solution:
    require_states(graph)
    require_room(graph, budget)
    if "budget" in solver.options:
        options = options | {"budget": budget}
    if not len(graph.variables):
        return answer(graph, [], bound=None)
    if not (solver.exact and solver.lazy and has_costly(graph)):
        return prove_magnified(solver(graph, **options), partial(solver, **options), budget)

    def solve_shortlist(shortlist: FactorGraph, floor: float) -> Incumbent:
        best = Incumbent(shortlist, floor)
        try:
            solution = solver(shortlist, **options)
        except InfeasibleError:
            best.close()
        else:
            best.offer(solution.states)
            best.tighten(solution.bound)
        return best

    return solve_shortlists(graph, solve_shortlist, budget).solution()


def _best_alternative(graphs: Alternatives, solver: Solver, budget: Budget, options: dict[str, Any]) -> Solution:
    solutions = []
    for index, graph in enumerate(graphs.graphs):
        with suppress(InfeasibleError):
            solutions.append(replace(_run(graph, solver, budget, options), alternative=index))
    if not solutions:
        raise infeasible()
    best, bound = max(solutions, key=lambda s: s.score), max(s.bound for s in solutions)
    return replace(best, bound=bound, optimal=bound <= best.score + tolerance(best.score))
