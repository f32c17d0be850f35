"""Best-first search over a partition into boxes, which every decoder shares (Lawler 1972; Park 2014, chapter 4).

One heap holds all boxes, most of them unsolved, under a bound. The box on top is solved, and once it still leads, its
best pose is the best that is left. That pose is taken unless it overlaps a taken one, and the rest of the box is split.
"""

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np

from pgmtrack.solvers.n_best.boxes import Box, Space
from pgmtrack.solvers.n_best.regions import Regions, Taken
from pgmtrack.solvers.n_best.rules import Rules
from pgmtrack.solvers.n_best.splits import Children, Split

_TIE = 1e-13  # a box this near to its bound, as a share of its score, differs from it by rounding alone


class Candidate(NamedTuple):
    """The best pose of a box, when its turn came."""

    alternative: int
    score: float
    states: np.ndarray
    iteration: int  # how many candidates a search of its space has seen, with this one
    is_taken: bool  # or else it overlaps a pose that is


class _Search:
    """One graph, and the space in which it is being searched."""

    space: Space
    regions: Regions

    def __init__(self, alternative: int, rules: Rules, spaces: Iterator[Space], taken: list[Taken]) -> None:
        self.alternative, self.seen = alternative, 0
        self._rules, self._spaces, self._taken, self._floor = rules, spaces, taken, inf

    def roots(self) -> Children:
        """Each space waits under the floor of the one before, so its turn comes when that one's boxes are done."""
        while self._floor > -inf:
            yield self._floor, self._widen

    def _widen(self) -> Box | None:
        if (space := next(self._spaces, None)) is None:
            self._floor = -inf
            return None
        self.space, self.regions = space, Regions(self._rules, space.kept, space.starts, self._taken)
        self._floor, self.seen = space.floor, 0
        return space.whole()


def candidates(graphs: Sequence[tuple[Rules, Iterator[Space]]], split: Split) -> Iterator[Candidate]:
    """The candidates of all the graphs, by falling score. Those taken in a narrower space are not repeated."""
    taken: list[Taken] = []
    heap: list[tuple[float, int, _Search, Box | Callable[[], Box | None], Children | None]] = []
    ticks = count(0, -1)  # among equals the newest goes first, so that ties are followed in depth

    def wait(search: _Search, children: Children) -> None:
        if child := next(children, None):
            heappush(heap, (-child[0], next(ticks), search, child[1], children))

    searches = [_Search(index, rules, spaces, taken) for index, (rules, spaces) in enumerate(graphs)]
    for search in reversed(searches):
        wait(search, search.roots())
    while heap:
        _, _, search, waiting, siblings = heappop(heap)
        box = waiting if isinstance(waiting, Box) else waiting()
        if siblings:
            wait(search, siblings)
        if box is None:
            continue
        if heap and box.score + _TIE * abs(box.score) < -heap[0][0]:
            heappush(heap, (-box.score, next(ticks), search, box, None))
            continue
        regions, search.seen = search.regions, search.seen + 1
        poses = regions.find(box.best)
        if not poses or not regions.has(box.best):
            iteration = sum(each.seen for each in searches)
            yield Candidate(search.alternative, box.score, regions.kept.take(box.best), iteration, not poses)
        wait(search, split(search.space, regions, box, poses or [regions.take(box.best)]))
