"""The many good assignments of one graph that detection and negative mining need: one per peak of its first variable.

On a tree, one pass of messages scores every state of that variable, and peaks are traced back together. Any other
graph or solver takes a solve per peak.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Protocol

import numpy as np

from pgmtrack.compiler.bound import bound_model
from pgmtrack.errors import InfeasibleError
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.grid import Grid
from pgmtrack.graph.kernels.boxes import iou, local_maxima
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.states import States
from pgmtrack.solvers.elimination.backtracking import first_scores, trace_from
from pgmtrack.solvers.elimination.forest import Forest, TreeMessages, span
from pgmtrack.solvers.solving import solve

SAME_PEAK = 0.5  # windows that overlap by more than this are taken for one peak, where peaks are solved for one by one


class Peaks(Protocol):
    def best(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The scores, falling, and the assignments (n, variables) of the `count` best peaks, or of all if fewer."""


def feasible_graphs(bound: FactorGraph | Alternatives) -> list[FactorGraph]:
    """The alternatives in which every variable has a state. On a picture smaller than the model there are none."""
    graphs = bound.graphs if isinstance(bound, Alternatives) else (bound,)
    return [graph for graph in graphs if graph.variables.sizes.all()]


def with_unaries(graph: FactorGraph, scores: dict[int, np.ndarray]) -> FactorGraph:
    """The graph with a score added to each state of some variables."""
    more = [Dense((variable,), values.astype(graph.dtype, copy=False).ravel()) for variable, values in scores.items()]
    return replace(graph, factors=(*graph.factors, *more))


def peaks(graph: FactorGraph, floor: float, solver: str = "auto") -> Peaks:
    """The peaks of a bound model that score above `floor`."""
    forest, bound = span(graph), bound_model(graph)
    domain = bound.evaluator.domain(next(iter(bound.model.variables.values())))
    if forest.loops or solver not in ("auto", "tree"):
        return _Solved(_one_by_one(graph, domain, floor, solver))
    return _Traced(graph, forest, domain, floor)


class _Traced:
    def __init__(self, graph: FactorGraph, forest: Forest, domain: States, floor: float) -> None:
        self.messages = TreeMessages(graph, forest)
        beliefs, shift = first_scores(self.messages)
        by_type = beliefs.reshape(-1, domain.count)
        scores = by_type.max(axis=0)
        floor = floor - shift if shift > -np.inf else np.inf
        places = (
            local_maxima(scores, domain.shapes, floor) if isinstance(domain, Grid) else np.flatnonzero(scores > floor)
        )
        self.by_type, self.places, self.scores, self.shift = by_type, places, scores[places], shift

    def best(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Only these are ranked, since every place of a flat region is a peak."""
        scores, types = self.scores, self.by_type
        least = np.sort(scores)[-count] if 0 < count < len(scores) else -np.inf  # ties make np.partition slow
        chosen = np.concatenate([np.flatnonzero(scores > least), np.flatnonzero(scores == least)[:count]])
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")[:count]]
        places = self.places[chosen]
        states = types[:, places].argmax(axis=0) * types.shape[1] + places
        return scores[chosen].astype(float) + self.shift, trace_from(self.messages, states)


class _Solved:
    def __init__(self, solutions: Iterator[Solution]) -> None:
        self.coming = solutions
        self.scores: list[float] = []
        self.states: list[np.ndarray] = []

    def best(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        for solution in islice(self.coming, max(0, count - len(self.scores))):
            self.scores.append(solution.score)
            self.states.append(solution.states)
        return np.array(self.scores[:count]), np.array(self.states[:count], np.int64)


def _one_by_one(graph: FactorGraph, domain: States, floor: float, solver: str) -> Iterator[Solution]:
    allowed = np.zeros(graph.variables.sizes[0]).reshape(-1, domain.count)
    with suppress(InfeasibleError):
        while (solution := solve(with_unaries(graph, {0: allowed}), solver)).score > floor:
            yield solution
            place = solution.states[0] % domain.count
            near = iou(domain["box"][0, place], domain["box"][0]) > SAME_PEAK if isinstance(domain, Grid) else place
            allowed[:, near] = -np.inf
