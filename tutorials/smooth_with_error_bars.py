"""Smoothing with error bars: a Kalman smoother that learns its own noise levels, and one that ignores outliers.

A paw is seen with noise, is hidden for a while, and is now and then taken for something else.
"""

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg

rng, frames = np.random.default_rng(0), np.arange(300)
truth = np.column_stack([40 * np.sin(frames / 25), 25 * np.cos(frames / 16)])
clean = truth + rng.normal(0, 2, truth.shape)
clean[120:155] = np.nan  # hidden
spoiled = clean.copy()
spoiled[[40, 41, 42, 200, 201, 260]] += 45  # mistaken

# The model: the paw lies near where it was seen, and does not accelerate much. A weight is 1 / variance.
paw, seen = pg.Variable("paw", pg.Real(2)), pg.per_frame(pg.Input("seen"))
sight, inertia = pg.weight("sight"), pg.weight("inertia")
steady = -inertia * pg.norm(paw.next.next - 2 * paw.next + paw) ** 2 / 2
smoother = pg.over_time(pg.Model(-sight * pg.nansum((paw - seen) ** 2) / 2), steady)
print(smoother)

# To learn the weights without labels, make the observations a variable too, and ask what makes them most probable.
# They then need a distribution of their own, so a weak term holds the first two frames near the origin.
observed, opening = pg.Variable("observed", pg.Real(2)), pg.per_frame(frames < 2)
story = pg.over_time(
    pg.Model(-sight * pg.distance(paw, observed) ** 2 / 2), steady, -1e-4 * opening * pg.norm(paw) ** 2
)
weights = pg.fit(story, [pg.Example({}, {"observed": clean})], method="likelihood")
print(f"Learned: noise of {weights['sight'] ** -0.5:.2f} px, accelerations of {weights['inertia'] ** -0.5:.2f} px")

# Under Cauchy's loss a point pulls hardest from 6 pixels away, and hardly at all from 45.
robust = pg.over_time(pg.Model(-sight * pg.nansum(pg.cauchy(pg.distance(paw, seen), 6))), steady)

figure, panels = plt.subplots(3, 1, figsize=(9, 8), sharex=True, sharey=True, layout="constrained")
cases = [
    ("Squares", smoother, clean),
    ("Squares, with outliers", smoother, spoiled),
    ("Cauchy's loss", robust, spoiled),
]
for axes, (title, model, points) in zip(panels, cases, strict=True):
    marginals = pg.marginals(pg.bind(model, weights, seen=points), method="approximate")  # exact where it can be
    mean, std = marginals[paw].mean, marginals[paw].std
    error, covered = np.sqrt(np.mean((mean - truth) ** 2)), np.mean(abs(mean - truth) < 2 * std)
    print(f"{title:24} error {error:.2f} px   truth within two deviations {covered:.0%}   exact {marginals.exact}")
    axes.plot(points[:, 0], ".", color="grey", markersize=3, label="seen")
    axes.plot(truth[:, 0], "k--", linewidth=1, label="truth")
    axes.plot(mean[:, 0], label="mean")
    axes.fill_between(frames, (mean - 2 * std)[:, 0], (mean + 2 * std)[:, 0], alpha=0.3, label="two deviations")
    axes.set(title=title, ylabel="x, pixels")
panels[0].legend(ncols=4, fontsize="small")
panels[-1].set(xlabel="frame")
figure.savefig("smooth_with_error_bars.png")
