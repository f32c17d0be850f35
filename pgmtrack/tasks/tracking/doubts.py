"""Where one more label would help most: in the middle of the longest runs of a joint's lowest likelihoods."""

from dataclasses import dataclass

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.tasks.tracking.losses import EVEN

REACH = 15  # frames, each way, that a label is taken to mend
APART = 100  # frames between two suggestions for one joint
LISTED = 5


@dataclass(frozen=True)
class Doubt:
    """A point that is worth labelling."""

    individual: str
    joint: str
    frame: int


def find_doubts(tracks: Keypoints) -> tuple[Doubt, ...]:
    """The most useful first. None is of a point that is more likely right than wrong, or outside the picture."""
    wrong = np.where(tracks.seen & (tracks.likelihood > 0), 1 - tracks.likelihood, 0)
    sums = np.pad(wrong, ((REACH + 1, REACH), (0, 0), (0, 0))).cumsum(axis=0)
    gains = (sums[2 * REACH + 1 :] - sums[: len(wrong)]) * wrong * (wrong > EVEN)
    doubts: list[Doubt] = []
    while len(doubts) < LISTED and gains.any():
        row, individual, joint = map(int, np.unravel_index(gains.argmax(), gains.shape))
        doubts.append(Doubt(tracks.individuals[individual], tracks.joints[joint], int(tracks.frames[row])))
        gains[max(row - APART, 0) : row + APART, individual, joint] = 0
    return tuple(doubts)


def describe_doubts(doubts: tuple[Doubt, ...], tracks: Keypoints) -> list[str]:
    """One line, or none."""
    whose = ' of "{}"' if len(tracks.individuals) > 1 else ""
    points = [f"{doubt.joint}{whose.format(doubt.individual)} in frame {doubt.frame}" for doubt in doubts]
    return [f"Another label would help most at: {', '.join(points)}."] if points else []
