"""Write a feature plugin: evidence of your own, in plain Python, that any model can use.

This one finds skin. A feature without a variable runs once and may return anything, here a map for each frame. One
with a variable returns a value for each of its states. To offer them to other projects as `ft.skin`, add to yours:

    [project.entry-points."pgmtrack.features"]
    skin = "my_package.features:skin"
"""

from collections.abc import Sequence

import cv2
import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg
import pgmtrack.features as ft


@pg.feature
def skin(video: Sequence[pg.Frame], colour: tuple[int, int, int]) -> np.ndarray:
    """(frames, rows, columns), from 0 to 1."""
    distances = [np.linalg.norm(frame.rgb() - np.float32(colour), axis=-1) for frame in video]
    return np.array([cv2.GaussianBlur(np.exp(-((own / 25) ** 2)), (0, 0), 2) for own in distances])


@pg.feature
def tip(maps: np.ndarray, joint: pg.States) -> np.ndarray:
    """(frames, states): high where a patch of skin ends, as an arm does at the hand."""
    around = np.array([cv2.GaussianBlur(own, (0, 0), 8) for own in maps])
    return ft.at(maps - 2.5 * around, joint.xy)


# Called on an input or a variable, a feature becomes part of the model. It runs when the model is bound.
maps = skin(pg.Input("video"), (232, 184, 150))
x, y = np.meshgrid(np.arange(0, 320, 5), np.arange(0, 180, 5))
hand = pg.Variable("hand", pg.States(xy=np.dstack([x.ravel(), y.ravel()]).astype(np.float32)))
still = pg.Model(pg.weight("tip", initial=10) * tip(maps, hand))
moving = pg.over_time(
    still + pg.per_frame(pg.Input("first")) * -pg.distance(hand, pg.Input("start")),
    -pg.weight("speed", initial=0.01) * pg.distance(hand, hand.next) ** 2,
)
print(moving)

clip = pg.synthetic_clip(frames=20)
frames = [pg.Frame.of(picture, index) for index, picture in enumerate(clip.pictures)]
truth = clip.truth.select(joints=["left_wrist"]).xy[:, 0, 0]
found = pg.solve(pg.bind(moving, video=frames, start=truth[0], first=np.eye(len(frames))[0]))[hand].xy
print(f"The left hand is off by {np.linalg.norm(found - truth, axis=1).mean():.1f} pixels on average.")

figure = Figure(figsize=(9, 3.6), layout="constrained")
evidence, picture = figure.subplots(1, 2)
evidence.imshow(skin(frames[-1:], (232, 184, 150))[0])  # on plain values, a feature just runs
picture.imshow(clip.pictures[-1])
picture.plot(*found.T, "w.-")
for axes, title in ((evidence, "The feature"), (picture, "The hand's path")):
    axes.set_title(title)
    axes.set_axis_off()
figure.savefig("my_feature.png")
