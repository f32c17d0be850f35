"""How sure is each joint?

The best pose says nothing of the poses that nearly beat it. Marginals weigh them all: for each joint, a probability for
every cell of its heat map, given the whole body. Here a made-up network sees most joints well, takes each wrist for the
other as well as for itself, and misses an ankle. The skeleton settles the first doubt, and puts a size on the second.
"""

import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg

STRIDE = 4  # pixels in a cell
clip = pg.synthetic_clip(frames=13)
skeleton, picture = clip.skeleton, clip.pictures[12]
poses = clip.truth.select(joints=skeleton.joints).xy[:, 0]
first, truth = (dict(zip(skeleton.joints, pose / STRIDE, strict=True)) for pose in (poses[0], poses[12]))
cells = np.stack(np.meshgrid(np.arange(picture.shape[1] // STRIDE), np.arange(picture.shape[0] // STRIDE)), axis=-1)


def peak(joint: str) -> np.ndarray:
    return np.exp(-np.square(cells - truth[joint]).sum(axis=-1) / 2)


heat = {joint: peak(joint) + 1e-5 for joint in skeleton.joints}
heat["left_wrist"] = heat["right_wrist"] = peak("left_wrist") + peak("right_wrist") + 1e-5
heat["left_ankle"] = np.ones(cells.shape[:2])

# Scores are logs of probabilities, so their scale matters here as it doesn't for the best pose. A limb's end lies
# about where it did in the first frame, give or take 3 cells. pg.fit(method="likelihood") would learn that from labels.
joints = {name: pg.Variable(name, pg.grid(pg.Input("scores")[name])) for name in skeleton.joints}
model = pg.Model(
    (pg.patch(joint).sum() for joint in joints.values()),
    (-((pg.offset(joints[a], joints[b]) - (first[b] - first[a])) ** 2).sum() / (2 * 3**2) for a, b in skeleton.edges),
)
graph = pg.bind(model, scores={name: np.log(values) for name, values in heat.items()})
marginals = pg.marginals(graph)


def spread(probabilities: np.ndarray) -> float:
    """The root mean square distance from the mean, in pixels."""
    xy = STRIDE * cells.reshape(-1, 2)
    return float(np.sqrt(probabilities @ np.square(xy - probabilities @ xy).sum(axis=1)))


alone = {name: values.ravel() / values.sum() for name, values in heat.items()}
print("Least sure first; the spread in pixels, of the heat map alone and under the skeleton")
for name in sorted(joints, key=lambda name: -spread(marginals[name]))[:4]:
    print(f"{name:<16}{spread(alone[name]):6.1f}{spread(marginals[name]):6.1f}")

# A question about several joints at once is answered by samples of whole poses.
left, right = joints["left_ankle"], joints["right_ankle"]
lower = [pose[left].xy[1] > pose[right].xy[1] for pose in pg.sample(graph, 200)]
print(f"The hidden ankle is the lower one with probability {np.mean(lower):.2f}")

figure = Figure(figsize=(9, 3.6), layout="constrained")
for axes, (title, found) in zip(
    figure.subplots(1, 2), {"Heat maps": alone, "Marginals": marginals}.items(), strict=True
):
    axes.imshow(picture)
    for name, colour in {"left_ankle": "cyan", "left_wrist": "red", "right_knee": "yellow"}.items():
        # The fewest cells that hold 95% of the probability.
        ranked = np.sort(found[name])[::-1]
        region = (found[name] >= ranked[ranked.cumsum().searchsorted(0.95)]).reshape(cells.shape[:2])
        axes.contourf(*(STRIDE * cells).transpose(2, 0, 1), region, [0.5, 1.5], colors=colour, alpha=0.35)
    axes.set_title(f"{title}: 95% regions of three joints")
    axes.set_axis_off()
figure.savefig("how_sure_is_each_joint.png")
