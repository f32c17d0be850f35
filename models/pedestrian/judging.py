"""Each box judged by its whole track, which the model "link" gives.

A box scores partly as its track does around that time, so what flickers fades, and a track's gaps are filled, at little
cost if somebody nearer hides it there. Results come a window late, and memory does not grow with the video's length.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from pgmtrack.data.boxes import Boxes, Detections
from pgmtrack.graph.kernels.boxes import covered, suppress
from pgmtrack.tasks.linking.instances import Instances, margin_confidence
from pgmtrack.tasks.linking.linker import links_of

# These are set from how people walk, and were not searched over. BEYOND was added after a look at two MOT sequences.
FAINT = -1.0  # the least score that is linked, and that of a frame without a box
LIFT = 0.75  # added to scores for linking, since even a faint box may carry a track on; chosen on the training streets
WINDOW, LONGEST_GAP = 8.0, 2.0  # seconds
BEYOND = 0.3  # seconds that a track is carried on past each end, where people are half out of the picture
STEADYING, JUDGING = 0.15, 0.6  # seconds, the deviations of the windows over which boxes and scores are averaged
OWN = 0.3  # the share of a box's own score in its new one
HIDDEN, COVERED = 0.15, 0.4  # what a missed frame counts for, if a sure box covers this much of the track's
SAME = 0.6  # the intersection over union above which two tracks are on one person


def link_boxes(search: Callable[[float], Iterable[Detections]], fps: float) -> Iterator[Detections]:
    """The hook of `detect`. A faint box may carry a track on, so the search goes down to those."""
    return linked(search(FAINT), fps)


def linked(found: Iterable[Detections], fps: float) -> Iterator[Detections]:
    """New boxes and scores for each frame of a video, from its detections down to the score `FAINT`."""
    stream, length, context = iter(found), int(np.ceil(WINDOW * fps)), int(np.ceil(1.5 * LONGEST_GAP * fps))
    held, done = list(islice(stream, length)), 0
    while done < len(held):
        held += (ahead := list(islice(stream, length)))[:context]
        stop = len(held) - len(ahead[:context])
        yield from _judged(held, fps)[done:stop]
        held, done = held[max(stop - context, 0) :] + ahead[context:], min(context, stop)


def _judged(found: Sequence[Detections], fps: float) -> list[Detections]:
    boxes = Boxes.of(dict(enumerate(found)))
    tracks = links_of(Instances.of(fps, boxes.frames, boxes.boxes, margin_confidence(boxes.scores + LIFT))).tracks
    order = np.argsort(tracks, kind="stable")
    breaks = (
        (np.diff(tracks[order]) != 0) | (tracks[order[1:]] < 0) | (np.diff(boxes.frames[order]) > LONGEST_GAP * fps)
    )
    firm = [own.boxes[own.scores > 0] for own in found]
    pieces = (_track(boxes[rows], firm, fps) for rows in np.split(order, np.flatnonzero(breaks) + 1) if len(rows))
    table = np.vstack([np.empty((0, 6)), *pieces])
    table = table[np.lexsort((-table[:, 1], table[:, 0]))]
    frames = np.split(table[:, 1:], np.searchsorted(table[:, 0], np.arange(1, len(found))))
    distinct = (own[suppress(own[:, 1:].copy(), SAME, True)] for own in frames)
    return [Detections(own[:, 0], own[:, 1:], np.empty((len(own), 0, 2)), ()) for own in distinct]


def _track(seen: Boxes, firm: Sequence[np.ndarray], fps: float) -> np.ndarray:
    """Rows of frame, score and box. `firm` has each frame's boxes that may hide others."""
    first, last = seen.frames[0], seen.frames[-1]
    beyond, reach = int(min(BEYOND * fps, (len(seen) - 1) / 2)), int(2 * JUDGING * fps)
    frames = np.arange(max(first - beyond, 0), min(last + beyond + 1, len(firm)))
    around = np.arange(max(frames[0] - reach, 0), min(frames[-1] + reach + 1, len(firm)))
    path = np.column_stack([np.interp(around, seen.frames, edge) for edge in seen.boxes.T])
    evidence, weights = np.full(len(around), FAINT), np.ones(len(around))
    evidence[seen.frames - around[0]] = seen.scores
    for at in np.flatnonzero(evidence == FAINT):
        weights[at] = HIDDEN if covered(path[at], firm[around[at]]).max(initial=0) > COVERED else 1
    scores = (1 - OWN) * _averaged(evidence[:, None], weights, JUDGING * fps)[:, 0] + OWN * evidence

    # Near each frame the size is a mean, and the centre a straight line, which is carried on past the ends.
    span, path = np.arange(first, last + 1.0)[:, None], path[first - around[0] : last + 1 - around[0]]
    moments = np.hstack([span, span**2, path, span * path])
    means = _averaged(moments, np.ones(len(span)), STEADYING * fps)[frames.clip(first, last) - first]
    middle, square, box, product = np.split(means, [1, 2, 6], axis=1)
    slopes = (product - middle * box) / np.maximum(square - middle**2, 1e-6)
    velocity = np.tile(slopes[:, :2] + slopes[:, 2:], 2) / 2
    return np.column_stack([frames, scores[frames - around[0]], box + (frames[:, None] - middle) * velocity])


def _averaged(values: np.ndarray, weights: np.ndarray, deviation: float) -> np.ndarray:
    """Along the rows, under a bell."""
    from scipy.ndimage import gaussian_filter1d  # slow to import, and a still does without

    sums = gaussian_filter1d(
        weights[:, None] * np.insert(values, 0, 1, axis=1), deviation, 0, mode="constant", truncate=2.5
    )
    return sums[:, 1:] / sums[:, :1]
