"""Draw the README's picture: four frames of the demo's synthetic clip, with the joints that were tracked."""

from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg

ENLARGED = 2
COLUMNS = slice(50 * ENLARGED, 290 * ENLARGED)

clip = pg.synthetic_clip()
tracked = pg.track(clip.pictures, clip.labels).select(joints=clip.skeleton.joints)
panels = []
for frame in np.linspace(0, len(clip.pictures) - 1, 4).astype(int):
    picture = cv2.resize(clip.pictures[frame], None, fx=ENLARGED, fy=ENLARGED, interpolation=cv2.INTER_CUBIC)
    panel = pg.draw_pose(picture, (tracked.xy[frame] + 0.5) * ENLARGED - 0.5, clip.skeleton)[:, COLUMNS].copy()
    caption = f"frame {frame}: {'tracked' if frame else 'labelled'}"
    cv2.putText(panel, caption, (14, 34), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (30, 30, 30), 2, cv2.LINE_AA)
    panels.append(np.pad(panel, ((0, 0), (3, 3), (0, 0)), constant_values=255))
strip = cv2.resize(np.hstack(panels), None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
cv2.imwrite(str(Path(__file__).with_name("demo.jpg")), strip[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
