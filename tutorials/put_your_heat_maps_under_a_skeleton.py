"""Put your own network's heat maps under a skeleton, and over time.

A network's highest peak is sometimes on the other arm, or on the wall, while the right one is a little lower. Here the
peaks are candidates, and an exact solver picks those that make one body that moves smoothly. The "network" is made up,
so that this runs without one: replace `network` by yours.
"""

import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg
import pgmtrack.features as ft

clip = pg.synthetic_clip(frames=30)
skeleton, truth = clip.skeleton, clip.truth.select(joints=clip.skeleton.joints)
BOX = (32, 8, 256, 224)  # the network saw picture[8 : 8 + 224, 32 : 32 + 256], and has a cell for every 4 x 4 pixels


def network(xy: np.ndarray) -> np.ndarray:
    """Heat maps (frames, joints, rows, columns): each joint, its mirror image, and a stray peak."""
    random = np.random.default_rng(0)
    centres = np.stack(np.meshgrid(np.arange(32, 288, 4), np.arange(8, 232, 4)), axis=-1) + 1.5
    mirrored = xy[:, [skeleton.joints.index(skeleton.mirror(joint)) for joint in skeleton.joints]]
    maps = np.zeros((*xy.shape[:2], *centres.shape[:2]), np.float32)
    for points, highest in ((xy, 1.0), (mirrored, 0.7), (random.uniform((40, 20), (280, 220), xy.shape), 0.8)):
        blobs = np.exp(-np.square(centres - points[:, :, None, None]).sum(axis=-1) / 50)
        maps = np.maximum(maps, random.uniform(0.3, highest, (*xy.shape[:2], 1, 1)) * blobs)
    return maps


# Say where the cells lie. If the crop moves, give a box for each frame; if it turns, a transform.
heat = ft.heat_maps(pg.Input("maps"), skeleton.joints, box=BOX)
joints = {name: pg.Variable(name, ft.heat_peaks(heat, name, count=5)) for name in skeleton.joints}
lengths = pg.Input("lengths")
pose = pg.Model(
    (pg.log(joint.score + 0.01) for joint in joints.values()),
    (-0.2 * abs(pg.distance(joints[a], joints[b]) - lengths[b]) for a, b in skeleton.edges),
)
moving = pg.over_time(pose, (-0.1 * pg.distance(joint, joint.next) for joint in joints.values()))

maps = network(truth.xy[:, 0])
alone = {name: ft.heat_peaks(ft.heat_maps(maps, skeleton.joints, box=BOX), name, count=1).xy[:, 0] for name in joints}
first = dict(zip(truth.joints, truth.xy[0, 0], strict=True))  # one labelled frame gives the limbs' lengths
usual = {b: np.linalg.norm(first[a] - first[b]) for a, b in skeleton.edges}
solution = pg.solve(pg.bind(moving, maps=maps, lengths=usual))
print(f"Proved optimal: {solution.optimal}")

figure = Figure(figsize=(9, 3.6), layout="constrained")
answers = {"Highest peaks": alone, "Under a skeleton": {name: solution[name].xy for name in joints}}
for axes, (title, points) in zip(figure.subplots(1, 2), answers.items(), strict=True):
    found = pg.Keypoints.single(skeleton.joints, np.stack(list(points.values()), axis=1))
    axes.imshow(pg.draw_pose(clip.pictures[12], found.xy[12], skeleton))
    axes.set_title(f"{title}: PCK@0.1 {pg.evaluate(truth, found).pck(0.1):.0f}")
    axes.set_axis_off()
    print(axes.get_title())
figure.savefig("heat_maps_under_a_skeleton.png")
