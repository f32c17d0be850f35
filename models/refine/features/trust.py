"""Which predictions the file's norms must not overrule. A rare pose is no error, if a sure track leads there.

An estimator's errors begin and end with a jump, or with a drop in its confidence. So each joint's sure points are cut
into tracklets at their jumps, and a tracklet that fits the norms for longer than an error lasts is right throughout.
All of it is over the whole file, in O(frames) a joint.
"""

import numpy as np

from pgmtrack.data.keypoints import row_blocks
from pgmtrack_models.refine.features.norms import FITS, JUMP, NEIGHBOURS, SAMPLED_FRAMES, Norms
from pgmtrack_models.refine.features.robust import body_shift

SURE = 0.6  # a confidence
LONGEST_ERROR = 30  # frames
FARTHEST = 1.5  # body sizes from its usual place, beyond which no pose takes a joint
NEAR, BRIEF = 0.5, 3  # body sizes and frames, for a tracklet that the file's start or end cuts off
APART = 3.0  # noises, by which two points must differ for their order to count
ONE_SIDED = 0.6  # the balance of frames, from 0 to 1, at which a mirror pair has usual sides


def jumps(moves: np.ndarray, limit: float) -> np.ndarray:
    """Which of some consecutive complex moves are over the limit and, unlike fast motion, like neither neighbour."""
    unlike = np.abs(np.diff(np.concatenate([[0], moves, [0]])))
    return (np.abs(moves) > limit) & (np.minimum(unlike[1:], unlike[:-1]) > 0.6 * np.abs(moves))


def trusted(
    points: np.ndarray, confidence: np.ndarray, norms: Norms, mirror: np.ndarray, sided: np.ndarray
) -> np.ndarray:
    """(frames, joints): the points of tracklets that fit for long, or that keep a limb and their side for longer."""
    found, path = np.zeros(points.shape, bool), _path(points, confidence)
    for joint, other in enumerate(mirror):
        rows = np.flatnonzero(confidence[:, joint] >= SURE)
        own, gaps = points[rows, joint] - path[rows], np.diff(rows)
        cuts = jumps(np.diff(own) / np.sqrt(gaps), JUMP * norms.steps[joint]) | (gaps > 2 * LONGEST_ERROR)
        cuts |= _exchanges(own, points[rows, other] - path[rows], APART * norms.noise)
        tracklets = np.append(0, cuts.cumsum())[: len(rows)]

        spreads = norms.spreads_off(points, joint, points[:, joint, None])[rows, 0]
        attached = _attached(points, norms, joint)[rows]
        fitting = np.bincount(tracklets, attached & (spreads < FITS))
        own_side, misses = sided[rows, joint] | (other == joint), spreads * norms.misses[joint, :1].sum() / norms.size
        possible = np.bincount(tracklets, attached & own_side)
        right = (fitting > min(LONGEST_ERROR, len(rows) / 2)) | (possible > 2 * LONGEST_ERROR)
        # One jump alone may be a step, and nothing shows how long the joint stayed there.
        cut_off = np.bincount(tracklets, (rows == 0) | (rows == len(points) - 1)) > 0
        cut_off &= np.bincount(tracklets, own_side) >= BRIEF
        found[rows, joint] = (right[tracklets] & (misses < FARTHEST)) | (cut_off[tracklets] & (misses < NEAR))
    return found


def on_usual_sides(points: np.ndarray, confidence: np.ndarray, norms: Norms, mirror: np.ndarray) -> np.ndarray:
    """(frames, joints): where a joint lies clearly on its own side of its mirror joint, across the body's axis.

    The axis is the steadiest line between two joints of the midline or middles of pairs, so no swap turns it.
    """
    found = np.zeros(points.shape, bool)
    sample = np.flatnonzero((confidence >= SURE).any(axis=1))
    sample = points[sample[:: len(sample) * len(mirror) // (16 * SAMPLED_FRAMES) + 1]]
    middles = (sample + sample[:, mirror]) / 2
    short, long = np.quantile(np.nan_to_num(np.abs(middles[:, :, None] - middles[:, None])), (0.25, 0.75), axis=0)
    ends = np.unravel_index((short / (long - short + norms.noise)).argmax(), short.shape)
    origin, tip = ((points[:, end] + points[:, mirror[end]]) / 2 for end in ends)
    turn = np.exp(-1j * np.angle(tip - origin)) * (tip != origin)
    for joint in np.flatnonzero(mirror != np.arange(len(mirror))):
        opposite = np.where(np.isnan(points[:, mirror[joint]]), origin, points[:, mirror[joint]])
        across = np.nan_to_num(((points[:, joint] - opposite) * turn).imag)
        votes = np.tanh(across / (APART * norms.noise)) * confidence[:, joint]
        if abs(votes.sum()) > ONE_SIDED * np.abs(votes).sum():
            found[:, joint] = across * np.sign(votes.sum()) > APART * norms.noise
    return found


def _path(points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(frames,), complex: how far the body has moved since the first."""
    shifts = [
        body_shift(points[1:][rows] - points[:-1][rows], confidence[1:][rows] * confidence[:-1][rows])
        for rows in row_blocks(points[1:])
    ]
    return np.concatenate([np.zeros(1, complex), *shifts]).cumsum()


def _exchanges(own: np.ndarray, other: np.ndarray, least: float) -> np.ndarray:
    """Where two points take each other's places from one frame to the next, however short the way."""
    kept = np.abs(np.diff(own)) + np.abs(np.diff(other))
    return kept > 2 * (np.abs(own[1:] - other[:-1]) + np.abs(other[1:] - own[:-1])) + least


def _attached(points: np.ndarray, norms: Norms, joint: int) -> np.ndarray:
    """(frames,): whether a joint is at its usual distance from any of its nearest. A lone joint always is."""
    nearest = np.argsort(norms.lengths[joint], kind="stable")[: NEIGHBOURS + 1]
    nearest = nearest[nearest != joint]
    stretches = np.abs(np.abs(points[:, nearest] - points[:, joint, None]) - norms.lengths[joint, nearest])
    return (stretches < FITS * norms.stretches[joint, nearest]).any(axis=1) | (len(nearest) == 0)
