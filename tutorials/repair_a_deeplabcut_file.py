"""Repair a DeepLabCut file, pin one frame, and see its neighbours follow.

The "estimator" here is the synthetic clip's truth with the usual faults added. With files of your own, it is:

    pgmtrack refine PREDICTIONS.csv -o refined.csv
    pgmtrack label VIDEO --predictions refined.csv -o pins.csv
    pgmtrack refine PREDICTIONS.csv --pins pins.csv -o refined.csv
"""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg

truth = pg.synthetic_clip(frames=150).truth
left, right = (truth.indices([f"{side}_{part}" for part in ("elbow", "wrist")]) for side in ("left", "right"))
wrist = left[1]

xy = truth.xy + np.random.default_rng(0).normal(0, 0.5, truth.xy.shape)  # jitter
xy[15:27, 0, wrist] += (70, 50)  # a jump
xy[45:65, 0, [*left, *right]] = xy[45:65, 0, [*right, *left]]  # the arms swapped
xy[95:135, 0, wrist, 1] += 28 * np.sin(np.linspace(0, np.pi, 40)) ** 0.7  # a slow slide, which looks like real motion
pg.write_keypoints("predictions.csv", replace(truth, xy=xy, likelihood=np.full(truth.seen.shape, 0.95)))

# The skeleton and time together undo the jump and the swap. Nothing is tuned: speeds and lengths come from the file.
first = pg.refine("predictions.csv")
print("Changed:", first.counts())
print("Most in doubt:", list(first.doubtful_frames(5)))

# Nothing in the file gives the slide away. One point, as `pgmtrack label` would save it, is a hard constraint.
PINNED = 115
pg.write_keypoints("pins.csv", truth.select(frames=[PINNED], joints=["left_wrist"]))
second = pg.refine("predictions.csv", pins="pins.csv")
pg.write_keypoints("refined.csv", second.keypoints)

figure = Figure(figsize=(9, 3.5), layout="constrained")
axes = figure.subplots()
for name, points in {"predicted": xy, "refined": first.keypoints.xy, "with the pin": second.keypoints.xy}.items():
    errors = np.linalg.norm(points - truth.xy, axis=-1)[:, 0, wrist]
    near = errors[PINNED - 5 : PINNED + 6]
    print(f"{name}: the wrist is {errors.mean():.1f} pixels off, and {near.mean():.1f} near the pin")
    axes.plot(errors, label=name)
axes.axvline(PINNED, color="0.5", linestyle=":")
axes.set(xlabel="frame", ylabel="error of the left wrist (pixels)")
axes.legend()
figure.savefig("repair.png")
