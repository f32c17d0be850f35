"""`solve`: the one way in to every solver."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.device.choice import DeviceName, find_device, placed
from pgmtrack.errors import InfeasibleError, InputError, SolverError, unknown
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.scoring import in_order, score
from pgmtrack.graph.solution import Solution
from pgmtrack.jit.interrupts import interruptible
from pgmtrack.solvers.answers import Incumbent, answer, infeasible
from pgmtrack.solvers.budget import MEMORY_LIMIT, Budget, Progress, checked_limit, in_bytes, print_progress
from pgmtrack.solvers.elimination.tree import is_tree_of_constraints
from pgmtrack.solvers.gaussian.newton import solve_gaussian
from pgmtrack.solvers.registry import Solver, SolverFunction, find_solver
from pgmtrack.solvers.relaxation.shortlists import Shortlists
from pgmtrack.solvers.rewrites.counters import Counters
from pgmtrack.solvers.rewrites.rewrite import Chain, Rewrite
from pgmtrack.solvers.rewrites.scaling import Scaling

FIRST_REWRITES: list[type[Rewrite]] = [Shortlists, Scaling]  # in front of every exact solver

Start = Solution | ArrayLike | Mapping[Any, int] | None


@interruptible
def solve(
    graph: FactorGraph | Alternatives,
    solver: str | SolverFunction = "auto",
    time_limit: float | None = None,
    *,
    step_limit: float | None = None,
    memory_limit: float = MEMORY_LIMIT,
    progress: Progress | None = None,
    start: Start = None,
    device: DeviceName = None,
    **options: Any,
) -> Solution:
    """The best assignment of a graph, with its score and a bound.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    solver
        One of `solver_names()`, or a function from a graph to a solution. "auto" chooses, as `explain` shows.
    time_limit
        Seconds, not counting the compiling of kernels, after which a search returns the best that it has found.
    step_limit
        The same in steps of work, about 1e9 a second, so that every run gives the same answer.
    memory_limit
        The bytes that messages and copies of tables may take.
    progress
        A function of (seconds, gap, variables being searched), called every two seconds. Without it or a limit, a
        long search prints its gap to stderr.
    start
        A first answer: a solution, or one state index per variable, in order or by name. The result is no worse.
    device
        A torch device, such as "cuda", for the messages of large factors. By default that of `use_device`, or none.
    **options
        The solver's own, such as `cutset` for "conditioning".

    Returns
    -------
    Solution
        Its `optimal` is false if a limit ended the search, or the solver is approximate and found no proof.

    Raises
    ------
    InfeasibleError
        If every assignment is forbidden.
    SolverError
        If the solver can't take this graph, or stopped before it found a feasible assignment.
    """
    seconds, steps = checked_limit("time_limit", time_limit), checked_limit("step_limit", step_limit)
    memory, target = checked_limit("memory_limit", memory_limit), find_device(device)
    if isinstance(graph, GaussianGraph):
        return solve_gaussian(graph, solver, Budget(seconds, steps, memory), start, options)
    chosen = find_solver(solver)
    for name in options:
        if name not in chosen.options or name == "budget":
            known = [option for option in chosen.options if option not in ("budget", "start")]
            raise InputError(f'solver "{chosen.name}": {unknown("option", name, known)}')
    if progress is None and time_limit is None and step_limit is None:
        progress = print_progress
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function of (seconds, gap, variables), and not {progress!r}.")
    budget = Budget(seconds, steps, memory, progress)

    def solve_one(own: FactorGraph, first: Start) -> Solution:
        moved = placed(own, target)
        found = solve_within(moved, chosen, budget, first, options)
        return found if moved is own else replace(found, graph=own)

    solution = (
        _best_alternative(graph, solve_one, start) if isinstance(graph, Alternatives) else solve_one(graph, start)
    )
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
    if isinstance(graph, GaussianGraph):
        raise InputError(graph.refusal)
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


def solve_within(graph: FactorGraph, solver: Solver, budget: Budget, start: Start, options: dict[str, Any]) -> Solution:
    """`solve` for one graph, from a budget that may serve several. If that ends early, the score may be -inf."""
    require_states(graph)
    require_room(graph, budget)
    if "budget" in solver.options:
        options = options | {"budget": budget}
    if not len(graph.variables):
        return answer(graph, [], bound=None)
    rewrites = FIRST_REWRITES if solver.exact and solver.lazy else [Scaling]
    if graph.constraints:
        takes_them = solver.constraints or (not solver.loops and is_tree_of_constraints(graph))
        rewrites = [] if takes_them else [Counters, *rewrites]
    if start is None and not any(kind.accept(graph) for kind in rewrites):
        return solver(graph, **options)

    def run_solver(best: Incumbent, budget: Budget) -> None:
        first = {"start": best.states} if "start" in solver.options and best.states is not None else {}
        try:
            solution = solver(best.graph, **options, **first)
        except InfeasibleError:
            best.close()
        else:
            best.offer(solution.states)
            best.tighten(-inf if solution.optimal else solution.bound)

    return Chain(rewrites, run_solver).solve(graph, budget, None if start is None else _first_states(graph, start))


def _first_states(graph: FactorGraph, start: Solution | ArrayLike | Mapping[Any, int]) -> np.ndarray:
    try:
        states = in_order(graph, start.states if isinstance(start, Solution) else start)
        score(graph, states)
    except (InputError, ValueError) as error:
        raise InputError(f"start: {error}") from None
    return states.astype(np.int64)


def _best_alternative(
    graphs: Alternatives, solve_one: Callable[[FactorGraph, Start], Solution], start: Start
) -> Solution:
    if not (start is None or (isinstance(start, Solution) and start.alternative < len(graphs.graphs))):
        raise InputError("A one_of binds to several graphs, so start must be a solution, which says whose it is.")
    solutions = []
    for index, graph in enumerate(graphs.graphs):
        own = start if start is not None and start.alternative == index else None
        with suppress(InfeasibleError):
            solutions.append(replace(solve_one(graph, own), alternative=index))
    if not solutions:
        raise infeasible()
    best, bound = max(solutions, key=lambda s: s.score), max(s.bound for s in solutions)
    return replace(best, bound=bound, optimal=all(s.optimal or s.bound <= best.score for s in solutions))
