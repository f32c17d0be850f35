"""What a solver may ask of a factor. A new kind that fills this protocol works in every solver."""

from collections.abc import Sequence
from math import inf, prod
from typing import Protocol

import numpy as np

COSTLY = 100  # a factor whose entries take this many times as long as a dense table's is evaluated sparingly


class Factor(Protocol):
    """A score for each joint state of a few variables: finite or -inf, never NaN or +inf.

    `incoming` always holds one vector of scores per variable of the scope; the one at `axis` is ignored.
    Subclass this to inherit the methods that follow from `entries`.

    Sums and samples follow from `entries` too, a block at a time. A kind that knows a quicker way offers it:

    - `semirings = (MAX, SUM)` says that `message` takes one of them as a third argument. Under `SUM` the best becomes
      the log-sum-exp, and the incoming scores and the result are float64.
    - `draw(axis, given, incoming, rng)` gives, for each of the states `given` at `axis`, a sample of the whole scope,
      shaped (variables, samples).
    - `times(power)` is the same kind with every score multiplied, which tightens upper bounds on log Z.
    - `restricted(states)` is the same kind at some states of each variable, or None to leave that to the solver.
    - `on_device(device)` is the same factor with its messages computed on a torch device.
    """

    @property
    def scope(self) -> tuple[int, ...]:
        """The variables' indices in the graph, each once."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Their numbers of states."""

    @property
    def dtype(self) -> np.dtype:
        """The precision of its scores, float32 or float64."""

    @property
    def kind(self) -> str:
        """Its name in `explain`."""

    @property
    def cost(self) -> float:
        """The time of one message, in cells of a dense max-plus product."""

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        """`table()[tuple(states)]`, for integer arrays that broadcast, without the table."""

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        """For each state at `axis`, the best of the factor plus the other variables' incoming scores."""

    def bound(self) -> float:
        """A number that no entry exceeds."""

    def table(self) -> np.ndarray:
        """Every entry. Callers don't write to it."""
        return self.entries(np.ix_(*map(np.arange, self.shape)))

    def argmax(self, axis: int, state: int, incoming: Sequence[np.ndarray]) -> tuple[int, ...]:
        """The states of the whole scope that attain `message(axis, incoming)[state]`."""
        states = np.ix_(*(np.array([state]) if i == axis else np.arange(n) for i, n in enumerate(self.shape)))
        scores = self.entries(states) + sum(incoming[i][states[i]] for i in range(len(states)) if i != axis)
        best = np.unravel_index(scores.argmax(), scores.shape)
        return tuple(state if i == axis else int(s) for i, s in enumerate(best))


# Only type checkers need these. Inherited, they would refuse `self.scope = ...`, and be a dataclass's defaults.
for _attribute in ("scope", "shape", "dtype", "kind", "cost"):
    delattr(Factor, _attribute)


def is_costly(factor: Factor) -> bool:
    """Whether it is worth ruling entries out by the factor's bound, before they are evaluated."""
    return len(factor.scope) > 1 and factor.cost >= COSTLY * prod(factor.shape) and factor.bound() < inf
