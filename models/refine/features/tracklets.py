"""What a point's whole tracklet says of it. A rare pose is no error, if a sure track leads there and stays.

An estimator's errors begin and end with a jump, or with a drop in its confidence. So each joint's sure points are cut
into tracklets at their jumps, and each point gets its tracklet's cues. All over the whole file, in O(frames) a joint.
"""

from dataclasses import dataclass, replace

import numpy as np

from pgmtrack.data.keypoints import row_blocks
from pgmtrack_models.refine.features.norms import NEIGHBOURS, SAMPLED_FRAMES, Norms
from pgmtrack_models.refine.features.robust import body_shift, squashed

SURE = 0.6  # a confidence
REACH = 30  # frames; further from any sighting, nothing is said about a point
JUMP = 2.5  # brisk steps, or noises
FITS = 2  # usual misses
FARTHEST, NEAR = 1.5, 0.5  # body sizes from its usual place that a pose may take a joint; and one that is cut off
CUES = 10  # of a whole tracklet


@dataclass(frozen=True, eq=False)
class Tracklets:
    """Of the estimator's first guesses. Slice it for a window."""

    numbers: np.ndarray  # (frames, joints): a row of `table`, which is the next one after each jump
    sides: np.ndarray  # (frames, joints): from -1 to 1, whether the point is on its joint's usual side of the body
    trusted: np.ndarray  # (frames, joints): whether it is on a sure, smooth track
    sidedness: np.ndarray  # (joints,): from 0 to 1, how much the joint keeps to one side
    table: np.ndarray  # (tracklets, CUES)

    def __getitem__(self, frames: slice | np.ndarray) -> "Tracklets":
        return replace(self, numbers=self.numbers[frames], sides=self.sides[frames], trusted=self.trusted[frames])

    def cues(self, confidence: np.ndarray) -> list[np.ndarray]:
        """Only a sure point is part of a tracklet."""
        return [self.sides, self.sidedness, *(self.table.T[:, self.numbers] * (confidence >= SURE)), self.trusted]


def jumps(moves: np.ndarray, limit: float) -> np.ndarray:
    """Which of some consecutive complex moves are over the limit and, unlike fast motion, like neither neighbour."""
    unlike = np.abs(np.diff(np.concatenate([[0], moves, [0]])))
    return (np.abs(moves) > limit) & (np.minimum(unlike[1:], unlike[:-1]) > 0.6 * np.abs(moves))


def measure_tracklets(points: np.ndarray, confidence: np.ndarray, norms: Norms, mirror: np.ndarray) -> Tracklets:
    """Of complex points (frames, joints)."""
    numbers, all_sides, trusted = (np.zeros(points.shape, kind) for kind in (np.int32, np.float16, bool))
    sidedness, tables = np.zeros(len(mirror), np.float16), [np.zeros((1, CUES), np.float16)]
    path, (origin, turn) = _path(points, confidence), _axis(points, confidence, norms, mirror)
    for joint, other in enumerate(mirror):
        # Across the body from its mirror joint, so that its usual side counts as positive.
        opposite = np.where(np.isnan(points[:, other]), origin, points[:, other])
        sides = np.tanh(np.nan_to_num(((points[:, joint] - opposite) * turn).imag) / (JUMP * norms.noise))
        usual = sides @ confidence[:, joint] / (np.abs(sides) @ confidence[:, joint] + 1)
        all_sides[:, joint], sidedness[joint] = sides * usual, abs(usual)
        if not len(rows := np.flatnonzero(confidence[:, joint] >= SURE)):
            continue
        own, gaps = points[rows, joint] - path[rows], np.diff(rows)
        cuts = jumps(np.diff(own) / np.sqrt(gaps), JUMP * norms.steps[joint]) | (gaps > 2 * REACH)
        cuts |= exchanged(own, points[rows, other] - path[rows]) > JUMP * norms.noise
        numbers[0, joint], numbers[rows[1:][cuts], joint] = sum(map(len, tables)), 1
        tracklets = np.append(0, cuts.cumsum())
        misfit = norms.misfit(points, points[:, joint, None], slice(joint, joint + 1))[rows, 0]
        lengths, leaps = np.bincount(tracklets), np.pad(np.diff(own)[cuts], 1) / norms.size
        means = [
            np.bincount(tracklets, each) / lengths for each in (squashed(misfit), misfit < FITS, (sides * usual)[rows])
        ]
        ends = np.sort(np.abs([leaps[:-1], leaps[1:]]), axis=0)
        returns = 1 - np.abs(leaps[:-1] + leaps[1:]) / (ends.sum(axis=0) + 1e-9)
        cut_off = np.bincount(tracklets, (rows == 0) | (rows == len(points) - 1)) > 0
        sizes = np.tanh(lengths / 10), np.tanh(lengths / (2 * REACH)), lengths / len(rows)
        tables.append(np.array([*means, *squashed(5 * ends), returns, cut_off, *sizes], np.float16).T)
        # A tracklet is right throughout if it fits for longer than an error lasts, or keeps a limb and its side for
        # twice that. Where the file's end cuts it off, one jump may be a step, and nothing shows how long it stayed.
        attached, sided = _attached(points, norms, joint)[rows], (all_sides[rows, joint] > 0.5) | (other == joint)
        lasting = np.bincount(tracklets, attached & (misfit < FITS)) > min(REACH, len(rows) / 2)
        lasting |= np.bincount(tracklets, attached & sided) > 2 * REACH
        reach = np.select([lasting, cut_off & (np.bincount(tracklets, sided) > 2)], [FARTHEST, NEAR], -1)
        trusted[rows, joint] = misfit * norms.misses[joint, :1].sum() < reach[tracklets] * norms.size
    return Tracklets(numbers.cumsum(axis=0, out=numbers), all_sides, trusted, sidedness, np.concatenate(tables))


def exchanged(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Positive where two points take each other's places from one frame to the next, however short the way."""
    kept = np.abs(own[1:] - own[:-1]) + np.abs(other[1:] - other[:-1])
    return kept - 2 * (np.abs(own[1:] - other[:-1]) + np.abs(other[1:] - own[:-1]))


def _attached(points: np.ndarray, norms: Norms, joint: int) -> np.ndarray:
    """(frames,): whether a joint is at its usual distance from any of its nearest. A lone joint always is."""
    nearest = np.setdiff1d(np.argsort(norms.lengths[joint], kind="stable")[: NEIGHBOURS + 1], joint)
    attached = np.full(len(points), not len(nearest))
    for other in nearest:
        stretch = np.abs(np.abs(points[:, other] - points[:, joint]) - norms.lengths[joint, other])
        attached |= stretch < FITS * norms.stretches[joint, other]
    return attached


def _axis(points: np.ndarray, confidence: np.ndarray, norms: Norms, mirror: np.ndarray) -> tuple[np.ndarray, ...]:
    """(frames,) twice: a point on the body's axis, and the turn that lays the axis along x.

    It is the steadiest line between two joints of the midline or middles of pairs, so no swap turns it.
    """
    sample = np.flatnonzero((confidence >= SURE).any(axis=1))
    sample = points[sample[:: len(sample) * len(mirror) // (16 * SAMPLED_FRAMES) + 1]]
    middles = (sample + sample[:, mirror]) / 2
    short, long = np.quantile(np.nan_to_num(np.abs(middles[:, :, None] - middles[:, None])), (0.25, 0.75), axis=0)
    ends = np.unravel_index((short / (long - short + norms.noise)).argmax(), short.shape)
    origin, tip = ((points[:, end] + points[:, mirror[end]]) / 2 for end in ends)
    return origin, np.exp(-1j * np.angle(tip - origin)) * (tip != origin)


def _path(points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(frames,), complex: how far the body has moved since the first."""
    shifts = [
        body_shift(points[1:][rows] - points[:-1][rows], confidence[1:][rows] * confidence[:-1][rows])
        for rows in row_blocks(points[1:])
    ]
    return np.concatenate([np.zeros(1, complex), *shifts]).cumsum()
