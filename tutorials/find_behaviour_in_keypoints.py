"""Tell what an animal is doing from its keypoints, by a hidden Markov model: first with no labels, then with a few.

A made-up mouse rests, walks and grooms. For your own, take `nose` and `body` from `pg.read_keypoints(path).xy`. The
picture behaviour.png shows both answers under the truth.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

import pgmtrack as pg

BEHAVIOURS, FRAMES, LEVELS = ("rest", "walk", "groom"), 3000, 6

# Bouts of about 50 frames. The body moves in walking, the nose moves on the body in grooming, and all points jitter.
rng = np.random.default_rng(0)
truth = rng.integers(3, size=FRAMES)[np.cumsum(rng.random(FRAMES) < 0.02)]
heading = np.cumsum(rng.normal(0, 0.1, FRAMES))
forward = np.column_stack([np.cos(heading), np.sin(heading)])
centre = np.cumsum(2.5 * (truth == 1)[:, None] * forward, axis=0)
body = centre + rng.normal(0, 0.7, (FRAMES, 2))
nose = centre + 10 * forward + rng.normal(size=(FRAMES, 2)) * np.where(truth == 2, 2.0, 0.7)[:, None]

# What the model sees: two speeds, each cut into levels that are equally common.
speeds = [np.linalg.norm(np.diff(xy, axis=0, prepend=xy[:1]), axis=1) for xy in (body, nose - body)]
levels = [np.digitize(own, np.quantile(own, np.arange(1, LEVELS) / LEVELS)) for own in speeds]
inputs = {"body": levels[0], "nose": levels[1]}

# Each weight is a table of log-probabilities over its last axis.
doing = pg.Variable("doing", BEHAVIOURS)
shows = [pg.weight(part, (3, LEVELS))[doing, pg.per_frame(pg.Input(part))] for part in inputs]
follows = pg.weight("follows", initial=4 * np.eye(3))[doing, doing.next]  # a start at which bouts last
hmm = pg.over_time(pg.Model(shows), follows)


def probabilities(weights: pg.Weights) -> np.ndarray:
    return pg.marginals(pg.bind(hmm, weights, **inputs))[doing]  # (frames, behaviours)


# Without labels, EM finds three kinds of bout but not their names. Here they are matched to the truth, to score them.
found = probabilities(pg.fit(hmm, [pg.Example(inputs)], method="em"))
found = found[:, linear_sum_assignment(np.eye(3)[truth].T @ found, maximize=True)[1]]

# With a label in every 50th frame, the likelihood of the labels is maximised. The frames between are summed over.
labels = [BEHAVIOURS[state] if frame % 50 == 0 else None for frame, state in enumerate(truth)]
examples = [pg.Example(inputs, {"doing": labels})]
taught = probabilities(pg.fit(hmm, examples, method="likelihood", cost=0.1))

rows = {"The truth": np.eye(3)[truth], "No labels, by EM": found, "60 labels, by likelihood": taught}
figure = Figure(figsize=(10, 4), layout="constrained")
for axes, (title, own) in zip(figure.subplots(3, sharex=True), rows.items(), strict=True):
    print(summary := f"{title}: {np.mean(own.argmax(axis=1) == truth):.0%} of frames right")
    axes.stackplot(np.arange(FRAMES), own.T, labels=BEHAVIOURS)
    axes.set(title=summary, xlim=(0, FRAMES), ylim=(0, 1), ylabel="probability")
axes.set_xlabel("frame")
figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
figure.savefig("behaviour.png", dpi=110)
