"""A model's optimised weights as one flat vector, which is how a learner sees them."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from pgmtrack.dsl.weights import Key, Weight

Values = dict[Key, Any]  # of weights


class Layout:
    """Where each weight lies in the vector. Values declared with `fitted` are left out."""

    def __init__(self, declared: Mapping[Key, Weight]) -> None:
        self.declared = {key: weight for key, weight in declared.items() if weight.optimised}
        self.spans: dict[Key, slice] = {}
        self.size = 0
        for key, weight in self.declared.items():
            self.spans[key] = slice(self.size, self.size + prod(weight.shape))
            self.size = self.spans[key].stop
        self.initial, self.lower, self.upper = (
            self.flatten({key: getattr(weight, name) for key, weight in self.declared.items()})
            for name in ("initial", "lower", "upper")
        )

    def flatten(self, values: Mapping[Key, Any]) -> np.ndarray:
        return self.rows({key: np.asarray(value)[None] for key, value in values.items()}, 1, np.float64)[0]

    def rows(self, values: Mapping[Key, np.ndarray], count: int, dtype: type = np.float32) -> np.ndarray:
        """Arrays (count, *weight's shape) as (count, size). A weight that has none gets zeros."""
        rows: np.ndarray = np.zeros((count, self.size), dtype)
        for key in self.spans.keys() & values.keys():
            rows[:, self.spans[key]] = values[key].reshape(count, -1)
        return rows

    def unflatten(self, vector: np.ndarray) -> dict[Key, np.ndarray]:
        return {key: vector[span].reshape(self.declared[key].shape).copy() for key, span in self.spans.items()}
