"""The takes of an edited video: the stretches between its hard cuts. Fades and wipes are not found."""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from pgmtrack.data.frame import Frame

THUMBNAIL = (16, 12)  # so coarse that a walking camera changes little
# Thumbnails differ across a cut by more than this share of their variance. Unrelated ones differ by about all of it.
CUT = 0.5
NOISE = 10.0**2  # a variance that is added, so that a blank picture's flicker is no cut


def takes(frames: Iterable[Frame]) -> list[range]:
    """The frame numbers of each take."""
    starts, before, count = [0], None, 0
    for count, frame in enumerate(frames, 1):
        now = cv2.resize(frame.rgb(), THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        now -= now.mean(axis=(0, 1))  # a change of exposure is no cut either
        if before is not None and np.var(now - before) > CUT * (now.var() + before.var() + NOISE):
            starts.append(count - 1)
        before = now
    return [range(start, stop) for start, stop in pairwise([*starts, count])]
