"""The distribution `exp(score)` of a Gaussian graph: means, covariances, log Z and samples.

Robust terms stand as their tangents at the maximum. That normal distribution lies under the true one everywhere, so
its log Z is a lower bound.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from pgmtrack.errors import InputError, SolverError
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.gaussian.newton import Peak, RealSolution, find_peak

_EXACT_DRIFT = 1e-6  # the relative error of a variance that still counts as rounding


@dataclass(frozen=True, eq=False)
class Normal:
    """The distribution of a continuous variable. Over time, every array has the frames as its first axis.

    Attributes
    ----------
    mean, variance, std
        Of each entry, in the variable's shape.
    covariance
        Between the entries within a frame: the variable's shape twice.
    """

    mean: np.ndarray
    _entries: np.ndarray = field(repr=False)
    _lead: int = field(repr=False)  # 1 if there is an axis of frames
    _between: Callable[[np.ndarray, np.ndarray], np.ndarray] = field(repr=False)

    @cached_property
    def variance(self) -> np.ndarray:
        return self._between(self._entries.ravel(), self._entries.ravel()).reshape(self._entries.shape)

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self.variance)

    @cached_property
    def covariance(self) -> np.ndarray:
        lead, shape = self._entries.shape[: self._lead], self._entries.shape[self._lead :]
        flat = self._entries.reshape(*lead, math.prod(shape))
        return self._between(flat[..., None], flat[..., None, :]).reshape(lead + shape + shape)


class GaussianMarginals(Mapping[Any, Normal]):
    """What `marginals` gives for continuous variables: `marginals[variable]` is a `Normal`.

    Attributes
    ----------
    graph
        The graph that was asked about.
    exact
        False with robust terms, or where rounding has moved a variance by over a millionth.
    converged
        Whether reweighting came to rest.
    log_z, log_z_bounds
        The log of the integral of `exp(score)`. With robust terms it is a lower bound, and the upper one is infinite.
    """

    def __init__(self, graph: GaussianGraph, peak: Peak) -> None:
        self.graph, self._peak, self.converged = graph, peak, peak.converged
        self.exact = graph.quadratic and peak.drift < _EXACT_DRIFT
        self.method = "exact" if graph.quadratic else "reweighting"
        self.log_z = peak.score + peak.precision.log_volume
        slack = 0.0 if self.exact else peak.drift * len(peak.x)
        self.log_z_bounds = self.log_z - slack, self.log_z + slack if graph.quadratic else inf

    def __getitem__(self, key: Hashable) -> Normal:
        return self._normal(self.graph.find(key), self.graph.temporal and not isinstance(key, tuple))

    def __iter__(self) -> Iterator[str]:
        return iter(self.graph.shapes)

    def __len__(self) -> int:
        return len(self.graph.shapes)

    def __repr__(self) -> str:
        return f"GaussianMarginals({len(self)} variables, {'exact' if self.exact else 'approximate'})"

    def joint(self, *variables: Hashable) -> Normal:
        """The distribution of some variables' entries, end to end in one vector.

        Over time, name single frames, as in `joint(("x", 3), ("x", 9))`, or whole series, as in `joint(x, x.next)`.
        """
        series = {self.graph.temporal and not isinstance(key, tuple) for key in variables}
        lags = [getattr(key, "_lag", 0) for key in variables]
        if len(series) != 1 or (max(lags) and not self.graph.temporal):
            raise InputError(
                'joint takes whole variables, as in joint(x, x.next), or frames: joint(("x", 0), ("x", 5)).'
            )
        count = max(self.graph.frames - max(lags), 0) if (whole := series.pop()) else 1
        parts = [self.graph.find(key) for key in variables]
        parts = [own[lag : lag + count] if whole else own for own, lag in zip(parts, lags, strict=True)]
        entries = np.hstack([own.reshape(count, math.prod(own.shape[whole:])) for own in parts])
        return self._normal(entries if whole else entries[0], whole)

    def expected_score(self, graph: GaussianGraph) -> float:
        """That of a graph of some of the same terms, under any weights."""
        if not graph.quadratic:
            raise SolverError(f"{graph.not_normal} Take the statistics of a solution instead.")
        x, precision = self._peak.x, self._peak.precision
        return graph.score(x, np.multiply(*graph.sides(x)) + precision.product_covariances(graph))

    def _normal(self, entries: np.ndarray, series: bool) -> Normal:
        return Normal(self._peak.x[entries], entries, int(series), self._peak.precision.covariance)


def gaussian_marginals(
    graph: GaussianGraph,
    method: str,
    budget: Budget,
    rounds: int | None = None,
    tolerance: float | None = None,
    start: Any = None,
) -> Any:
    if method not in ("exact", "approximate"):
        raise SolverError(
            f'method="{method}" is for discrete variables. Use "exact", or "approximate" if it is robust.'
        )
    if method == "exact":
        _require_quadratic(graph)
    return GaussianMarginals(graph, find_peak(graph, budget, start, rounds, tolerance))


def gaussian_samples(graph: GaussianGraph, count: int, rng: np.random.Generator, budget: Budget) -> list[Solution]:
    _require_quadratic(graph)
    peak = find_peak(graph, budget)
    draws = (peak.x + peak.precision.solve(rng.standard_normal(len(peak.x)), half=True) for _ in range(count))
    return [RealSolution(graph, x, graph.score(x), peak.score + peak.gap, False) for x in draws]


def _require_quadratic(graph: GaussianGraph) -> None:
    if not graph.quadratic:
        raise SolverError(f'{graph.not_normal} For error bars, use pg.marginals(graph, method="approximate").')
