"""A positive example's truth on a bound model: the assignments that agree with it, and the mistakes that rival them.

Each state of a variable agrees with the truth to a degree, from 1 for exactly down to 0.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import Bound, bound_model
from pgmtrack.compiler.peaks import feasible_graphs, peaks, with_unaries
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InfeasibleError, InputError, ModelError, unknown
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.kernels.boxes import iou, touched
from pgmtrack.graph.scoring import score
from pgmtrack.graph.solution import Solution
from pgmtrack.learning.examples import Example
from pgmtrack.solvers.solving import solve

Agreements = dict[str, np.ndarray]  # per variable, (types or 1, places)

TRUE = 0.65  # the least agreement of a true state: between the 0.6 of Yang and Ramanan and the 0.7 of Felzenszwalb
RIGHT, WRONG = 0.5, 0.1  # the agreements between which a variable's error rises from 0 to 1
REACH = 0.14  # of the true points' extent; a point this far off agrees as little as a window that just misses
FIRST_PULL = 1.0  # the score per unit of agreement, in choosing an assignment before any template is trained
MISTAKES_PER_GRAPH = 2
NEAR, INSIDE = 0.3, 0.5  # a box is no background if it has this IoU with an instance, or this share of itself in one


def complete(model: AnyModel, example: Example, weights: Mapping[Any, Any] | None = None) -> Solution | None:
    """The best solution that agrees with a positive example, or None if none does."""
    bound = bind(model, weights, **example.inputs)
    solution = best_true(agreements(feasible_graphs(bound), example), example, FIRST_PULL)
    if solution and isinstance(bound, Alternatives):
        return replace(solution, alternative=bound.graphs.index(solution.graph))
    return solution


def agreements(graphs: Sequence[FactorGraph], example: Example) -> dict[FactorGraph, Agreements]:
    return {graph: _agreements(bound_model(graph), example) for graph in graphs}


def best_true(graphs: Mapping[FactorGraph, Agreements], example: Example, pull: float) -> Solution | None:
    """The best assignment of true states and the example's types, where each unit of agreement adds `pull`."""
    solutions = []
    for graph, agreeing in graphs.items():
        scores = {name: np.where(values >= TRUE, pull * values, -np.inf) for name, values in agreeing.items()}
        for name, kind in example.types.items():
            others = np.arange(bound_model(graph).model.variables[name].data.types) != kind
            scores[name] = np.where(others[:, None], -np.inf, scores.get(name, 0))
        with suppress(InfeasibleError):
            solutions.append((solve(_with_scores(graph, scores)), graph))
    if not solutions:
        return None
    best, graph = max(solutions, key=lambda found: found[0].score)
    return Solution(graph, best.states, score(graph, best.states), np.inf, False)


def mistakes(graph: FactorGraph, agreeing: Agreements, margin: float, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The best assignments whose score plus `margin` times their errors is above `floor`, with those sums."""
    errors = {name: ((RIGHT - values) / (RIGHT - WRONG)).clip(0, 1) for name, values in agreeing.items()}
    scores = {name: margin * error for name, error in errors.items()}
    return peaks(_with_scores(graph, scores), floor).best(MISTAKES_PER_GRAPH)


def outside(graph: FactorGraph, regions: np.ndarray | None) -> FactorGraph:
    """The graph without the assignments whose output "box" is on one of the regions (n, 4)."""
    if regions is None or not len(regions):
        return graph
    variable, candidates = _candidates(bound_model(graph), "box", regions[0])
    barred = np.stack([touched(boxes, regions, NEAR, INSIDE) for boxes in candidates])
    return _with_scores(graph, {variable: np.where(barred, -np.inf, 0)})


def _with_scores(graph: FactorGraph, scores: Mapping[str, np.ndarray]) -> FactorGraph:
    """Add arrays (types or 1, places or 1) to the variables of those names."""
    bound, unaries = bound_model(graph), {}
    for index, (name, variable) in enumerate(bound.model.variables.items()):
        if name in scores:
            unaries[index] = np.broadcast_to(scores[name].astype(graph.dtype), bound.evaluator.lead(variable))
    return with_unaries(graph, unaries)


def _agreements(bound: Bound, example: Example) -> Agreements:
    """Boxes agree by their intersection over union. A box under a variable's name is that of the variable's window."""
    truth = {name: np.asarray(value, float) for name, value in (example.truth or {}).items()}
    truth = {name: value for name, value in truth.items() if np.isfinite(value).all()}
    points = np.array([value for value in truth.values() if value.shape == (2,)])
    found: dict[str, np.ndarray] = {}
    for name, value in truth.items():
        variable, candidates = _candidates(bound, name, value)
        if value.shape == (4,):
            agreement = np.stack([iou(value, boxes) for boxes in candidates])
        else:
            reach = REACH * max(np.ptp(points, axis=0).max(), 1)
            agreement = (1 - np.linalg.norm(candidates - value, axis=-1) / reach).clip(0)
        found[variable] = np.minimum(found[variable], agreement) if variable in found else agreement
    return found


def _candidates(bound: Bound, name: str, truth: np.ndarray) -> tuple[str, np.ndarray]:
    """The variable behind a name of the truth, and what each of its states would put there: (types or 1, places, n)."""
    variables, outputs = bound.model.variables, bound.output_nodes()
    if name in variables and (truth.shape == (4,) or name not in outputs):
        return name, bound.evaluator.domain(variables[name])["box" if truth.shape == (4,) else "xy"]
    if name not in outputs:
        raise InputError(f"The labels don't fit the model. {unknown('output', name, outputs)}")
    if len(outputs[name].scope) != 1:
        raise ModelError(f'To be trained against, the output "{name}" must depend on exactly one variable.')
    candidates = bound.evaluator.array(outputs[name])[0]
    if candidates.shape[2:] != truth.shape:
        raise InputError(f'The output "{name}" has shape {candidates.shape[2:]}, and its label {truth.shape}.')
    return outputs[name].scope[0].name, candidates
