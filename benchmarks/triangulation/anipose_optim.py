"""aniposelib's `optim` with its default settings, as a script for a Python that has `aniposelib`.

`python anipose_optim.py CALIBRATION FILE.npz` replaces each array (cameras, frames, joints, 2) of the file by its 3-D
points, with the file's `bones` as constraints, and adds the seconds that each took, after a run to warm up.
"""

import sys
import time

import numpy as np
from aniposelib.cameras import CameraGroup

rig, found = CameraGroup.load(sys.argv[1]), {}
with np.load(sys.argv[2]) as file:
    clips = dict(file)
bones = clips.pop("bones")
rig.triangulate_optim(next(iter(clips.values()))[:, :12], constraints=bones)
for name, clip in clips.items():
    start = time.perf_counter()
    found[name] = rig.triangulate_optim(clip, constraints=bones)
    found[f"{name} seconds"] = time.perf_counter() - start
np.savez(sys.argv[2], **found)
