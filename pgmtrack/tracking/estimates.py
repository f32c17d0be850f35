"""From a bound model to points: each output's place in each frame, and how far its margins leave it in doubt."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgmtrack.compiler.bound import Bound, bound_model, outputs
from pgmtrack.errors import ModelError
from pgmtrack.graph.clamping import clamp
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.inference import marginals
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.solvers.solving import solve

STEPS_PER_FRAME = 2e7  # of a solver, about 20 ms; a window that needs more keeps its best answer, unproved
LEAST_STEPS = 5e8

Pins = Mapping[tuple[str, int], np.ndarray]  # a point for a joint in the graph's frame of that number


@dataclass(frozen=True, eq=False)
class Estimate:
    joints: tuple[str, ...]
    xy: np.ndarray  # (frames, joints, 2), pixels
    variance: np.ndarray  # (frames, joints): the mean squared distance to `xy` of the states that could replace it
    proved: bool = True
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    presence: np.ndarray | float = 1.0  # (frames,): the model's own output "likelihood", if it has one

    def select(self, joints: tuple[str, ...]) -> "Estimate":
        own = slice(None) if joints == self.joints else [self.joints.index(joint) for joint in joints]
        return replace(self, joints=joints, xy=self.xy[:, own], variance=self.variance[:, own])


def solve_bounded(graph: FactorGraph | Alternatives, solver: str | SolverFunction, frames: int) -> Solution:
    """Solve within a number of steps, so that a hard graph neither hangs nor gives another answer on another run."""
    return solve(graph, solver, step_limit=max(LEAST_STEPS, STEPS_PER_FRAME * frames))


def pinned(graph: FactorGraph | Alternatives, pins: Pins) -> FactorGraph | Alternatives:
    """The graph in which each pinned variable may take only the states nearest to its pins."""
    if isinstance(graph, Alternatives):
        return Alternatives(tuple(pinned(each, pins) for each in graph.graphs))  # type: ignore[misc]
    places = _places(graph)
    misses: dict[Hashable, np.ndarray] = {}
    for (joint, frame), point in pins.items():
        if joint in places:
            key = (joint, frame) if joint in graph.variables.series else joint
            xy = places[joint][frame % len(places[joint])]
            misses[key] = misses.get(key, 0) + np.linalg.norm(xy - point, axis=-1)
    return clamp(graph, {key: miss <= miss.min() + 1e-3 for key, miss in misses.items()}) if misses else graph


def best_estimate(solution: Solution) -> Estimate:
    """The outputs of a solution. A variable's doubt comes from its margins while the others stay as they are."""
    bound, graph = bound_model(solution), solution.graph
    values = outputs(solution)
    points = {name: xy for name, xy in values.items() if np.shape(xy)[bound.model.temporal :] == (2,)}
    if not points:
        raise ModelError(
            "This model has no joints to track. Give its variables an xy column, or name points in outputs=."
        )
    xy = np.stack(list(points.values()), axis=-2).reshape(-1, len(points), 2)
    variance, places, odds = np.zeros(xy.shape[:2]), _places(graph), _conditionals(solution)
    for at, joint in enumerate(points):
        if joint in places:
            own = np.array([odds[index] for index in np.atleast_1d(graph.variables.find(joint))])
            variance[:, at] = (own * np.square(places[joint] - xy[:, at, None]).sum(axis=-1)).sum(axis=-1)
    columns = {name: vars(solution[name]) for name in bound.model.variables}
    return Estimate(tuple(points), xy, variance, solution.optimal, columns, values.get("likelihood", 1.0))


def mean_estimate(graph: FactorGraph | Alternatives) -> Estimate:
    """Each variable's mean place under the exact marginals, which is finer than its candidates."""
    if isinstance(graph, Alternatives) or _source(graph).model.outputs or not (places := _places(graph)):
        raise ModelError('ESTIMATE = "mean" averages the xy of variables, so it can\'t go with pg.one_of or outputs=.')
    found = marginals(graph)
    means, variances = [], []
    for joint, xy in places.items():
        odds = np.atleast_2d(found[joint])[:, None]
        means.append(odds @ xy)
        variances.append((odds @ np.square(xy - means[-1])).sum(axis=-1))
    return Estimate(tuple(places), np.concatenate(means, axis=1), np.concatenate(variances, axis=1))


def _source(graph: FactorGraph) -> Bound:
    assert isinstance(graph.source, Bound)
    return graph.source


def _places(graph: FactorGraph) -> dict[str, np.ndarray]:
    """The xy (frames or 1, states, 2) of each variable that has one, repeated for each of its types."""
    bound, places = _source(graph), {}
    for name, variable in bound.model.variables.items():
        domain, types = bound.evaluator.domain(variable), variable.data.types
        if "xy" in domain:
            places[name] = domain["xy"] if types == 1 else np.tile(domain["xy"], (1, types, 1))
    return places


def _conditionals(solution: Solution) -> list[np.ndarray]:
    """For each variable, the probability of its states if all the others keep theirs."""
    scores = [np.zeros(size) for size in solution.graph.variables.sizes]
    for factor in solution.graph:
        chosen = [solution.states[variable, None] for variable in factor.scope]
        for axis, variable in enumerate(factor.scope):
            scores[variable] += factor.entries([*chosen[:axis], np.arange(factor.shape[axis]), *chosen[axis + 1 :]])
    odds = [np.exp(own - own.max()) for own in scores]
    return [own / own.sum() for own in odds]
