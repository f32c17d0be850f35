"""From a bound model to points: each output's position in each frame, and its variance."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgmtrack.compiler.arithmetic import by_state
from pgmtrack.compiler.bound import bound_model, outputs
from pgmtrack.data.pose import SMALLEST_SIZE, body_sizes
from pgmtrack.dsl.node import Node
from pgmtrack.errors import ModelError
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.sums.inference import marginals
from pgmtrack.solvers.sums.marginals import Marginals

MODE_RADIUS, MODE_STEPS = 0.15, 3  # the first in body sizes; chosen on J-HMDB's training clips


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
    return _means(marginals(averageable(graph)))


def averageable(graph: FactorGraph | Alternatives) -> FactorGraph:
    if isinstance(graph, Alternatives) or any(
        len(node.scope) > 1 for node in bound_model(graph).model.outputs.values()
    ):
        raise ModelError('ESTIMATE = "mean" needs outputs of one variable each, and no pg.one_of. Leave it out.')
    return graph


def _means(found: Marginals) -> PointEstimates:
    means, variances = {}, {}
    for name, node in bound_model(found.graph).output_nodes().items():
        probabilities, values = _weighed(found, node)
        means[name] = probabilities @ values  # (frames, 1, entries)
        variances[name] = (probabilities @ np.square(values - means[name])).sum(axis=-1)
    joints = _joints({name: mean.shape[2:] for name, mean in means.items()})
    xy, variance = (np.concatenate([own[joint] for joint in joints], axis=1) for own in (means, variances))
    return PointEstimates(joints, xy, variance, _presence(means, variance))


def mode_estimate(found: Marginals) -> PointEstimates:
    """For each output and frame, the point with the most probability near it.

    A mean would lie between two rival places, where the joint surely is not. The variance does count the rival.
    """
    means, bound = _means(found), bound_model(found.graph)
    xy, variance, nodes = means.xy.copy(), means.variance.copy(), bound.output_nodes()
    sizes = body_sizes(means.xy)
    size = max(float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0, SMALLEST_SIZE)
    for at, joint in enumerate(means.joints):
        probabilities, values = _weighed(found, nodes[joint])
        shift = densest(values, np.nan_to_num(probabilities[:, 0]), size) - means.xy[:, at]  # NaN where the mean is
        xy[:, at] += shift
        variance[:, at] += np.square(shift).sum(axis=-1)
    return replace(means, xy=xy, variance=variance)


def densest(xy: np.ndarray, probabilities: np.ndarray, size: float) -> np.ndarray:
    """(frames, 2), from states' places (frames, states, 2) and probabilities (frames or 1, states), by mean shift."""
    points = (xy / (MODE_RADIUS * size)).astype(np.float32)

    def nearness(others: np.ndarray) -> np.ndarray:
        across, down = (others[:, :, None, axis] - points[:, None, :, axis] for axis in range(2))
        return np.exp(-0.5 * np.minimum(across**2 + down**2, 100)) * (probabilities[:, None] + 1e-12).astype(np.float32)

    mode = np.take_along_axis(points, nearness(points).sum(axis=2).argmax(axis=1)[:, None, None], axis=1)
    for _ in range(MODE_STEPS):
        shares = nearness(mode)
        mode = shares @ points / shares.sum(axis=2, keepdims=True)
    return MODE_RADIUS * size * mode[:, 0]


def _weighed(found: Marginals, node: Node) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities (frames, 1, states) and the values (frames, states, entries) of an output."""
    bound = bound_model(found.graph)
    values, probabilities = bound.evaluator.array(node), np.ones((1, 1, 1))
    variable = node.scope[0].name if node.scope else None
    if variable:
        probabilities = np.atleast_2d(found[variable])[:, None]
    values = by_state(values, bound.evaluator.lead(bound.model.variables[variable]) if variable else (1, 1))
    values = values.reshape(*values.shape[:2], -1)
    if np.isnan(values).any():
        return _among_known(probabilities, values), np.nan_to_num(values)
    return probabilities, values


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
