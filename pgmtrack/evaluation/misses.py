"""Miss rate against false positives per image, by the Caltech protocol (Dollar, Wojek, Schiele and Perona 2012).

Boxes are given one aspect ratio. Best first, a detection takes the free label that it overlaps most. Failing that it is
a false positive, unless half of it lies in a region to ignore: a label that is not wanted, or outside the heights.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pgmtrack.data.boxes import Boxes
from pgmtrack.errors import InputError

ASPECT = 0.41  # width over height
OVERLAP = 0.5
PAIRS = 2**15  # of boxes, compared at once
HEIGHT_SLACK = 1.25  # detections this much outside the heights still count
SUSPICIOUS = 0.1  # the share of frames without labels above which, and of matches below which, to warn
RANGES = (0, 30, 80, math.inf)  # pixels: where far, medium and near people begin and end
RATES = np.logspace(-2, 0, 9)  # the false positives per image that are averaged over


@dataclass(frozen=True, eq=False)
class Misses:
    """The outcome of each detection that counts. Rates of missing are in percent.

    Parameters
    ----------
    scores, hits : (detections,)
        Each one's score, and whether it found a person.
    people, frames
        How many were scored.
    """

    scores: np.ndarray
    hits: np.ndarray
    people: int
    frames: int

    @classmethod
    def pooled(cls, results: Iterable["Misses"]) -> "Misses":
        """Several sets of frames as one, under one threshold."""
        scores, hits, people, frames = zip(*((r.scores, r.hits, r.people, r.frames) for r in results), strict=True)
        return cls(np.concatenate(scores), np.concatenate(hits), sum(people), sum(frames))

    @property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False positives per image and the miss rate: without detections, and then down to each distinct score."""
        order = np.argsort(-self.scores, kind="stable")
        hits, ends = self.hits[order], np.diff(self.scores[order], append=-np.inf) != 0
        false, true = (np.append(0, counted.cumsum()[ends]) for counted in (~hits, hits))
        return false / self.frames, 100 * (1 - true / self.people)

    def at(self, rate: float) -> float:
        """The miss rate at `rate` false positives per image, or at the curve's end if it stops short."""
        false, missed = self.curve
        return float(missed[np.searchsorted(false, rate + 1e-12, side="right") - 1])

    @property
    def log_average(self) -> float:
        """The geometric mean of the miss rates from 0.01 to 1 false positives per image."""
        return float(np.exp(np.log([max(self.at(rate), 1e-8) for rate in RATES]).mean()))


def evaluate_boxes(
    truth: Boxes, found: Boxes, min_height: float = 50, max_height: float = math.inf, every: int = 1
) -> Misses:
    """Score detections of pedestrians by their miss rate.

    Parameters
    ----------
    truth, found
        The labels and the detections of one video.
    min_height, max_height
        Of the people who count, in pixels.
    every
        Frames 0, `every`, ... are scored, up to the last that has a label.
    """
    if every < 1:
        raise InputError(f"To score every n-th frame, n must be 1 or more, not {every}.")
    frames = int(truth.frames.max(initial=-1)) // every + 1
    truth = truth[truth.frames % every == 0]
    heights, own = truth.heights.round(6), found.heights.round(6)  # a stated 50 may have become 49.999...
    counted = truth.wanted & (heights >= min_height) & (heights <= max_height)
    if len(truth) and not truth.wanted.any():
        raise InputError(
            "Every label is one to ignore. A person needs the flag 1, the class 1 and a visibility of 0.65."
        )
    if not counted.any():
        tallest = f"to {max_height:g} pixels tall" if max_height < math.inf else "pixels tall up"
        raise InputError(f"The scored frames have no label from {min_height:g} {tallest}.")
    people, ignored = truth[counted], truth[~counted]
    sized = (own >= min_height / HEIGHT_SLACK) & (own < max_height * HEIGHT_SLACK)
    found = found[sized & (found.frames % every == 0) & (found.frames < frames * every)]
    found = found[np.lexsort((-found.scores, found.frames))]
    hits, excused, taken = np.zeros(len(found), bool), np.zeros(len(found), bool), set()
    found = _standardised(found)
    for box, person in _overlapping(found, _standardised(people), union=True):
        if not hits[box] and person not in taken:
            hits[box] = True
            taken.add(person)
    excused[[box for box, _ in _overlapping(found, ignored, union=False)]] = True
    counted = hits | ~excused
    return Misses(found.scores[counted], hits[counted], len(people), frames)


def mismatches(truth: Boxes, found: Boxes, misses: Misses, every: int = 1) -> Iterator[str]:
    """Signs that the two files don't mean what the protocol takes them to."""
    bare = np.setdiff1d(
        found.frames[(found.frames % every == 0) & (found.frames < misses.frames * every)], truth.frames
    )
    if len(bare) > SUSPICIOUS * misses.frames:
        yield (
            f"{len(bare)} of the {misses.frames} scored frames have detections but no label, and count as empty. "
            "If they were never labelled, remove their detections."
        )
    if len(found) and misses.hits.sum() < SUSPICIOUS * min(misses.people, len(found)):
        yield "Few detections match a label. Check that both are of one video, as x, y, width and height in pixels."


def by_height(
    truth: Boxes, found: Boxes, min_height: float = 50, max_height: float = math.inf, every: int = 1
) -> dict[str, Misses]:
    """The same for the far, medium and near people among those, if they are of more than one kind."""
    results = {}
    for low, high in pairwise(np.unique(np.clip(RANGES, min_height, max_height)).tolist()):
        with suppress(InputError):
            name = f"{low:g} to {high:g} pixels" if high < math.inf else f"from {low:g} pixels"
            results[name] = evaluate_boxes(truth, found, low, high, every)
    return results if len(results) > 1 else {}


def _overlapping(found: Boxes, labels: Boxes, union: bool) -> Iterator[tuple[int, int]]:
    """The pairs of one frame that share half of their `union`, or else of the found box: by box, then largest first.

    The scorer shares no code with the detectors, so that no change to one of them can change its own score.
    """
    starts, stops = (np.searchsorted(labels.frames, found.frames, side) for side in ("left", "right"))
    step = PAIRS // max(1, (stops - starts).max(initial=0)) + 1
    for rows in np.split(np.arange(len(found)), range(step, len(found), step)):
        counts = stops[rows] - starts[rows]
        own, theirs = rows.repeat(counts), np.arange(counts.sum()) + (stops[rows] - counts.cumsum()).repeat(counts)
        a, b = found.boxes.take(own, axis=0).T, labels.boxes.take(theirs, axis=0).T
        width, height = (np.minimum(a[axis + 2], b[axis + 2]) - np.maximum(a[axis], b[axis]) for axis in (0, 1))
        shared, area, other = width.clip(0) * height.clip(0), *((x[2] - x[0]) * (x[3] - x[1]) for x in (a, b))
        overlap = shared / (area + other - shared if union else area)
        near = np.flatnonzero(overlap >= OVERLAP)
        near = near[np.lexsort((-overlap[near], own[near]))]
        yield from zip(own[near].tolist(), theirs[near].tolist(), strict=True)


def _standardised(given: Boxes) -> Boxes:
    """With a pedestrian's usual aspect ratio, and their own centres and heights."""
    left, top, right, bottom = given.boxes.T
    middle, half = (left + right) / 2, ASPECT * (bottom - top) / 2
    return replace(given, boxes=np.stack([middle - half, top, middle + half, bottom], axis=1))
