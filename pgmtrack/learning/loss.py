"""The task's error as one more term of the model, so that any solver does loss-augmented inference, exactly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmtrack.compiler.binding import Problem, prepare
from pgmtrack.compiler.gradient import statistics
from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.model import AnyModel, Model, one_of
from pgmtrack.dsl.weights import Key, weight
from pgmtrack.errors import InputError
from pgmtrack.graph.solution import Solution
from pgmtrack.learning.examples import Example
from pgmtrack.learning.truth import REACH, Reach, Truth, as_inputs, count_known, targets, truths, usual_reach
from pgmtrack.solvers.solving import solve

LOSS = ("pgmtrack", "loss")  # the key of the error term's weight
TIE_BREAK = 1e-6
STEP_LIMIT = 2e9  # a hard loopy example gives its best answer after about two seconds


@dataclass(frozen=True, eq=False)
class Scored:
    """An example that can be solved with its error counted. Its features are computed once."""

    problem: Problem
    known: int  # how many points and labels the truth gives

    def solve(self, weights: Mapping[Key, Any], loss_weight: float, solver: str) -> Solution:
        """The best assignment under the score plus `loss_weight` times the summed error."""
        return solve(self.problem.bind({**weights, LOSS: loss_weight}), solver, step_limit=STEP_LIMIT)

    def error(self, weights: Mapping[Key, Any], solver: str) -> float:
        """The summed error of the model's own answer, or of the worst of those that tie."""
        return float(statistics(self.solve(weights, TIE_BREAK, solver))[LOSS])


def mean_error(examples: Sequence[Scored], weights: Mapping[Key, Any], solver: str) -> float:
    return sum(example.error(weights, solver) for example in examples) / sum(example.known for example in examples)


def scored(model: AnyModel, examples: Sequence[Example], reach: Reach) -> list[Scored]:
    """The examples that have any truth, each with the model and its error term."""
    first = model.alternatives[0]
    known = truths(first, examples)
    if not any(map(count_known, known)):
        raise InputError("There is nothing to fit to: no example has a known point or label in its truth.")
    members = [own + list(_losses(own, known[0])) for own in model.alternatives]
    whole = members[0] if isinstance(model, Model) else one_of(*members)
    reaches = [reach(truth) if callable(reach) else reach or usual_reach(truth) for truth in known]
    sized = [own for own in reaches if reach or own > 1]
    if not sized and not all(target.discrete for target in targets(first, known[0])):
        raise InputError("No example has points whose spread says how far off is wrong. Give that distance as reach=.")
    found = []
    for example, truth, own in zip(examples, known, reaches, strict=True):
        inputs = {**example.inputs, **as_inputs(truth), REACH: own if reach or own > 1 else np.median(sized or [1])}
        found += [Scored(prepare(whole, **inputs), count_known(truth))] if count_known(truth) else []
    return found


def _losses(model: Model, truth: Truth) -> Iterator[Expr]:
    for target in targets(model, truth):
        yield from (weight(LOSS) * wrong for wrong in (target.error, *target.absences))
