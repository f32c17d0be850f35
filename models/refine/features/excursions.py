"""Stretches in which a whole pose leaps away and then leaps back: the estimator has left its subject.

Within such a stretch the joints agree with each other and from frame to frame, so no term on limbs or steps sees it.
"""

import numpy as np

from pgmtrack.data.keypoints import row_blocks
from pgmtrack_models.refine.features.norms import body_size
from pgmtrack_models.refine.features.robust import clear_poses, middle, quantile

LONGEST = 90  # frames
USUAL_MOVES = 8  # a leap is longer than this many of the body's median moves, and than the body


def excursions(points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(frames,), bool, from complex points (frames, joints)."""
    away = np.zeros(len(points), bool)
    # With fewer than three joints, the middle is just one of them.
    posed = np.flatnonzero(((confidence > 0).sum(axis=1) >= 3) & clear_poses(confidence))
    if len(posed) < 3:
        return away
    centres = np.concatenate([middle(points[rows], confidence[rows]) for rows in row_blocks(points)])[posed]
    moves = np.abs(np.diff(centres))
    least = max(body_size(points[posed[:: len(posed) // 10_000 + 1]]), USUAL_MOVES * float(np.median(moves)))
    leaps = np.flatnonzero(moves > least * np.sqrt(np.diff(posed)))
    # The middle of a pose in two clusters can flip from one to the other while no joint moves.
    leaps = leaps[quantile(np.abs(points[posed[leaps + 1]] - points[posed[leaps]]).T, np.ones(1)) > moves[leaps] / 2]
    # The shorter part of a file is the one that is away.
    ends = np.searchsorted(posed[leaps], posed[leaps] + min(LONGEST, len(posed) // 2), side="right")
    for number, (leap, end) in enumerate(zip(leaps, ends, strict=True)):
        later = leaps[number + 1 : end]
        misses = np.abs(centres[later + 1] - centres[leap])
        stays = ~np.isin(later + 1, leaps)
        back = later[stays & (misses < np.maximum(least, np.minimum(moves[leap], moves[later]) / 2))]
        if len(back) and not away[posed[leap]]:
            away[posed[leap] + 1 : posed[back[0]] + 1] = True
    return away
