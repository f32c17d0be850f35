"""An example's truth as evidence: terms that leave only the assignments which agree with it. The rest is summed over.

A label allows its own state. A point allows the nearest states, or, if it is taken to be noisy, weighs each state by
how near it is.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from pgmtrack.compiler.binding import Problem, prepare
from pgmtrack.compiler.gradient import statistics
from pgmtrack.compiler.peaks import feasible_graphs
from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.functions import path_sum, where
from pgmtrack.dsl.model import AnyModel, Model, one_of
from pgmtrack.dsl.weights import Key, fitted
from pgmtrack.errors import InfeasibleError, InputError, ModelError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.learning.examples import Example
from pgmtrack.learning.layout import Layout
from pgmtrack.learning.truth import REACH, Reach, Truth, as_inputs, count_known, targets, truths
from pgmtrack.solvers.sums.inference import marginals

CLAMPED = ("pgmtrack", "clamped")  # the key of the switch that turns the evidence on
SHARPNESS = 5.0  # a noisy point weighs a state by exp(-SHARPNESS * error), so a far outlier says nothing


@dataclass(frozen=True, eq=False)
class Observed:
    """An example that can be bound with its evidence and without. Its features are computed once."""

    number: int  # among the examples
    problem: Problem
    known: int  # how many points and labels the truth gives

    def graphs(self, weights: Mapping[Key, Any], clamped: bool) -> list[FactorGraph]:
        return feasible_graphs(self.problem.bind({**weights, CLAMPED: float(clamped)} if self.known else weights))

    def expect(
        self, weights: Mapping[Key, Any], clamped: bool, layout: Layout, method: str
    ) -> tuple[float, np.ndarray]:
        """Log Z, and its gradient: the expected statistics."""
        found = []
        for graph in self.graphs(weights, clamped):
            with suppress(InfeasibleError):
                result = marginals(graph, method=method)
                found.append((result.log_z, layout.flatten(statistics(result))))
        if not found:
            raise InputError(
                f"Under these weights the model forbids every assignment that agrees with example {self.number}, "
                "counting from 0. Check its inputs and truth, or leave it out."
            )
        logs, gradients = map(np.array, zip(*found, strict=True))
        total = float(logsumexp(logs))
        return total, np.exp(logs - total) @ gradients


def observed(model: AnyModel, examples: Sequence[Example], reach: Reach) -> list[Observed]:
    """Each example with its evidence. Points are exact without a `reach`, and noisy with one."""
    known = truths(model.alternatives[0], examples)
    members = [own + list(_evidence(own, known[0], reach is not None)) for own in model.alternatives]
    whole = members[0] if isinstance(model, Model) else one_of(*members)
    found = []
    for number, (example, truth) in enumerate(zip(examples, known, strict=True)):
        inputs = {**example.inputs, **as_inputs(truth), REACH: reach(truth) if callable(reach) else reach}
        count = count_known(truth)
        found.append(Observed(number, prepare(whole, **inputs) if count else prepare(model, **example.inputs), count))
    return found


def _evidence(model: Model, truth: Truth, noisy: bool) -> Iterator[Expr]:
    for target in targets(model, truth):
        away = target.miss
        if target.discrete:
            term = where(away > 0, -np.inf, 0)
        elif noisy:
            term = -SHARPNESS * target.error
        elif len(away.node.scope) == 1:
            term = _only_nearest(path_sum(away) if model.time == "paths" else away)
        else:
            raise ModelError(
                f'The output "{target.name}" is not of one variable, so no state is nearest to it. Give reach=.'
            )
        terms = term, *(where(absent, -np.inf, 0) for absent in target.absences)
        yield from (where(fitted(CLAMPED) > 0, own, 0) for own in terms)


@feature
def _only_nearest(distances: np.ndarray) -> np.ndarray:
    return np.where(distances <= distances.min(axis=1, keepdims=True), np.float32(0), np.float32(-np.inf))
