"""Declare a star model of your own, train it, and look at what it learned.

The object is a drawn face whose eyes and mouth move. The pictures are synthetic, so this runs without data.
For real ones, save `model` in a file and run `pgmtrack train` on COCO boxes, as docs/detection.md describes.
"""

import cv2
import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft

rng = np.random.default_rng(0)


def clutter(size: int) -> np.ndarray:
    picture = rng.integers(100, 140, (size, size, 3), np.uint8)
    for _ in range(size // 8):
        x, y, u, v = rng.integers(size, size=4).tolist()
        cv2.line(picture, (x, y), (u, v), rng.integers(256, size=3).tolist(), 2)
        cv2.circle(picture, (u, y), x // 5, rng.integers(256, size=3).tolist(), 2)
    return picture


def draw_face(picture: np.ndarray, x: int, y: int, radius: int) -> np.ndarray:
    """Returns its box."""
    cv2.circle(picture, (x, y), radius, (240, 220, 150), -1, cv2.LINE_AA)
    for dx, dy, arc in ((-0.4, -0.3, 360), (0.4, -0.3, 360), (0, 0.3, 180)):
        centre = np.add((x, y), radius * rng.normal((dx, dy), 0.06))
        axes = (radius // 7,) * 2 if arc == 360 else (radius // 2, radius // 3)
        cv2.ellipse(picture, centre.astype(int).tolist(), axes, 0, 0, arc, (60, 30, 30), 2, cv2.LINE_AA)
    return np.array([x - radius, y - radius, x + radius, y + radius])


# The model: a coarse root, and three parts at twice its resolution, each on a spring.
ANCHORS = {"left eye": (-3, -2), "right eye": (3, -2), "mouth": (0, 4)}  # from the root's centre, in the part's cells
fine = ft.hog_pyramid(pg.Input("video"), cell=4, interval=4)
root = pg.Variable("root", pg.grid(ft.coarser(fine, 4), size=(7, 7)))
terms = [pg.weight("root", (7, 7, 32)) @ pg.patch(root), 10 * pg.weight("bias", initial=0)]
for name, anchor in ANCHORS.items():
    part = pg.Variable(name, pg.grid(fine, size=(5, 5)))
    stretch = pg.offset(root, part) - anchor
    terms += [pg.weight(name, (5, 5, 32)) @ pg.patch(part)]
    terms += [-pg.weight((name, "spring"), 2, initial=0.05, lower=0.01) @ stretch**2]
model = pg.Model(*terms, outputs={"box": root.box})

# A positive gives only the box: where the parts lie is latent. A negative has no truth.
examples = [pg.Example({"video": [pg.Frame.of(clutter(160))]}) for _ in range(20)]
for _ in range(40):
    picture = clutter(112)
    box = draw_face(picture, 56, 56, int(rng.integers(28, 40)))
    examples.append(pg.Example({"video": [pg.Frame.of(picture)]}, {"box": box}))
detector = pg.Detector(model, pg.fit_latent(model, examples, settings=pg.Settings(cost=0.02)))

scene = clutter(320)
for face in ((70, 80, 30), (220, 110, 60), (110, 240, 42)):
    draw_face(scene, *face)
found = detector(scene, threshold=0)
print(f"Found {len(found)} of 3 faces, with scores {found.scores.round(1)}.")

cv2.imwrite("star_detections.png", pg.draw_detections(scene, found)[..., ::-1])
pg.plot_detector("star_templates.png", detector)
