"""Miss rate against false positives per image, by the Caltech protocol (Dollar, Wojek, Schiele and Perona 2012).

Boxes are given one aspect ratio. Best first, a detection takes the free label that it overlaps most. Failing that it is
a false positive, unless half of it lies in a region to ignore: a label that is not wanted, or outside the heights.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pgmtrack.data.boxes import Boxes
from pgmtrack.errors import InputError
from pgmtrack.graph.kernels.boxes import covered, iou

ASPECT = 0.41  # width over height
OVERLAP = 0.5
HEIGHT_SLACK = 1.25  # detections this much outside the heights still count
SUSPICIOUS = 0.1  # the share of frames without labels above which, and of matches below which, to warn
RANGES = (0, 30, 80, math.inf)  # pixels: where far, medium and near people begin and end
RATES = np.logspace(-2, 0, 9)  # the false positives per image that are averaged over


@dataclass(frozen=True, eq=False)
class Misses:
    """The outcome of each detection that counts. Rates of missing are in percent."""

    scores: np.ndarray  # (detections,)
    hits: np.ndarray  # (detections,), bool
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
    """Score frames 0, `every`, ... up to the last that has a label, for the people of those heights in pixels."""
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
    outcomes = [_match(*(own.at(f).boxes for own in (found, people, ignored))) for f in np.unique(found.frames)]
    hits, excused = np.concatenate([np.empty((0, 2), bool), *outcomes]).T
    return Misses(found.scores[~excused], hits[~excused], len(people), frames)


def doubts(truth: Boxes, found: Boxes, misses: Misses, every: int = 1) -> Iterator[str]:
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


def _match(found: np.ndarray, people: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """For each box of one frame, best first: whether it is a hit, and whether it is excused."""
    people, free, outcomes = standardised(people), np.ones(len(people)), np.zeros((len(found), 2), bool)
    for box, outcome in zip(standardised(found), outcomes, strict=True):
        overlaps = free * iou(box, people)
        if overlaps.max(initial=0) >= OVERLAP:
            outcome[0], free[overlaps.argmax()] = True, 0
        else:
            outcome[1] = covered(box, ignored).max(initial=0) >= OVERLAP
    return outcomes


def standardised(boxes: np.ndarray) -> np.ndarray:
    """Boxes (n, 4) with a pedestrian's usual aspect ratio, and their own centres and heights."""
    middle, half = (boxes[:, 0] + boxes[:, 2]) / 2, ASPECT * (boxes[:, 3] - boxes[:, 1]) / 2
    return np.stack([middle - half, boxes[:, 1], middle + half, boxes[:, 3]], axis=1)
