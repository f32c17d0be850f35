"""Denoise a picture, and cut a shape out of it: a variable for each pixel, declared as one field."""

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg

rng = np.random.default_rng(0)
rows, columns = np.indices((120, 160))
disc = np.hypot(rows - 60, columns - 105) < 35
clean = np.where(disc, 13, np.where((abs(rows - 55) < 35) & (abs(columns - 40) < 22), 7, 1 + rows // 40))
noisy = clean + 2.5 * rng.normal(size=clean.shape)
picture = pg.Input("picture")

# Two states, and a cost wherever neighbours differ. Slices pair each pixel with the one beside it, and the one below.
inside = pg.Field("inside", picture.shape, 2)
segmenting = pg.Model(
    (picture - 10) / 2 * inside,
    -2 * (inside[:, 1:] != inside[:, :-1]),
    -2 * (inside[1:] != inside[:-1]),
)
graph = pg.bind(segmenting, picture=noisy)
print(pg.explain(graph), end="\n\n")  # such terms are submodular, so one cut proves the optimum
segmented = pg.solve(graph)

# Sixteen grey levels. A step between neighbours costs by its height, but no more than a cap, so edges stay sharp.
level = pg.Field("level", picture.shape, 16)
steps = level[:, 1:] - level[:, :-1], level[1:] - level[:-1]
denoising = pg.Model(-((level - picture) ** 2) / (2 * 2.5**2), [-0.6 * pg.minimum(abs(step), 3) for step in steps])

# No cut solves this one. "auto" would search until it had a proof; "expansion" stops, and says how far off it may be.
denoised = pg.solve(pg.bind(denoising, picture=noisy), "expansion")
print(f"Score {denoised.score:.1f}, and no picture scores above {denoised.bound:.1f}.")
print(
    f"Mean error: {abs(noisy - clean).mean():.2f} levels before, {abs(denoised[level].label - clean).mean():.2f} after."
)

figure, panels = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
shown = {"Noisy": noisy, "Brighter than 10": 15 * segmented[inside].label, "Denoised": denoised[level].label}
for axes, (title, values) in zip(panels, shown.items(), strict=True):
    axes.imshow(values, cmap="gray", vmin=0, vmax=15)
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("denoise_a_picture.png")
