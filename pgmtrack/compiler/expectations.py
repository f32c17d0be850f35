"""The gradient of log Z: every term's gradient, weighed by the probabilities of its states.

A table that frames share is weighed once, by the sum of their joints. A spring is weighed by its moments, in time
linear in places. Any other term is taken in blocks, so that no table is larger than the cache.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from pgmtrack.compiler.arithmetic import LEAD, as_state_array, by_state, compute, numeric
from pgmtrack.compiler.derivatives import Backward, added_at, summed_to
from pgmtrack.compiler.evaluation import Evaluator, apply_kernel
from pgmtrack.compiler.quadratics import Quadratic, is_leaf, is_position
from pgmtrack.dsl.node import Member, Node, walk
from pgmtrack.graph.spring import Spring
from pgmtrack.solvers.sums.marginals import Marginals

Seeds = list[tuple[Node, np.ndarray]]  # nodes of at most one variable, with multipliers over all frames and states

_BLOCK, _WHOLE = 2**17, 2**22  # entries that are weighed at a time, and of the largest joint that is made at once
# A separable quadratic's expectation is a weighted sum of its values at these displacements.
_PROBES = np.array([[0.0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
_WEIGHTS_OF_PROBES = np.linalg.inv([[1, x, x * x, y, y * y] for x, y in _PROBES])


def _of_one(node: Node) -> bool:
    return len(node.scope) <= 1


@dataclass(eq=False)
class _Block:
    """Values (frames, rows, the last variable's states, *item), where each row has a state of the other variables."""

    whole: Evaluator
    leads: Mapping[Member, tuple[int, int]]
    rows: Mapping[Member, np.ndarray]
    span: slice  # of the frames
    is_leaf: Callable[[Node], bool] = _of_one
    known: dict[Node, Any] = field(default_factory=dict)

    @property
    def frames(self) -> int:
        return self.whole.frames

    def value(self, node: Node) -> Any:
        if node not in self.known:
            self.known[node] = self._compute(node)
        return self.known[node]

    def array(self, node: Node) -> np.ndarray:
        return as_state_array(node, numeric(node, self.value(node)))

    def _compute(self, node: Node) -> Any:
        if not node.varying:
            return self.whole.value(node)
        if node.op == "kernel" and not self.is_leaf(node):
            return apply_kernel(node, [self.array(arg) for arg in node.args])
        if not self.is_leaf(node):
            return compute(node, [self.value(arg) for arg in node.args], self.frames)
        values = self.whole.array(node)
        values = values[self.span] if len(values) > 1 else values
        if not node.scope:
            return values
        values = by_state(values, self.leads[node.scope[0]])
        return values[:, self.rows[node.scope[0]], None] if node.scope[0] in self.rows else values[:, None]

    def seed(self, node: Node, multiplier: np.ndarray, into: dict[Node, np.ndarray]) -> None:
        """Add a leaf's multiplier to what it has over all frames and states."""
        shape = self.whole.array(node).shape
        lead = self.leads[node.scope[0]] if node.scope else (1, 1)
        if node not in into:
            into[node] = np.zeros((shape[0], *lead, *shape[LEAD:]))
        target = into[node][self.span if shape[0] > 1 else slice(None)]
        if node.scope and node.scope[0] in self.rows:
            index = np.arange(len(target))[:, None, None], self.rows[node.scope[0]][:, None]
            added_at(by_state(target, lead), index, multiplier)
        else:
            target += multiplier.reshape(target.shape)


@dataclass(frozen=True, eq=False)
class Weighing:
    """Terms over the same variables, in some frames."""

    marginals: Marginals
    evaluator: Evaluator
    wanted: Callable[[Node], bool]
    parts: Sequence[Node]
    leads: Mapping[Member, tuple[int, int]]  # of the scope, in order
    scopes: np.ndarray  # (frames, variables), in the graph

    def seeds(self) -> Seeds:
        if len(self.leads) > 1:
            return self._through(self._blocks())
        chances = self._chances().reshape(len(self.scopes), *next(iter(self.leads.values()), (1, 1)))
        return [(part, _in_frames(chances, self.evaluator.array(part).shape)) for part in self.parts]

    def spring_seeds(self, quadratic: Quadratic, springs: Sequence[Spring]) -> Seeds:
        """`springs` has the factor of each frame."""
        (a, b), (types, others, _) = quadratic.scope, springs[0].coefficients.shape
        probes = np.tile(_PROBES, (types, 1))[None, :, None]
        known = {}
        for node in walk(self.parts, lambda node: not is_leaf(node)):
            if node.op == "offset":
                known[node] = probes
            elif is_position(node):
                known[node] = probes * springs[0].grids[1].pyramid.steps[0] * (node.scope[0] == b)
        leads, rows = {a: (types, 1), b: (others, 1)}, {a: np.arange(types).repeat(len(_PROBES))}
        weights = np.array([self.marginals.moments(spring) for spring in springs]) @ _WEIGHTS_OF_PROBES
        block = _Block(self.evaluator, leads, rows, slice(len(springs)), is_leaf, known)
        return self._through(iter([(block, weights.swapaxes(2, 3).reshape(len(springs), -1, others))]))

    def _through(self, blocks: Iterator[tuple[_Block, np.ndarray]]) -> Seeds:
        found: dict[Node, np.ndarray] = {}
        for block, chances in blocks:
            leaves = Backward(block, self.wanted).run(((part, chances) for part in self.parts), block.is_leaf)
            for node, multiplier in leaves.items():
                block.seed(node, multiplier, found)
        return list(found.items())

    def _chances(self) -> np.ndarray:
        """Those of one variable, or of none. A series has them evenly spaced, so they need no copy."""
        if not self.leads:
            return np.ones(len(self.scopes))
        variables, steps = self.marginals.variables, np.diff(self.marginals.variables.starts[self.scopes[:, 0]])
        if not len(steps) or steps[0] <= 0 or (steps != steps[0]).any():
            return self.marginals.joints(self.scopes)
        first, size = variables.starts[self.scopes[0, 0]], variables.sizes[self.scopes[0, 0]]
        windows = np.lib.stride_tricks.sliding_window_view(self.marginals.probabilities, size)
        return windows[first :: steps[0]][: len(self.scopes)]

    def _blocks(self) -> Iterator[tuple[_Block, np.ndarray]]:
        sizes = [math.prod(lead) for lead in self.leads.values()]
        cells, count, paths = math.prod(sizes), len(self.scopes), self.parts[0].on_paths
        leaves = (node for node in walk(self.parts, lambda node: not _of_one(node)) if _of_one(node) and node.varying)
        pooled = cells <= _WHOLE and (paths or all(len(self.evaluator.array(leaf)) == 1 for leaf in leaves))
        frames_at_once = count if pooled else max(1, _BLOCK // cells)
        rows_at_once = max(1, _BLOCK // (sizes[-1] * (self.evaluator.frames if paths else 1)))
        for first in range(0, count, frames_at_once):
            span = slice(first, min(first + frames_at_once, count))
            if cells <= _WHOLE:
                joints = _joints(self.marginals, self.scopes[span], pooled).reshape(-1, cells // sizes[-1], sizes[-1])
            else:
                logs = self.marginals.log_joint(self.scopes[first].tolist())
                axes = [self.scopes[first].tolist().index(variable) for variable in logs.scope]
            for start in range(0, cells // sizes[-1], rows_at_once):
                rows = np.unravel_index(np.arange(start, min(start + rows_at_once, cells // sizes[-1])), sizes[:-1])
                if cells <= _WHOLE:
                    chances = joints[:, start : start + rows_at_once]
                else:
                    states = [*(own[:, None] for own in rows), np.arange(sizes[-1])]
                    chances = np.exp(logs.entries([states[axis] for axis in axes]))[None]
                chosen = dict(zip(self.leads, rows, strict=False))
                yield _Block(self.evaluator, self.leads, chosen, slice(None) if paths else span), chances


def _joints(marginals: Marginals, scopes: np.ndarray, pooled: bool) -> np.ndarray:
    """Where an entry of a field meets itself, as in `x[:, None] != x`, all its probability is on the diagonal."""
    for first, second in combinations(range(scopes.shape[1]), 2):
        if (same := scopes[:, first] == scopes[:, second]).any():
            joints = np.zeros((1 if pooled else len(scopes), *marginals.variables.sizes[scopes[0]]))
            fewer = _joints(marginals, np.delete(scopes[same], second, axis=1), pooled)
            diagonal = np.eye(joints.shape[1 + first]).reshape(
                [size if axis in (first, second) else 1 for axis, size in enumerate(joints.shape[1:])]
            )
            joints[[0] if pooled else same] = np.expand_dims(fewer, second - scopes.shape[1]) * diagonal
            if not same.all():
                joints[[0] if pooled else ~same] += _joints(marginals, scopes[~same], pooled)
            return joints
    return marginals.joints(scopes, pooled)


def _in_frames(chances: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For a value of this shape, which may have one frame for all, or further frames that don't count."""
    if shape[0] <= len(chances):
        return summed_to(chances, shape)
    return np.concatenate([chances, np.zeros((shape[0] - len(chances), *chances.shape[1:]))])
