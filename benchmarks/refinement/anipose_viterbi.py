"""Anipose's Viterbi filter with its default settings, as a script for a Python that has `anipose`.

It replaces each array (frames, joints, candidates, 3) of an .npz file by the filtered points, and prints the seconds.
"""

import sys
import time

import numpy as np
from anipose.filter_pose import viterbi_path

SCORE_THRESHOLD, FRAMES_BACK, OFFSET_THRESHOLD = 0.05, 5, 25

with np.load(sys.argv[1]) as file:
    clips = dict(file)
filtered, start = {}, time.perf_counter()
for name, clip in clips.items():
    clip[~(clip[..., 2] >= SCORE_THRESHOLD), :2] = np.nan
    paths = [
        viterbi_path(joint[..., :2], joint[..., 2], FRAMES_BACK, OFFSET_THRESHOLD)[0] for joint in clip.swapaxes(0, 1)
    ]
    filtered[name] = np.stack(paths, axis=1)
print(time.perf_counter() - start)
np.savez(sys.argv[1], **filtered)
