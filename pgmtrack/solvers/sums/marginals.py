"""`Marginals`: the answer to "how sure?", whichever method gave it."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pgmtrack.errors import InfeasibleError, InputError
from pgmtrack.graph.clamping import clamp
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.summed import Summed
from pgmtrack.graph.variables import Variables
from pgmtrack.jit.interrupts import interruptible
from pgmtrack.solvers.budget import MEMORY_LIMIT, in_bytes
from pgmtrack.solvers.sums.joints import Joints, log_joint

_SILENT_STATES = 10**6  # further runs of a method over more states than this in all are announced
_UNLIKELY = 1e-16  # a state with less probability than this shows in no joint


class LogZ(NamedTuple):
    estimate: float
    lower: float
    upper: float


class Found(NamedTuple):
    """What a method returns."""

    probabilities: np.ndarray
    method: str
    converged: bool
    log_z: float | Callable[[], LogZ]  # exact, or the way to an estimate and its bounds
    joints: Joints


class Marginals(Mapping[Any, np.ndarray]):
    """The probabilities of a graph's states, where an assignment's is in proportion to `exp(score)`.

    `marginals[variable]` has one probability for each state. Over time it is shaped (frames, states), and
    `marginals[name, frame]` is one frame.

    Attributes
    ----------
    graph
        The graph that was asked about.
    probabilities
        Those of all states, one variable after another.
    method
        "exact", "bp", "trw" or "gibbs": the one that ran.
    converged
        Whether an approximation came to rest. That says nothing of how near it is to the truth.
    again
        A function that runs the same method, with the same options, on another graph.
    """

    def __init__(self, graph: FactorGraph, found: Found, again: Callable[[FactorGraph], "Marginals"]) -> None:
        self.graph, self.method, self.converged = graph, found.method, found.converged
        self.probabilities = found.probabilities[: graph.variables.starts[-1]]  # without those of counters
        self._log_z, self._joints, self.again = found.log_z, found.joints, again

    @property
    def exact(self) -> bool:
        """Whether the probabilities and `log_z` are right up to rounding."""
        return self.method == "exact"

    @property
    def log_z(self) -> float:
        """The log of the sum of `exp(score)` over all assignments; if not `exact`, an estimate within the bounds."""
        return self._bounded.estimate

    @property
    def log_z_bounds(self) -> tuple[float, float]:
        """A number that the true log Z is not below, and one that it is not above. They are worked out on first use."""
        return self._bounded.lower, self._bounded.upper

    @cached_property
    def _bounded(self) -> LogZ:
        return interruptible(self._log_z)() if callable(self._log_z) else LogZ(self._log_z, self._log_z, self._log_z)

    @property
    def variables(self) -> Variables:
        return self.graph.variables

    def __getitem__(self, key: Hashable) -> np.ndarray:
        index = self.variables.find(key)
        return self.probabilities[self.variables.span(index)] if isinstance(index, int) else self._stacked(index)

    def _stacked(self, indices: np.ndarray) -> np.ndarray:
        states = self.variables.sizes[indices].max(initial=0)
        if indices.size == len(self) and (indices.ravel() == np.arange(len(self))).all():
            return self.probabilities.reshape(*indices.shape, states)
        return sliding_window_view(self.probabilities, states)[self.variables.starts[indices]]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.variables.names)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        quality = "exact" if self.exact else f"approximate by {self.method}, {'not ' * (not self.converged)}converged"
        return f"Marginals({len(self)} variables, {quality})"

    def joint(self, *variables: Hashable) -> np.ndarray:
        """The probability of each combination of some variables' states, with one axis for each, in their order.

        Over time, name single frames, as in `joint(("x", 3), ("x", 4))`, or whole series, as in `joint(x, x.next)`,
        which puts the frames first.

        Variables that share no factor take one more run of the method for each state of all but the largest of them.
        """
        if not variables:
            raise InputError("joint takes the variables to combine, as in joint(a, b).")
        indices, lags = [self.variables.find(key) for key in variables], [_lag(key) for key in variables]
        if last := max(lags):
            if not all(np.ndim(own) == 1 for own in indices):
                raise InputError("A variable's .next goes with whole variables over time, as in joint(x, x.next).")
            if np.size(indices[0]) <= last:
                return np.empty((0, *(self.variables.sizes[own].max() for own in indices)))
            indices = [np.asarray(own)[lag : lag - last or None] for own, lag in zip(indices, lags, strict=True)]
        try:
            scopes = np.stack(np.broadcast_arrays(*indices), axis=-1)
        except ValueError:
            raise InputError("These arrays of variables differ in shape. Name one variable of each.") from None
        found = self.joints(scopes.reshape(-1, len(variables)))
        return found.reshape(*scopes.shape[:-1], *found.shape[1:])

    @interruptible
    def joints(self, scopes: ArrayLike, pooled: bool = False) -> np.ndarray:
        """The joints of many scopes at once.

        Parameters
        ----------
        scopes
            Variables' indices in the graph, (n, arity). The variables of a column have equally many states.
        pooled
            Return the sum of the joints, which is the expected count of each entry of a table that the scopes share.
            It takes the memory of one joint.

        Returns
        -------
        An array (n, *states), or (*states) if pooled.
        """
        scopes = np.ascontiguousarray(scopes, np.int64)
        self._check(scopes, pooled)
        if scopes.shape[1] <= 1:
            found = self._stacked(scopes[:, 0]) if scopes.shape[1] else np.ones(len(scopes))
            return found.sum(axis=0) if pooled else found
        if (known := self._joints.of(scopes, pooled)) is not None:
            return known
        runs = len(scopes) * np.sort(self.variables.sizes[scopes[0]])[:-1].prod(dtype=float)
        if runs * len(self.probabilities) > _SILENT_STATES:
            notice = f"These variables share no factor, so their joints take up to {runs:,.0f} more runs of the method."
            print(notice, "Ctrl-C stops. Ask about fewer frames, or count in samples.", file=sys.stderr, flush=True)
        each = np.array([self.joints(scope[None], True) if len(scopes) > 1 else self._apart(scope) for scope in scopes])
        return each.sum(axis=0) if pooled else each

    def log_joint(self, scope: Sequence[int]) -> Factor:
        """The log of the joint of some variables, by index, as a factor: its `entries` can be taken block by block."""
        if len(scope) > 1 and (local := self._joints.local(scope)):
            return Summed(log_joint(*local))
        with np.errstate(divide="ignore"):
            return Dense(scope, np.asarray(np.log(self.joints([scope], pooled=True))))

    def moments(self, spring: Spring) -> np.ndarray:
        """The expected 1, dx, dx**2, dy and dy**2 for each pair of a spring's types: the gradient of log Z."""
        local = self._joints.local(spring.scope)
        if local and isinstance(local[0], Spring):
            return local[0].moments(local[1])
        joint, (a, b, _) = self.joints([spring.scope], pooled=True), spring.coefficients.shape
        joint, found = joint.reshape(a, spring.grids[0].count, b, -1), []
        for unit in np.eye(5):
            values = replace(spring, coefficients=unit[None, None], dtype=np.dtype(np.float64)).table()
            found.append(np.einsum("sitj,ij->st", joint, np.nan_to_num(values, neginf=0)))
        return np.stack(found, axis=-1)

    def _check(self, scopes: np.ndarray, pooled: bool) -> None:
        sizes = self.variables.sizes
        if scopes.ndim != 2 or not len(scopes) or scopes.min(initial=0) < 0 or scopes.max(initial=-1) >= len(sizes):
            raise InputError(f"Scopes are rows of variables' indices, from 0 to {len(sizes) - 1}, shaped (n, arity).")
        for axis, column in enumerate(scopes.T):
            if (sizes[column] != sizes[column[0]]).any():
                raise InputError("The variables of a column of scopes need equally many states. Ask for them apart.")
            if (scopes[:, :axis] == column[:, None]).any():
                raise InputError("A joint takes each variable once.")
        if (size := 8 * sizes[scopes[0]].prod(dtype=float) * (1 if pooled else len(scopes))) > MEMORY_LIMIT:
            raise InputError(f"These joints would take {in_bytes(size)}. Ask for fewer variables or frames at a time.")

    def _apart(self, scope: np.ndarray) -> np.ndarray:
        """The joint of variables that share no factor: that of the others, given each state of the smallest."""
        sizes = self.variables.sizes[scope]
        axis, out = int(sizes.argmin()), np.zeros(sizes)
        name, own = self.variables.names[scope[axis]], self.probabilities[self.variables.span(scope[axis])]
        for state in np.flatnonzero(own > _UNLIKELY).tolist():
            with suppress(InfeasibleError):  # an approximation may believe in a state that is impossible
                given = self.again(clamp(self.graph, {name: state}))
                np.moveaxis(out, axis, 0)[state] = own[state] * given.joints([np.delete(scope, axis)], pooled=True)
        return out / out.sum()


def _lag(key: Any) -> int:
    """How many frames ahead a variable of the DSL is, as `x.next` is one. A name is in its own frame."""
    return key.node.scope[0].lag if hasattr(key, "node") else 0
