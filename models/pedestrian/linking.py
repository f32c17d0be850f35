"""Boxes linked from frame to frame, so that each is judged by its whole track.

A Kalman filter at constant velocity links them. A box then scores partly as its track does around that time, so what
flickers fades, and a track's gaps are filled, at little cost if somebody nearer hides it there. Results come a few
seconds of video late, and memory does not grow with its length.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pgmtrack.data.boxes import Detections
from pgmtrack.graph.kernels.boxes import covered, suppress

# These are set from how people walk, and were not searched over. BEYOND was added after a look at two MOT sequences.
FAINT, FIRM = -1.0, -0.5  # scores: the least that is linked, and the least that begins a track or ends a gap
LONGEST_GAP = 2.0  # seconds
BEYOND = 0.3  # seconds that a track is carried on past each end, where people are half out of the picture
JITTER = np.array([0.05, 0.05, 0.09])  # of a detection: x and y in heights, and log height
SPEED, TURN = np.array([0.7, 0.3, 0.2]), np.array([0.4, 0.25, 0.12])  # the same a second, and its change in a second
GATE = 14.0  # squared deviations
LOYALTY = 2.0  # the log-likelihood that a unit of score is worth, in matching
STEADYING, JUDGING = 0.15, 0.6  # seconds, the deviations of the windows over which boxes and scores are averaged
OWN = 0.3  # the share of a box's own score in its new one
HIDDEN, COVERED = 0.15, 0.4  # what a missed frame counts for, if a sure box covers this much of the track's
SAME = 0.6  # the intersection over union above which two tracks are on one person


@dataclass(eq=False)
class _Track:
    """The filter has a position and a velocity for each of x, y and log height. `seen` has the recent boxes."""

    mean: np.ndarray  # (2, 3)
    covariance: np.ndarray  # (3, 2, 2), in heights
    seen: deque[tuple[int, float, np.ndarray]] = field(default_factory=deque)  # frame, score, point

    @classmethod
    def at(cls, point: np.ndarray) -> "_Track":
        return cls(np.stack([point, np.zeros(3)]), np.stack([JITTER, SPEED], axis=1)[:, None] ** 2 * np.eye(2))

    @property
    def units(self) -> np.ndarray:
        return np.exp(self.mean[0, 2] * np.array([1, 1, 0]))

    def covers(self, frame: int, fps: float) -> bool:
        first, last = self.seen[0][0], self.seen[-1][0]
        beyond = min(BEYOND * fps, (len(self.seen) - 1) / 2)
        return first - beyond <= frame <= last + beyond

    def advance(self, seconds: float) -> None:
        step = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self.mean = step @ self.mean
        self.covariance = step @ self.covariance @ step.T + TURN[:, None, None] ** 2 * noise

    def likelihoods(self, points: np.ndarray) -> np.ndarray:
        variances = self.covariance[:, 0, 0] + JITTER**2
        squares = (((points - self.mean[0]) / self.units) ** 2 / variances).sum(axis=1)
        return np.where(squares < GATE, -(squares + np.log(variances).sum()) / 2, -np.inf)

    def correct(self, point: np.ndarray) -> None:
        gain = self.covariance[:, 0] / (self.covariance[:, 0, :1] + JITTER[:, None] ** 2)
        self.mean = self.mean + gain.T * (point - self.mean[0])
        self.covariance = self.covariance - gain[:, :, None] * self.covariance[:, :1]


def link_boxes(search: Callable[[float], Iterable[Detections]], fps: float) -> Iterator[Detections]:
    """The hook of `detect`. A faint box may carry a track on, so the search goes down to those."""
    return linked(search(FAINT), fps)


def linked(found: Iterable[Detections], fps: float) -> Iterator[Detections]:
    """New boxes and scores for each frame of a video, from its detections down to the score `FAINT`."""
    reach = int(np.ceil(LONGEST_GAP * fps))
    tracks: list[_Track] = []
    firm: dict[int, np.ndarray] = {}  # the boxes that may hide others, in the frames that are still needed
    frame = -1
    for frame, own in enumerate(found):
        tracks = [track for track in tracks if track.seen[-1][0] >= frame - 2 * reach]
        tracks += _extend([track for track in tracks if track.seen[-1][0] >= frame - reach], own, frame, fps)
        firm[frame] = own.boxes[own.scores > 0]
        firm.pop(frame - 2 * reach - 1, None)
        if frame >= reach:
            yield _judged(tracks, frame - reach, firm, fps)
    for late in range(max(frame - reach + 1, 0), frame + 1):
        yield _judged(tracks, late, firm, fps)


def _extend(tracks: list[_Track], found: Detections, frame: int, fps: float) -> list[_Track]:
    """Give each track its likeliest box, the likeliest pairs first, and return the tracks that the others begin."""
    shapes = _points(found.boxes)
    points = shapes[:, :3]
    gains = np.empty((len(tracks), len(found)))
    for track, row in zip(tracks, gains, strict=True):
        track.advance(1 / fps)
        row[:] = track.likelihoods(points) + LOYALTY * (found.scores + track.seen[-1][1])
        row[(found.scores < FIRM) & (frame - track.seen[-1][0] > 1 + STEADYING * fps)] = -np.inf
    owners: dict[int, _Track] = {}
    while gains.max(initial=-np.inf) > -np.inf:
        number, index = divmod(int(gains.argmax()), len(found))
        gains[number] = gains[:, index] = -np.inf
        owners[index] = tracks[number]
        owners[index].correct(points[index])
    firm = np.flatnonzero(found.scores >= FIRM).tolist()
    begun = {index: _Track.at(points[index]) for index in firm if index not in owners}
    for index, track in (owners | begun).items():
        track.seen.append((frame, found.scores[index], shapes[index]))
        while track.seen[0][0] < frame - 2 * LONGEST_GAP * fps - 2:
            track.seen.popleft()
    return list(begun.values())


def _judged(tracks: list[_Track], frame: int, firm: dict[int, np.ndarray], fps: float) -> Detections:
    around = np.array([other for other in firm if abs(other - frame) <= 2 * JUDGING * fps])
    present = [_judge(track, frame, around, firm, fps) for track in tracks if track.covers(frame, fps)]
    table = np.array(sorted(present, reverse=True)).reshape(-1, 5)
    table = table[suppress(table[:, 1:].copy(), SAME, True)]
    return Detections(table[:, 0], table[:, 1:], np.empty((len(table), 0, 2)), ())


def _judge(track: _Track, frame: int, around: np.ndarray, firm: dict[int, np.ndarray], fps: float) -> tuple[float, ...]:
    """A track's score and box in one frame."""
    frames, scores, points = map(np.array, zip(*track.seen, strict=True))
    evidence = np.full(around[-1] - around[0] + 1, FAINT)
    within = (frames >= around[0]) & (frames <= around[-1])
    evidence[frames[within] - around[0]] = scores[within]
    weights = _bell(around - frame, JUDGING * fps)
    span = np.arange(frames[0], frames[-1] + 1)
    path = np.stack([np.interp(span, frames, axis) for axis in points.T], axis=1)
    boxes = _boxes(path[(around - span[0]).clip(0, len(span) - 1)])
    for at in np.flatnonzero(evidence == FAINT):
        weights[at] *= HIDDEN if covered(boxes[at], firm[around[at]]).max(initial=0) > COVERED else 1
    score = (1 - OWN) * np.average(evidence, weights=weights) + OWN * evidence[frame - around[0]]
    nearness = _bell(span - np.clip(frame, span[0], span[-1]), STEADYING * fps)
    middle, mean = np.average(span, weights=nearness), np.average(path, axis=0, weights=nearness)
    velocity = (nearness * (span - middle)) @ path / max(nearness @ (span - middle) ** 2, 1e-9)
    return score, *_boxes(mean + (frame - middle) * velocity)


def _bell(offsets: np.ndarray, deviation: float) -> np.ndarray:
    return np.exp(-((offsets / deviation) ** 2) / 2)


def _points(boxes: np.ndarray) -> np.ndarray:
    """x and y of the centres, and the logs of the heights and widths."""
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, np.log(boxes[:, 2:] - boxes[:, :2])[:, ::-1]])


def _boxes(points: np.ndarray) -> np.ndarray:
    half = np.exp(points[..., :1:-1]) / 2
    return np.concatenate([points[..., :2] - half, points[..., :2] + half], axis=-1)
