"""Structured SVM by cutting planes (Tsochantaridis et al. 2005), with latent states chosen anew in each round.

The truest assignment should beat every other by as much as that one has more error. A round finds each example's worst
offender by one exact solve with the error added to the score, and then solves the SVM over all found so far.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.compiler.gradient import statistics
from pgmtrack.dsl.weights import Key, Weight
from pgmtrack.learning.layout import Layout
from pgmtrack.learning.loss import LOSS, Scored
from pgmtrack.learning.svm import Svm

INSISTENCE = 1e3  # the weight of the error that makes it decide, leaving the score to settle ties and latent states
TOLERANCE = 1e-3  # of a point's error: constraints that are broken by less end the training
MEMORY = 1e9  # bytes of constraints


class _Assignment(NamedTuple):
    """A score as a function of the weights, `row @ weights + offset`, with the assignment's summed error."""

    row: np.ndarray
    offset: float
    error: float


def structured_svm(
    declared: Mapping[Key, Weight], examples: Sequence[Scored], start: Mapping[Key, Any], cost: float, solver: str
) -> Iterator[tuple[dict[Key, np.ndarray], float]]:
    """The weights and the objective after each round, until no constraint is broken."""
    layout = Layout(declared)
    vector = layout.flatten(start).clip(layout.lower, layout.upper)
    svm, units = None, np.ones(layout.size)
    while True:
        weights = {**start, **layout.unflatten(vector)}
        constraints = [_constraint(example, layout, weights, vector, solver) for example in examples]
        if svm is None:
            units = _units(layout, np.array([row for row, _ in constraints]))
            svm = Svm(vector / units, layout.lower / units, layout.upper / units, MEMORY)
        slacks = np.zeros(len(examples))
        np.maximum.at(slacks, svm.constraints["group"], svm.constraints["violation"])
        broken = [i for i, (row, margin) in enumerate(constraints) if margin - row @ vector > slacks[i] + TOLERANCE]
        if not broken:
            return
        for index in broken:
            row, margin = constraints[index]
            svm.add((row * units).astype(np.float32), margin, index, cost / len(examples))
        objective = svm.optimise(TOLERANCE)
        vector = (svm.weights * units).clip(layout.lower, layout.upper)
        yield {**start, **layout.unflatten(vector)}, objective


def _constraint(
    example: Scored, layout: Layout, weights: Mapping[Key, Any], vector: np.ndarray, solver: str
) -> tuple[np.ndarray, float]:
    """`row @ weights >= margin`, per known point, between the truest assignment and the one that most offends."""

    def best(loss_weight: float) -> _Assignment:
        solution = example.solve(weights, loss_weight, solver)
        found = statistics(solution)
        row, error = layout.flatten(found), float(found[LOSS])
        return _Assignment(row, solution.score - loss_weight * error - row @ vector, error)

    true, rival = best(-INSISTENCE), best(1.0)
    margin = rival.error - true.error + rival.offset - true.offset
    return (true.row - rival.row) / example.known, margin / example.known


def _units(layout: Layout, rows: np.ndarray) -> np.ndarray:
    """For each weight, the change that moves a typical margin by 1, so that regularisation ignores the terms' units."""
    units = np.ones(layout.size)
    for span in layout.spans.values():
        sizes = np.linalg.norm(rows[:, span], axis=1)
        if sizes.any():
            units[span] = 1 / np.sqrt(np.mean(sizes[sizes > 0] ** 2))
    return units
