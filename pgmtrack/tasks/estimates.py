"""From a bound model to points: each output's position in each frame, and its variance."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgmtrack.compiler.arithmetic import by_state
from pgmtrack.compiler.bound import bound_model, outputs
from pgmtrack.errors import ModelError
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.sums.inference import marginals


@dataclass(frozen=True, eq=False)
class PointEstimates:
    """The outputs of one graph that are points."""

    joints: tuple[str, ...]
    xy: np.ndarray  # (frames, joints, 2), pixels
    variance: np.ndarray  # (frames, joints): the mean squared distance to `xy` of the states that could replace it
    presence: np.ndarray  # (frames, joints): the model's own output "likelihood", for the pose or each joint, or 1
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of each variable's best state

    def select(self, joints: tuple[str, ...]) -> "PointEstimates":
        own = slice(None) if joints == self.joints else [self.joints.index(joint) for joint in joints]
        return replace(
            self, joints=joints, xy=self.xy[:, own], variance=self.variance[:, own], presence=self.presence[:, own]
        )


def best_estimate(solution: Solution) -> PointEstimates:
    """The outputs of a solution. A variable's variance is that of its states while the others keep theirs."""
    bound, graph = bound_model(solution.graph), solution.graph
    values = outputs(solution)
    joints = _joints({name: np.shape(value)[bound.model.temporal :] for name, value in values.items()})
    xy = np.stack([values[joint] for joint in joints], axis=-2).reshape(-1, len(joints), 2)
    variance, positions, probabilities = np.zeros(xy.shape[:2]), state_positions(graph), _conditionals(solution)
    for at, joint in enumerate(joints):
        if joint in positions:
            own = np.array([probabilities[index] for index in np.atleast_1d(graph.variables.find(joint))])
            variance[:, at] = (own * np.square(positions[joint] - xy[:, at, None]).sum(axis=-1)).sum(axis=-1)
    columns = {name: vars(solution[name]) for name in bound.model.variables}
    return PointEstimates(joints, xy, variance, _presence(values, variance), columns)


def mean_estimate(graph: FactorGraph | Alternatives) -> PointEstimates:
    """Each output's mean under the exact marginals, which is finer than a variable's candidates."""
    if isinstance(graph, Alternatives) or any(
        len(node.scope) > 1 for node in bound_model(graph).model.outputs.values()
    ):
        raise ModelError('ESTIMATE = "mean" needs outputs of one variable each, and no pg.one_of. Leave it out.')
    bound, found = bound_model(graph), marginals(graph)
    means, variances = {}, {}
    for name, node in bound.output_nodes().items():
        values, probabilities = bound.evaluator.array(node), np.ones((1, 1, 1))
        variable = node.scope[0].name if node.scope else None
        if variable:
            probabilities = np.atleast_2d(found[variable])[:, None]
        values = by_state(values, bound.evaluator.lead(bound.model.variables[variable]) if variable else (1, 1))
        values = values.reshape(*values.shape[:2], -1)
        if np.isnan(values).any():
            probabilities, values = _among_known(probabilities, values), np.nan_to_num(values)
        means[name] = probabilities @ values  # (frames, 1, entries)
        variances[name] = (probabilities @ np.square(values - means[name])).sum(axis=-1)
    joints = _joints({name: mean.shape[2:] for name, mean in means.items()})
    xy, variance = (np.concatenate([own[joint] for joint in joints], axis=1) for own in (means, variances))
    return PointEstimates(joints, xy, variance, _presence(means, variance))


def _among_known(probabilities: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The probabilities without the states whose value is NaN; all NaN in a frame where those are the more likely."""
    known = probabilities * ~np.isnan(values).any(axis=-1)[:, None]
    share = known.sum(axis=-1, keepdims=True)
    return known / np.where(share >= 0.5, share, np.nan)


def _presence(values: Mapping[str, np.ndarray], like: np.ndarray) -> np.ndarray:
    own = values.get("likelihood", np.ones(len(like)))
    if np.size(own) not in (len(like), like.size):
        raise ModelError('The output "likelihood" must be one number, or one for each joint.')
    return np.broadcast_to(np.reshape(own, (len(like), -1)), like.shape)


def _joints(shapes: Mapping[str, tuple[int, ...]]) -> tuple[str, ...]:
    """The outputs that are points."""
    if joints := tuple(name for name, shape in shapes.items() if shape == (2,) and name != "likelihood"):
        return joints
    raise ModelError("This model has no joints to track. Give its variables an xy column, or name points in outputs=.")


def state_positions(graph: FactorGraph) -> dict[str, np.ndarray]:
    """The xy (frames or 1, states, 2) of each variable that has one, repeated for each of its types."""
    bound, positions = bound_model(graph), {}
    for name, variable in bound.model.variables.items():
        domain, types = bound.evaluator.domain(variable), variable.data.types
        if "xy" in domain:
            positions[name] = domain["xy"] if types == 1 else np.tile(domain["xy"], (1, types, 1))
    return positions


def _conditionals(solution: Solution) -> list[np.ndarray]:
    """For each variable, the probability of its states if all the others keep theirs."""
    scores = [np.zeros(size) for size in solution.graph.variables.sizes]
    for factor in solution.graph:
        chosen = [solution.states[variable, None] for variable in factor.scope]
        for axis, variable in enumerate(factor.scope):
            scores[variable] += factor.entries([*chosen[:axis], np.arange(factor.shape[axis]), *chosen[axis + 1 :]])
    probabilities = [np.exp(own - own.max()) for own in scores]
    return [own / own.sum() for own in probabilities]
