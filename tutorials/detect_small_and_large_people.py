"""Detect small and large people in a video, fit its ground plane, and see what weak stabilisation leaves.

The street is drawn and the camera pans, so this runs without data. On your own video, the same is
`pgmtrack detect street.mp4 --model pedestrian -o street.txt --overlay`.
"""

import cv2
import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg
import pgmtrack.features as ft

HORIZON, WIDTH, HEIGHT, FRAMES, FPS, PAN = 50, 400, 260, 16, 8, 3
rng = np.random.default_rng(0)
street = np.full((HEIGHT, WIDTH + PAN * FRAMES, 3), (170, 165, 155), np.float32)
street[: HORIZON + 30] = (150, 170, 150)
for cells in (8, 30, 90):
    street += cv2.resize(rng.normal(0, 9, (cells, 2 * cells)), street.shape[1::-1])[..., None]


def draw_walker(picture: np.ndarray, x: float, feet: float, stride: float, coat: tuple[int, ...]) -> None:
    """The nearer the feet, the taller the person: that is the ground plane."""
    height = 0.9 * (feet - HORIZON)

    def limb(start: tuple[float, float], end: tuple[float, float], width: float, colour: tuple[int, ...]) -> None:
        a, b = ((round(16 * (x + height * dx)), round(16 * (feet - height * up))) for dx, up in (start, end))
        cv2.line(picture, a, b, colour, round(height * width), cv2.LINE_AA, shift=4)

    for side in (-1, 1):
        limb((0.04 * side, 0.5), (side * (0.05 + 0.07 * stride), 0.04), 0.08, (35, 40, 60))
        limb((0.1 * side, 0.78), (side * (0.14 - 0.03 * stride), 0.5), 0.06, coat)
    limb((0, 0.74), (0, 0.54), 0.2, coat)
    limb((0, 0.94), (0, 0.93), 0.11, (40, 30, 25))
    limb((0, 0.91), (0, 0.89), 0.08, (200, 150, 125))


pictures = []
for t in range(FRAMES):
    picture = street.clip(0, 255).astype(np.uint8)
    for x, feet, speed, coat in (
        (60, 112, 5, (40, 40, 50)),
        (200, 150, 3, (130, 40, 40)),
        (390, 225, -3, (40, 60, 110)),
    ):
        draw_walker(picture, x + speed * t, feet + t, np.sin(t + x), coat)
    pictures.append(picture[:, PAN * t : PAN * t + WIDTH])
pg.write_video("street.mp4", pictures, FPS)

# run() fits the video's own plane, hands the model the earlier frames, and links the boxes through time.
video, detector = pg.open_video("street.mp4"), pg.load_detector("pedestrian")
found = list(detector.run(video, threshold=-0.3))
print("Heights in the last frame:", np.sort(found[-1].boxes[:, 3] - found[-1].boxes[:, 1]).round())
if plane := ft.fit_ground(pg.Boxes.of(dict(enumerate(found))).boxes):
    _, slope, height = plane.coefficients
    print(f"The horizon is at about row {-height / slope:.0f}. It was drawn at {HORIZON}.")

figure = Figure(figsize=(12, 3), layout="constrained")
panels, (*earlier, last) = figure.subplots(1, 3), video[-3:]
panels[0].imshow(pg.draw_detections(last.rgb(), found[-1]))
for axes, radius in zip(panels[1:], (None, 16), strict=True):
    changes = ft.differences(ft.weakly_stabilised([last], earlier, step=2, steps=1, radius=radius))
    axes.imshow(changes[..., 0, 0], cmap="gray", vmin=-60, vmax=60)
for axes, title in zip(panels, ("Detections", "Plain difference", "Weakly stabilised"), strict=True):
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("pedestrians.png")
