"""Grid search on the task's own error (Tokola et al. 2013, section 4). It needs no gradient, and no linearity."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from pgmtrack.dsl.printing import key_text
from pgmtrack.dsl.weights import Key, Weight
from pgmtrack.errors import InputError, unknown
from pgmtrack.learning.layout import Values

Grid = Mapping[Any, Sequence[Any]]

MOST_POINTS = 100_000
FIRST_FACTOR, LAST_FACTOR = 8.0, 1.1  # the first is coarse enough to cross the error's plateaus


def full_grid(
    declared: Mapping[Key, Weight], error: Callable[[Values], float], start: Values, grid: Grid
) -> Iterator[tuple[Values, float]]:
    """Every combination of the grid's values that respects the weights' bounds, with its error."""
    for key in grid.keys() - declared.keys():
        raise InputError(unknown("weight", key_text(key), map(key_text, declared)))
    allowed = {key: [v for v in values if _within(declared[key], v)] for key, values in grid.items()}
    if not 0 < (points := prod(map(len, allowed.values()))) <= MOST_POINTS:
        raise InputError(f"The grid has {points:,} points within the weights' bounds, and needs 1 to {MOST_POINTS:,}.")
    for values in product(*allowed.values()):
        weights = start | dict(zip(allowed, values, strict=True))
        yield weights, error(weights)


def _within(weight: Weight, value: Any) -> bool:
    return bool(np.all((weight.lower <= value) & (value <= weight.upper)))


def axis_by_axis(
    declared: Mapping[Key, Weight], error: Callable[[Values], float], start: Values, lowest: float
) -> Iterator[tuple[Values, float]]:
    """The best weights after each round, from `start` with its error `lowest`.

    A round scales each weight in turn up or down for as long as that helps. One that finds nothing refines the grid.
    """
    best, factor = start, FIRST_FACTOR

    def improves(key: Key, step: float) -> bool:
        nonlocal best, lowest
        trial = best | {key: np.clip(best[key] * step, declared[key].lower, declared[key].upper)}
        if np.array_equal(trial[key], best[key]) or (found := error(trial)) >= lowest:
            return False
        best, lowest = trial, found
        return True

    while factor >= LAST_FACTOR:
        before = lowest
        for key in (key for key, weight in declared.items() if weight.optimised):
            step = next((step for step in (factor, 1 / factor) if improves(key, step)), None)
            while step and improves(key, step):
                pass
        factor = factor if lowest < before else factor**0.5
        yield best, lowest
