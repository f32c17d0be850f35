"""Which tracklets may continue each one. Time is the number of pairs within the gap."""

from typing import NamedTuple

import numpy as np

from pgmtrack.jit.compiling import jit
from pgmtrack_models.link.cues import link_cues
from pgmtrack_models.link.ends import BOTTOM, TIME, TOP, WIDTH, Ends, X, ends, surroundings
from pgmtrack_models.link.tracklets import Tracklets
from pgmtrack_models.link.traits import likeness

RIVALS = 256  # with no limit to the gap, the most tracklets that are looked at as a successor


class Search(NamedTuple):
    seconds: float  # the longest gap; the next frame is always within it
    most: int  # candidates for each tracklet, the nearest
    reach: float  # in sizes of the box
    shortest: int = 1  # instances of a tracklet of boxes that takes part
    overlap: int = 0  # frames by which a successor may begin too early, as a second box on one individual does


class Candidates(NamedTuple):
    tracklets: np.ndarray  # those that take part
    later: np.ndarray  # (tracklets, most): places among those, or -1
    cues: np.ndarray  # for each that is not -1
    likeness: np.ndarray


def candidates(tracklets: Tracklets, search: Search) -> Candidates:
    instances = tracklets.instances
    boxes = not instances.points.shape[1]
    chosen = np.flatnonzero(tracklets.lengths >= (search.shortest if boxes else 1))
    values, neighbours = surroundings(tracklets)
    last, first = ends(tracklets, values, chosen)
    gap = max(search.seconds * instances.fps, 2.0 if search.seconds else 1.0)
    later = _nearest(last, first, gap, search.overlap * boxes, search.most, float(search.reach), float(instances.fps))
    a, b = pairs(later)
    cues = link_cues(tracklets, last, first, neighbours, a, b)
    return Candidates(chosen, later, cues, likeness(tracklets, chosen[a], chosen[b]))


def pairs(later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.flatnonzero(later >= 0) // later.shape[1], later[later >= 0]


@jit
def _nearest(last: Ends, first: Ends, gap: float, overlap: int, most: int, reach: float, fps: float) -> np.ndarray:
    """A pair is as far apart as its nearer guess, still or moving, plus its change of height and its wait."""
    later, apart = np.full((len(last.rows), most), -1), np.full((len(last.rows), most), reach)
    one, two, stops, starts = last.means, first.means, last.frames, first.frames
    for a, lowest in enumerate(np.searchsorted(starts, stops + 1 - overlap)):
        speed = (one[a, 0, X] - one[a, 2, X]) / (one[a, 0, TIME] - one[a, 2, TIME] + 1)
        for b in range(lowest, len(later)):
            frames = starts[b] - stops[a]
            if frames > gap or (gap == np.inf and b >= lowest + RIVALS and starts[b] > starts[b - 1]):
                break
            if starts[b] <= starts[a] or stops[b] <= stops[a]:
                continue
            dx, top, bottom = (
                two[b, 0, X] - one[a, 0, X],
                two[b, 0, TOP] - one[a, 0, TOP],
                two[b, 0, BOTTOM] - one[a, 0, BOTTOM],
            )
            heights = one[a, 0, BOTTOM] - one[a, 0, TOP] + two[b, 0, BOTTOM] - two[b, 0, TOP]
            square = min(dx**2, (dx - min(frames, fps) * speed) ** 2) + ((top + bottom) / 2) ** 2
            distance = np.sqrt(4 * square / (heights * (one[a, 0, WIDTH] + two[b, 0, WIDTH])))
            distance += 2 * abs(bottom - top) / heights + (np.sqrt(abs(frames - 1) / fps) if frames != 1 else 0)
            rank = most
            while rank and distance < apart[a, rank - 1]:
                rank -= 1
                if rank + 1 < most:
                    later[a, rank + 1], apart[a, rank + 1] = later[a, rank], apart[a, rank]
                later[a, rank], apart[a, rank] = b, distance
    return later
