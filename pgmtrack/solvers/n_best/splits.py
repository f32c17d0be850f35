"""The decoders. Each is a way to cut what is left of a box into smaller boxes, once its best pose has been looked at.

The last three are those of Park 2014, sections 4.4 to 4.6, which take one child at a time and solve the rest again.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf

import numpy as np

from pgmtrack.solvers.answers import tolerance
from pgmtrack.solvers.n_best.boxes import Box, Space
from pgmtrack.solvers.n_best.kernels.overlap import child_mask, outside
from pgmtrack.solvers.n_best.regions import Regions, same

# By falling bound: a score that nothing in a child beats, and the function that solves the child.
Children = Iterator[tuple[float, Callable[[], Box | None]]]
# The last argument has the numbers of taken poses that the box's best overlaps, or is.
Split = Callable[[Space, Regions, Box, list[int]], Children]


def exact(space: Space, regions: Regions, box: Box, poses: list[int]) -> Children:
    """Cut out a taken pose's region. Child j has the earlier variables inside that region, and variable j not.

    Any of the poses would do. The one that leaves least to search saves a quarter of the boxes of a long list.
    """
    room, least = box.score - space.floor + tolerance(box.score), inf
    for pose in poses:
        region = regions.inside(pose, box)
        *cut, left = outside(region, box.starts, box.bounds, space.floor, room)
        if left < least or pose == poses[0]:
            within, (tops, priorities), least = region, cut, left

    def solve(leaving: int) -> Box | None:
        return space.narrow(box, child_mask(within, box.starts, priorities, leaving))

    while len(tops) and (top := tops.item(leaving := int(tops.argmax()))) > -inf:
        tops[leaving] = -inf
        yield top, partial(solve, leaving)


def yanover_weiss(space: Space, regions: Regions, box: Box, poses: list[int]) -> Children:
    """Cut out the best assignment alone, so that every one comes up in turn (Yanover and Weiss 2003)."""
    return _by_next_best(space, box, same)


def approximate(space: Space, regions: Regions, box: Box, poses: list[int]) -> Children:
    """Cut out the region of the box's own best. If that was not taken, poses that belong in the list may go with it."""
    return _by_next_best(space, box, regions.around)


def hybrid(space: Space, regions: Regions, box: Box, poses: list[int]) -> Children:
    """`approximate` where the box's best was taken, and `yanover_weiss` where it was not."""
    return (approximate if regions.has(box.best) else yanover_weiss)(space, regions, box, poses)


def _by_next_best(space: Space, box: Box, around: Callable[[np.ndarray, Box], np.ndarray]) -> Children:
    """Find the best state outside the region of the box's best. A child holds the states around it; the rest go on."""
    centre, rest = box.best, box
    while True:
        within = around(centre, rest)
        bounds = np.where(within, -inf, rest.bounds)
        at = int(bounds.argmax())
        if bounds[at] == -inf:
            return
        variable = int(rest.starts.searchsorted(at, "right")) - 1
        own, moved, keep = slice(*rest.starts[variable : variable + 2]), centre.copy(), np.ones(len(within), bool)
        moved[variable] = rest.states[at]
        keep[own] = around(moved, rest)[own] & ~within[own]
        yield bounds.item(at), partial(space.narrow, rest, keep.copy())
        keep[own] = ~keep[own]
        if (left := space.narrow(rest, keep)) is None:
            return
        rest = left
