"""From four cameras' keypoints to 3-D, with no identities: who is who, error bars, and a camera that is out of step.

The estimator is a poor one. It lists people in any order, misses some, invents others, and swaps left for right.
"""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg

rig = pg.synthetic_rig(cameras=4, people=3, frames=100, noise=3, faults=0.08)
files = rig.save("walk")  # cam0.csv to cam3.csv, and calibration.toml

# In the shell: pgmtrack triangulate walk --calibration walk/calibration.toml -o walk.csv --fps 25
result = pg.triangulate(files, "walk/calibration.toml")
pg.write_keypoints("walk.csv", result.keypoints)
pg.write_trc("walk.trc", result.keypoints, fps=25, unit="m")
result.plot("walk.views.png")
for name, own in result.agreement.items():
    print(f"{name}: {own.pixels:.1f} pixels off, {own.swapped:.0%} swapped, {own.doubted:.0%} not believed")

# The names are new ones, so find the individual that is the truth's first.
points, truth = result.keypoints.points, rig.truth.points[:, 0]
distances = np.nanmean(np.linalg.norm(points - truth[:, None], axis=-1), axis=(0, 2))
first, error = distances.argmin(), distances.min()
print(f"{points.shape[1]} individuals, the first of them {1000 * error:.0f} mm off")

wrist = result.keypoints.joints.index("left_wrist")
height, std = points[:, first, wrist, 2], result.std[:, first, wrist, 2]
figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
axes.plot(truth[:, wrist, 2], "k--", linewidth=1, label="truth")
axes.plot(height, label="found")
axes.fill_between(result.keypoints.frames, height - 2 * std, height + 2 * std, alpha=0.3, label="two deviations")
axes.set(xlabel="frame", ylabel="height of a wrist, m")
axes.legend(ncols=3, fontsize="small")
figure.savefig("triangulate_several_cameras.png")

# One camera began three frames early. The message says which, and what mends it.
early = rig.predictions | {"cam2": replace(rig.predictions["cam2"], frames=rig.truth.frames + 3)}
try:
    pg.triangulate(early, rig.cameras)
except pg.InputError as error:
    print(error)
print(pg.triangulate(early, rig.cameras, shifts={"cam2": -3}).keypoints)
