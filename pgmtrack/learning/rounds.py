"""The record that every method of fitting keeps: each round's figures, and the weights with the least error so far."""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_files import Weights
from pgmtrack.learning.grid_search import Values

Figures = dict[str, float]  # "error", and whatever else a method measures
Report = Callable[[Figures], None]


def least_error(rounds: Iterable[tuple[Values, Figures]], progress: Report | None, **about: Any) -> Weights:
    """The best of the rounds' weights, with all their figures as `about["history"]`."""
    history: list[Figures] = []
    lowest, best = inf, Values()
    for values, figures in rounds:
        if not history or figures["error"] <= lowest:  # a later tie has the wider margin
            lowest, best = figures["error"], values
        history.append(figures)
        if progress:
            progress(figures)
    return Weights({key: np.asarray(value, float) for key, value in best.items()}, {**about, "history": history})
