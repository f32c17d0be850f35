"""`nbest`: the best assignments in order, each distinct from those before it, or overlapping none of them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import merge
from itertools import islice
from math import inf, isnan, ldexp
from typing import Any

import numpy as np

from pgmtrack.errors import InputError, SolverError, unknown
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.kernels.packed import table_scores
from pgmtrack.graph.solution import Solution
from pgmtrack.jit.interrupts import interruptible
from pgmtrack.solvers.budget import Budget, checked_limit
from pgmtrack.solvers.elimination.forest import TreeMessages, span
from pgmtrack.solvers.n_best import baselines, splits
from pgmtrack.solvers.n_best.distinct import distinct
from pgmtrack.solvers.n_best.partition import Candidate, candidates
from pgmtrack.solvers.n_best.regions import Taken
from pgmtrack.solvers.n_best.rules import Overlap, Rules, resolve
from pgmtrack.solvers.n_best.solved import Unproved
from pgmtrack.solvers.n_best.widening import spaces
from pgmtrack.solvers.registry import Solver, SolverFunction, find_solver
from pgmtrack.solvers.rewrites.scaling import Scaling

SPLITS: dict[str, splits.Split] = {
    "exact": splits.exact,
    "yanover_weiss": splits.yanover_weiss,
    "hybrid": splits.hybrid,
    "approximate": splits.approximate,
}
BASELINES = ("no_nms", "root_nms", "part_nms", "sampling")
BATCH = 1024  # poses that a baseline traces together, at most


@dataclass(frozen=True, eq=False)
class Ranked(Solution):
    """A solution in a list. `optimal` means that it is proved the best that overlaps none before it."""

    iterations: int = 0  # the candidates that were looked at, up to this one

    def __init__(
        self,
        graph: FactorGraph,
        states: np.ndarray,
        score: float,
        bound: float,
        optimal: bool,
        alternative: int = 0,
        iterations: int = 0,
    ) -> None:
        own = self.__dict__  # a frozen class's own way to set its fields takes longer than finding the assignment
        own["graph"], own["states"], own["score"], own["bound"] = graph, states, score, bound
        own["optimal"], own["alternative"], own["iterations"] = optimal, alternative, iterations


@interruptible
def nbest(graph: FactorGraph | Alternatives, n: int, overlap: Overlap = None, **options: Any) -> list[Ranked]:
    """The `n` best assignments, best first, or all the feasible ones if they are fewer.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    n
        The length of the list.
    overlap
        Without it the assignments are distinct. With it, each is the best that overlaps none before it, where two
        overlap if all their variables do. It maps variables to rules, or is one rule for all: `pg.Equal()`,
        `Within(radius)`, `Intersect()`, `IoU(threshold)`, a K x K array of booleans, or a predicate of two state
        indices. A variable left out always overlaps.
    **options
        Those of `iter_nbest`, such as `time_limit`, `threshold` and `solver`.

    Returns
    -------
    list of Ranked
        Solutions, each of which says whether it is proved right for its place.
    """
    if not _is_count(n):
        raise InputError(
            f"n must be a whole number, zero or more, and not {n!r}. For a list without end, use iter_nbest."
        )
    count = min(int(n), sys.maxsize)
    options.setdefault("expected", count)
    return list(islice(iter_nbest(graph, overlap, **options), count))


def iter_nbest(
    graph: FactorGraph | Alternatives,
    overlap: Overlap = None,
    *,
    decoder: str = "exact",
    solver: str | SolverFunction = "auto",
    threshold: float = -inf,
    time_limit: float | None = None,
    iteration_limit: float = inf,
    expected: int | None = None,
    temperature: float = 1.0,
    seed: int | None = 0,
) -> Iterator[Ranked]:
    """The list of `nbest`, each assignment found when it is asked for.

    Parameters
    ----------
    graph, overlap
        As for `nbest`.
    decoder
        "exact"; "yanover_weiss", "hybrid" or "approximate" (Park 2014, chapter 4); or the baseline "no_nms",
        "root_nms", "part_nms" or "sampling".
    solver
        Any exact solver, by name or as a function.
    threshold
        The list ends at scores under this.
    time_limit
        The list ends after so many seconds of searching. If even the best assignment is unproved by then, the list is
        the best one found, with `optimal=False`.
    iteration_limit
        The list ends after so many candidates.
    expected
        How many assignments will be read. It only saves time.
    temperature, seed
        For the decoder "sampling".
    """
    graphs = graph.graphs if isinstance(graph, Alternatives) else (graph,)
    if isinstance(graph, GaussianGraph):
        raise InputError(graph.refusal)
    if not all(isinstance(each, FactorGraph) for each in graphs):
        raise InputError(f"Expected a graph from from_tables, read_graph or bind, and got a {type(graph).__name__}.")
    if decoder not in (*SPLITS, *BASELINES):
        raise InputError(unknown("decoder", decoder, (*SPLITS, *BASELINES)))
    if not (chosen := find_solver(solver)).exact:
        raise SolverError(f'N-best needs an exact solver, and "{chosen.name}" is not. Use solver="auto".')
    if isnan(threshold) or not iteration_limit >= 0 or not 0 < temperature < inf:
        raise InputError(
            "N-best needs a threshold that is a number, an iteration_limit of 0 or more and a temperature above 0, "
            f"and got {threshold}, {iteration_limit} and {temperature}."
        )
    if expected is not None and not _is_count(expected):
        raise InputError(f"expected must be a whole number, zero or more, and not {expected!r}.")
    rules, budget = resolve(graphs, overlap), Budget(checked_limit("time_limit", time_limit))
    if decoder in SPLITS:
        return _timed(_searched(rules, decoder, chosen, budget, threshold, iteration_limit, expected), budget)
    if len(graphs) > 1 or span(graphs[0]).loops or solver != "auto" or not len(graphs[0].variables):
        raise SolverError(
            f'The decoder "{decoder}" traces back from the root of one tree, so it takes no cycles, alternatives or '
            'other solver. Use decoder="exact".'
        )
    return _timed(_traced(rules[0], decoder, budget, threshold, iteration_limit, expected, temperature, seed), budget)


def _is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and bool(value >= 0)


def _timed(found: Iterator[Ranked], budget: Budget) -> Iterator[Ranked]:
    """The same list, with the budget's clock stopped while the caller reads it."""

    def pausing() -> Iterator[Ranked]:
        for solution in found:
            with budget.paused():
                yield solution

    return found if budget.seconds == inf else pausing()


def _searched(
    rules: list[Rules],
    decoder: str,
    solver: Solver,
    budget: Budget,
    threshold: float,
    limit: float,
    expected: int | None,
) -> Iterator[Ranked]:
    graphs, scores, timed = [own.graph for own in rules], list[float](), budget.seconds < inf
    bits, rules = _scaled(rules)
    searches = [(own, spaces(own.graph, solver, budget, threshold * 2.0**bits, expected, scores)) for own in rules]
    stream = candidates(searches, SPLITS[decoder])
    if decoder == "exact" and rules[0].distinct:
        lists = [distinct(*search, index, expected) for index, search in enumerate(searches)]
        stream = lists[0] if len(lists) == 1 else _merged(lists)
    proved, last, unit = True, inf, ldexp(1, -bits)
    try:
        for alternative, value, states, iteration, is_taken in stream:
            if iteration > limit:
                return
            if is_taken:
                last = value if value < last else last  # equal scores may differ in the last digit
                scores.append(last)
                bound = last if proved else scores[0]
                yield Ranked(graphs[alternative], states, unit * last, unit * bound, proved, alternative, iteration)
            elif decoder == "approximate":
                proved = False  # until now it has cut out only the regions of taken poses
            if timed and budget.over:
                return
    except Unproved as stop:
        if (best := stop.solution) and not scores:
            index = [own.graph for own in rules].index(best.graph)
            bound = best.bound if len(graphs) == 1 else inf
            yield Ranked(graphs[index], best.states, unit * best.score, unit * bound, False, index, 1)


def _scaled(rules: list[Rules]) -> tuple[int, list[Rules]]:
    """If the scores of all graphs are tiny: the power of two that brings them to about 1, and their rules after it."""
    bits = min(
        (scaling.bits if (scaling := Scaling.accept(own.graph)) else 0 for own in rules if own.graph.cells.all()),
        default=0,
    )
    return bits, [replace(own, graph=Scaling(own.graph, bits).graph) for own in rules] if bits else rules


def _merged(lists: list[Iterator[Candidate]]) -> Iterator[Candidate]:
    for iteration, candidate in enumerate(merge(*lists, key=lambda each: -each.score), 1):
        yield candidate._replace(iteration=iteration)


def _traced(
    rules: Rules,
    decoder: str,
    budget: Budget,
    threshold: float,
    limit: float,
    expected: int | None,
    temperature: float,
    seed: int | None,
) -> Iterator[Ranked]:
    graph, batch = rules.graph, BATCH if decoder == "part_nms" else min(expected or BATCH, BATCH)
    if not graph.variables.sizes.all() or (best := (messages := TreeMessages(graph, span(graph))).total()) == -inf:
        return
    if decoder == "sampling":
        batches = baselines.sampling(messages, batch, temperature, seed)
    else:
        batches = (
            baselines.root_nms(messages, batch, rules) if decoder == "root_nms" else baselines.no_nms(messages, batch)
        )
    taken: list[Taken] = []
    seen = 0
    for poses in batches:
        fresh = baselines.part_nms(poses, rules, taken) if decoder == "part_nms" else np.ones(len(poses), bool)
        for states, value, is_fresh in zip(poses, _scores(graph, poses).tolist(), fresh, strict=True):
            seen += 1
            if seen > limit or value < threshold or (seen > 1 and budget.seconds < inf and budget.over):
                return
            if is_fresh:
                proved = seen == 1 and decoder != "sampling"
                yield Ranked(graph, states.copy(), value, value if proved else max(best, value), proved, 0, seen)


def _scores(graph: FactorGraph, poses: np.ndarray) -> np.ndarray:
    scores = np.array([table_scores(graph.packed, states).sum() for states in np.ascontiguousarray(poses)])
    for factor in graph.factors:
        scores += factor.entries([poses[:, variable] for variable in factor.scope])
    return scores
