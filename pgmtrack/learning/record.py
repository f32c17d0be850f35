"""The record that every method of fitting keeps: each round's figures, and the weights with the least error so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from pgmtrack.compiler.weight_files import Weights
from pgmtrack.learning.layout import Values

Figures = dict[str, float]  # "error", "objective" or both
Report = Callable[[Figures], None]


@dataclass(eq=False)
class Record:
    progress: Report | None
    history: list[Figures] = field(default_factory=list)
    best: Values = field(default_factory=dict)
    lowest: float = inf

    def report(self, figures: Figures) -> None:
        self.history.append(figures)
        if self.progress:
            self.progress(figures)

    def offer(self, values: Values, error: float, **figures: float) -> None:
        """Keep the weights unless earlier ones had less error. A later tie has the wider margin."""
        if not self.best or error <= self.lowest:
            self.lowest, self.best = error, values
        self.report({"error": error, **figures})

    def weights(self, **about: Any) -> Weights:
        arrays = {key: np.asarray(value, float) for key, value in self.best.items()}
        return Weights(arrays, {**about, "history": self.history})
