"""The two ways to combine alternatives: keep the best score, or add up their exponentials.

Scores of one assignment always add. So a recursion that takes its semiring as an argument gives best assignments and
max-marginals under `MAX`, and log Z and marginals under `SUM` (Aji and McEliece 2000).
"""

from enum import Enum
from typing import Any

import numpy as np


class Semiring(Enum):
    """How a message combines the scores of the states that it leaves out: `MAX`, or `SUM` for their log-sum-exp."""

    MAX = "max"
    SUM = "sum"

    @property
    def add(self) -> np.ufunc:
        """What two arrays of alternatives come to, entry by entry."""
        return np.maximum if self is MAX else np.logaddexp

    def total(self, scores: np.ndarray, axis: int | tuple[int, ...] | None = None) -> Any:
        """What the alternatives along some axes come to; -inf, if there are none."""
        if self is MAX:
            return scores.max(axis, initial=-np.inf)
        tops = scores.max(axis, initial=np.finfo(scores.dtype).min, keepdims=True)
        with np.errstate(divide="ignore"):
            return np.log(np.exp(scores - tops).sum(axis)) + tops.squeeze(axis)

    def precision(self, dtype: np.dtype) -> np.dtype:
        """That of the messages of a factor of this precision. Sums need the range of float64."""
        return dtype if self is MAX else np.dtype(np.float64)


MAX, SUM = Semiring.MAX, Semiring.SUM


def pick(scores: np.ndarray, rng: np.random.Generator, count: int | None = None) -> np.ndarray:
    """An index drawn in proportion to `exp(scores)` for each row; or `count` of them, from one vector."""
    ends = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=np.float64).cumsum(axis=-1)
    if count is not None:
        return ends.searchsorted((1 - rng.random(count)) * ends[-1])
    return (ends < (1 - rng.random((len(ends), 1))) * ends[:, -1:]).sum(axis=-1)
