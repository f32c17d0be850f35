"""Whether rounding is small beside the differences between a graph's scores.

Rounding grows with the size of a score, and does harm when that size is not itself a difference: an offset that all
the entries of a factor share, or a penalty that dwarfs the differences among the entries that pay it. The typical
difference comes from a sample of each factor. The largest score never does, since one entry may be all that is allowed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmtrack.compiler.intervals import Interval
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.spring import Spring

# In units of the typical difference between a factor's scores.
LARGEST_OFFSET = {"f": 16, "d": 1e7}  # by precision. In float32, a score of this size is rounded by 1e-6.
_LARGEST_PENALTY = 1e3
_LARGEST_SCORE = 1e4  # even at the foot of an even slope
_LARGEST_ERROR = 1e-5  # of a term's arithmetic, at worst, and about ten times its usual error

_SAMPLED, _CHEAP = 64, 4096  # entries of a factor
_FRACTIONS = np.arange(_SAMPLED) * (math.sqrt(5) - 1) / 2 % 1  # even, and in step with no table's rows


def arithmetic_serves(term: Interval, difference: float) -> bool:
    """Whether a term may be computed in float32, where scores differ by `difference` (+inf if that is unknown)."""
    scale = min(difference, term.high - term.low)
    return term.relative <= _LARGEST_ERROR / 2 and term.absolute <= _LARGEST_ERROR * scale < math.inf


def sampled_cells(size: int) -> np.ndarray:
    return (_FRACTIONS * size).astype(int)


def sample(table: np.ndarray) -> np.ndarray:
    return table.flat[sampled_cells(table.size)]


def correlation_serves(maps: Sequence[np.ndarray], templates: np.ndarray, some: np.ndarray, largest: float) -> bool:
    """Whether float32 will do, or the maps have an offset or an outlier whose products swamp the differences.

    `some` is a sample of the first template's responses, and `largest` the greatest size in the maps.
    """
    gain = np.linalg.norm(templates[0])
    offset = np.abs(sample(maps[0])).max() * gain > LARGEST_OFFSET["f"] * np.ptp(some) > 0
    return not offset and largest * gain <= _LARGEST_PENALTY * Samples(some[None]).difference()


@dataclass(frozen=True, eq=False)
class Samples:
    """Some entries of each of several factors."""

    entries: np.ndarray  # (factors, samples)

    @cached_property
    def ordered(self) -> np.ndarray:
        """Each factor's finite entries, best first, and then NaN."""
        return -np.sort(-np.where(np.isfinite(self.entries), self.entries, np.nan), axis=1)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Between each factor's neighbouring entries, largest first, and then zeros."""
        return -np.sort(-np.fmax(self.ordered[:, :-1] - self.ordered[:, 1:], 0), axis=1)

    @cached_property
    def _spreads(self) -> np.ndarray:
        """What each factor's range would be if all gaps were the median one, which a penalty does not move."""
        counts = np.count_nonzero(self.gaps, axis=1)
        return counts * self.gaps[np.arange(len(counts)), counts // 2]

    def difference(self, among: np.ndarray | slice = slice(None)) -> float:
        """The median spread of those factors that have one, or else +inf."""
        spreads = np.sort(self._spreads[among])
        spreads = spreads[spreads > 0]
        return float(spreads[(len(spreads) - 1) // 2]) if len(spreads) else math.inf


def storage_serves(graph: FactorGraph, probed: Sequence[int], largest: float) -> bool:
    """Whether the graph's precision holds the differences within the `probed` factors, beside its `largest` score."""
    numbers, limit = np.sort(np.array(probed, int)), LARGEST_OFFSET[graph.dtype.char]
    samples, arities = Samples(_sampled(graph, numbers)), np.diff(graph.scopes[0])[numbers]
    difference = min(samples.difference(), samples.difference(arities == 1))
    difference = difference if difference < math.inf else 0  # there may have been some, before the rounding

    tops, ranges = samples.ordered[:, 0], samples.gaps.sum(axis=1)
    if graph.dtype == np.float32:
        penalties = np.where(samples.gaps[:, 0] > 0.9 * ranges, ranges, 0) + np.where(arities == 0, abs(tops), 0)
        unseen = largest if largest > 10 * ranges.max(initial=0) else 0
        if penalties.max(initial=unseen) > _LARGEST_PENALTY * difference or largest > _LARGEST_SCORE * difference:
            return False
    # A sample may miss a factor's best entries by far. An offset is confirmed on the whole, if that is cheap or likely.
    reach = np.where(graph.cells[numbers] > _CHEAP, 4 * ranges, 0)
    suspects = numbers[~((tops <= limit * difference) & (-tops <= limit * difference + reach)) & (arities > 0)]
    return not any(limit * difference < abs(graph.factor(number).bound()) < math.inf for number in suspects.tolist())


def _sampled(graph: FactorGraph, numbers: np.ndarray) -> np.ndarray:
    tables = graph.tables
    packed, others = numbers[numbers < len(tables)], numbers[numbers >= len(tables)]
    cells = (_FRACTIONS * graph.cells[packed, None]).astype(int)
    rows = [tables.values[tables.offsets[packed, None] + cells]]
    for factor in map(graph.factor, others.tolist()):
        if isinstance(factor, Spring):  # whose entries far from rest say nothing
            rows.append(np.full((1, _SAMPLED), factor.coefficients[..., 0].max()))
        else:
            cells = sampled_cells(math.prod(factor.shape))
            rows.append(factor.entries(np.unravel_index(cells, factor.shape))[None])
    return np.concatenate(rows, dtype=float)
