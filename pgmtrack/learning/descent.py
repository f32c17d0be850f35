"""Stochastic gradient descent on the error of a model's mean answer, for models that report means.

Under p(x) ~ exp(score), the derivative of a mean with respect to a weight is the covariance of x with that weight's
statistic. It is estimated from exact samples. Steps are Adam's (Kingma and Ba 2015) on the weights' logarithms, so the
terms' units don't matter, each weight keeps its sign, and one that starts at zero stays there.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.gradient import many_statistics
from pgmtrack.compiler.weight_files import Weights
from pgmtrack.dsl.model import AnyModel, Model
from pgmtrack.dsl.weights import Key, Weight
from pgmtrack.errors import ModelError
from pgmtrack.learning.examples import Example
from pgmtrack.learning.layout import Layout, Values
from pgmtrack.learning.record import Record, Report
from pgmtrack.learning.truth import usual_reach
from pgmtrack.solvers.sums.inference import sample

SAMPLES = 100
NEAR, FAR = 0.5, 1.5  # reaches: an error counts by its square below the first, and hardly grows beyond the second
FIRST_STEP, LAST_STEP = 0.08, 0.02
ENOUGH_STEPS = 250
MOMENTUM, MEMORY = 0.8, 0.98


def error_gradient(model: AnyModel, weights: Mapping[Key, Any] | None, example: Example, seed: int) -> Values:
    """How the error of the outputs' means grows with each weight."""
    if not isinstance(model, Model):
        raise ModelError("Descent needs the marginals of one graph, so it can't fit a pg.one_of. Use the SVM.")
    truths = {name: np.reshape(truth, (-1, 2)) for name, truth in (example.truth or {}).items()}
    reach = usual_reach(truths)
    draws = sample(bind(model, weights=weights, **example.inputs), SAMPLES, seed)
    bound, states = bound_model(draws[0].graph), np.array([draw.states for draw in draws])
    selection, outputs = bound.selection(states), bound.output_nodes()
    losses = np.zeros(SAMPLES)  # of each draw, to first order about the mean
    for name, truth in truths.items():
        xy = selection.array(outputs[name])[:, 0] / reach  # (frames, draws, 2)
        mean = xy.mean(axis=1, keepdims=True)
        miss = np.nan_to_num(mean - truth[:, None] / reach)
        squared = np.square(miss).sum(axis=-1, keepdims=True)
        losses += ((xy - mean) * miss / (squared + NEAR**2) / (1 + squared / FAR**2)).sum(axis=(0, 2))
    return {key: np.tensordot(losses, values, 1) for key, values in many_statistics(bound, states).items()}


def descend(
    declared: Mapping[Key, Weight],
    start: Values,
    gradients: Callable[[Values, int], Sequence[Values]],
    batches: int,
    rounds: int,
    error: Callable[[Values], float],
    progress: Report | None,
) -> Weights:
    """Of the start and each round's weights, those with the least error. A round takes a step for each batch."""
    record, rounds = Record(progress), min(rounds, -(-ENOUGH_STEPS // batches))
    for values in chain([start], _rounds(declared, start, gradients, batches, rounds)):
        record.offer(values, error(values))
    return record.weights(method="descent")


def _rounds(
    declared: Mapping[Key, Weight],
    start: Values,
    gradients: Callable[[Values, int], Sequence[Values]],
    batches: int,
    rounds: int,
) -> Iterator[Values]:
    """The mean of the weights that each round visits."""
    layout, random = Layout(declared), np.random.default_rng(0)
    vector, step = layout.flatten(start), 0
    trend, power = np.zeros(layout.size), np.zeros(layout.size)
    for _ in range(rounds):
        visited = []
        for batch in random.permutation(batches).tolist():
            found = gradients(start | layout.unflatten(vector), batch)
            gradient = vector * sum(map(layout.flatten, found))
            step += 1
            trend += (1 - MOMENTUM) * (gradient - trend)
            power += (1 - MEMORY) * (gradient**2 - power)
            rate = np.interp(step, (0, batches * rounds), (FIRST_STEP, LAST_STEP))
            change = rate * trend / (np.sqrt(power / (1 - MEMORY**step)) + 1e-12)
            vector = (vector * np.exp(-change)).clip(layout.lower, layout.upper)
            visited.append(vector)
        yield start | layout.unflatten(np.mean(visited, axis=0))
