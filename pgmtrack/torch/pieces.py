"""The pieces in which a batch is worked on: one example as its own graph, or a stack of them as one graph.

Either takes a score to add to each state, which is how truth, the hinge's loss and perturbations come in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pgmtrack.compiler.bound import Bound, bound_model
from pgmtrack.compiler.gradient import gradients
from pgmtrack.dsl.weights import Key
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.packed import table_scores
from pgmtrack.graph.scoring import score
from pgmtrack.graph.semiring import SUM
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.summed import Summed
from pgmtrack.graph.tables import Tables
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import Elimination, find_order
from pgmtrack.solvers.elimination.forest import Forest, Messages, span
from pgmtrack.solvers.elimination.kernels.forest import sends_down
from pgmtrack.solvers.elimination.kernels.odds import log_totals
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.sums.inference import marginals
from pgmtrack.solvers.sums.joints import BucketJoints, Joints, MessageJoints, ScaledJoints
from pgmtrack.solvers.sums.marginals import Found, Marginals
from pgmtrack.solvers.sums.scaled import ascend_in_odds
from pgmtrack.torch.inputs import add_gradient
from pgmtrack.torch.stacking import Stacking, share_name, source


class Totals(NamedTuple):
    """Where a piece adds its gradients: its own for the weights, and a tree for the inputs that need any."""

    weights: dict[Key, Any]
    inputs: dict[str, Any]

    def add_weights(self, found: dict[Key, np.ndarray], scale: float) -> None:
        self.weights.update({key: self.weights.get(key, 0) + scale * own for key, own in found.items()})


class Sums(NamedTuple):
    """Each is worked out when it is asked for. An infeasible example has a log Z of -inf."""

    log_z: Callable[[], np.ndarray]  # (examples,)
    marginals: Callable[[], Marginals]
    method: str


@dataclass(frozen=True, eq=False)
class Piece:
    """One example."""

    graph: FactorGraph
    examples: slice

    @property
    def count(self) -> int:
        return self.examples.stop - self.examples.start

    @property
    def names(self) -> list[str]:
        model = bound_model(self.graph).model
        return [*model.variables, *model.fields]

    def indices(self, name: str) -> np.ndarray:
        """The graph's variables behind a name: (examples,), (examples, frames) or (examples, *field)."""
        return np.asarray(self.graph.variables.find(name))[None]

    def plus(self, scores: np.ndarray | None, dtype: DTypeLike = np.float64) -> FactorGraph:
        """The graph with a score added to each of all its states."""
        if scores is None:
            return self.graph
        tables, starts, each = self.graph.tables, self.graph.variables.starts, np.arange(len(self.graph.variables) + 1)
        joined = Tables.join([tables.ungrouped, Tables(each, each[:-1], starts[:-1], scores)], dtype)
        return replace(self.graph, tables=joined.with_groups(tables.groups))

    def solver(self, asked: str) -> str:
        return asked

    def sums(self, scores: np.ndarray | None, method: str) -> Sums:
        found = marginals(self.plus(scores), method)
        return Sums(lambda: np.array([found.log_z]), lambda: found, found.method)

    def scores(self, states: np.ndarray) -> np.ndarray:
        """Each example's, under an assignment."""
        return np.array([score(self.graph, states)])

    def add_gradient(self, answer: Marginals | np.ndarray, shares: np.ndarray, totals: Totals) -> None:
        """That of log Z under marginals, or of the score of an assignment, times each example's share."""
        found = gradients(answer if isinstance(answer, Marginals) else _solution(self.graph, answer), totals.inputs)
        totals.add_weights(found.weights, shares[0])
        add_gradient(totals.inputs, self.examples, found.inputs, shares[0])


@dataclass(frozen=True, eq=False)
class Stack(Piece):
    """Examples as the frames of one clip, without the factors that join one example to the next."""

    stacking: Stacking
    uncut: FactorGraph

    @classmethod
    def of(cls, uncut: FactorGraph, examples: slice, stacking: Stacking) -> "Stack":
        (starts, variables), tables = uncut.scopes, uncut.tables
        owners = variables // (len(uncut.variables) // (examples.stop - examples.start))
        inside = owners[starts[:-1]] == owners[starts[1:] - 1]
        factors = tuple(factor for factor, own in zip(uncut.factors, inside[len(tables) :], strict=True) if own)
        kept = tables.take(np.flatnonzero(inside[: len(tables)]))
        return cls(replace(uncut, tables=kept, factors=factors), examples, stacking, uncut)

    def indices(self, name: str) -> np.ndarray:
        return super().indices(name).reshape(self.count, -1)[:, 0 if self.stacking.still else slice(None)]

    def owners(self, variables: Any) -> Any:
        """The example of each."""
        return variables // (len(self.graph.variables) // self.count)

    def solver(self, asked: str) -> str:
        """Examples with cycles are stacked only if they are narrow, which the planner can't tell from so many."""
        return "junction_tree" if asked == "auto" and span(self.graph).loops else asked

    def sums(self, scores: np.ndarray | None, method: str) -> Sums:
        graph = self.plus(scores)
        forest = span(graph)
        descend: Callable[[], np.ndarray]
        joints: Joints
        if forest.loops:
            buckets = Elimination(pack(graph, Budget()), find_order(graph), semiring=SUM)
            buckets.ascend(Budget())
            log_z = buckets.parts_of_total().reshape(self.count, -1).sum(axis=1)
            descend, joints = buckets.marginals, BucketJoints(buckets, lean=False)
        elif scaled := ascend_in_odds(graph, forest):
            log_z = scaled.parts_of_log_z().reshape(self.count, -1).sum(axis=1)
            descend, joints = scaled.marginals, ScaledJoints(scaled)
        else:
            log_z, messages = self._ascend_in_logs(graph, forest)
            descend, joints = partial(_descend, messages), MessageJoints(messages)
        found = cache(lambda: Marginals(graph, Found(descend(), "exact", True, log_z.sum(), joints), marginals))
        return Sums(lambda: log_z, found, "exact")

    def _ascend_in_logs(self, graph: FactorGraph, forest: Forest) -> tuple[np.ndarray, Messages]:
        """Example by example, to keep their log Z apart."""
        (starts, variables), rising = graph.scopes, forest.steps[::-1]
        messages = Messages(graph, forest, forest.steps[:, 0], SUM, kept=True)
        rising = rising[self.owners(variables[starts[rising[:, 0]]]).argsort(kind="stable")]
        shifts = [messages.send(own, first=True) for own in rising.reshape(self.count, len(rising) // self.count, 2)]
        roots = log_totals(messages.beliefs, graph.variables.starts, forest.roots)
        return shifts + np.bincount(self.owners(forest.roots), roots), messages

    def scores(self, states: np.ndarray) -> np.ndarray:
        graph, (starts, variables) = self.graph, self.graph.scopes
        others = [own.entries(list(states[list(own.scope), None])).item() for own in graph.factors]
        return np.bincount(self.owners(variables[starts[:-1]]), np.append(table_scores(graph.packed, states), others))

    def add_gradient(self, answer: Marginals | np.ndarray, shares: np.ndarray, totals: Totals) -> None:
        targets = {name: source(totals.inputs, node) for name, node in self.stacking.sources.items()}
        targets = {name: own for name, own in targets.items() if own is not None}
        for sign in (1, -1):  # apart, since chances may be taken in logs
            if (own := np.maximum(sign * shares, 0)).any():
                scale = own.max()
                found = gradients(self._weighed(answer, own / scale), targets)
                totals.add_weights(found.weights, sign * scale)
                add_gradient(targets, self.examples, found.inputs, sign * scale)

    def _weighed(self, answer: Marginals | np.ndarray, shares: np.ndarray) -> Marginals | Solution:
        """The answer with each example counting by its share. For an assignment, the model's terms are scaled."""
        if isinstance(answer, Marginals):
            return _Weighed(answer, self, shares)
        evaluator = bound_model(self.graph).evaluator
        left = np.arange(evaluator.frames // self.count)[::-1]  # frames, to the end of an example
        spans = {term.span for term in self.stacking.model.terms}
        more = {share_name(own): np.outer(shares, left >= own).ravel() for own in spans}
        bound = Bound(self.stacking.shared, replace(evaluator.scratch(), inputs={**evaluator.inputs, **more}), {})
        return _solution(replace(self.graph, source=bound), answer)


class _Weighed(Marginals):
    """A stack's marginals times each example's share, and nothing for the factors that were cut."""

    def __init__(self, inner: Marginals, stack: Stack, shares: np.ndarray) -> None:
        self.graph, self.inner, self.stack, self.shares = stack.uncut, inner, stack, shares
        by_example = inner.probabilities.reshape(len(shares), -1)
        self.probabilities = (by_example if (shares == 1).all() else by_example * shares[:, None]).ravel()

    def _shares(self, scopes: Any) -> Any:
        owners = self.stack.owners(np.asarray(scopes))
        return self.shares[owners[..., 0]] * (owners[..., 0] == owners[..., -1])

    def joints(self, scopes: ArrayLike, pooled: bool = False) -> np.ndarray:
        scopes, shares = np.asarray(scopes), self._shares(scopes)
        out = np.zeros((1 if pooled else len(scopes), *self.variables.sizes[scopes[0]]))
        for share in np.unique(shares[shares > 0]):
            out[0 if pooled else shares == share] += share * self.inner.joints(scopes[shares == share], pooled)
        return out[0] if pooled else out

    def log_joint(self, scope: Sequence[int]) -> Factor:
        share = self._shares(scope)
        whole = (
            self.inner.log_joint(scope) if share else Dense(scope, np.broadcast_to(0.0, self.variables.sizes[scope]))
        )
        return Summed([whole, Dense(scope[:1], np.full(self.variables.sizes[scope[0]], np.log(share)))])

    def moments(self, spring: Spring) -> np.ndarray:
        share = self._shares(spring.scope)
        return share * self.inner.moments(spring) if share else np.zeros(spring.coefficients.shape)


def _descend(messages: Messages) -> np.ndarray:
    messages.send(sends_down(messages.forest.steps, messages.graph.scopes[0]))
    return messages.probabilities()


def _solution(graph: FactorGraph, states: np.ndarray) -> Solution:
    """For its gradient alone, which needs no score."""
    return Solution(graph, states, np.nan, np.inf, False)
