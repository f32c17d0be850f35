"""Which way a person faces, from the look of the head and shoulders all along their path.

A detector of parts calls the limb on the picture's left the right one, which is wrong for a person seen from behind.
One frame's head says little, so the chain `FACING` weighs them all.
"""

from dataclasses import replace

import cv2
import numpy as np

import pgmtrack as pg
from pgmtrack.features.maps.hog import hog_cells
from pgmtrack.features.sightings.sightings import Sightings
from pgmtrack.features.video.view import View

BODY = 64  # pixels in a body size, and along the crop
FACE = 20  # pixels from the crop's top to the middle of the face
LOOKS = 1614  # numbers that describe a head

away = pg.Variable("away", [0, 1])
FACING = pg.over_time(pg.Model(away * pg.per_frame(pg.Input("evidence"))), -pg.fitted("turn") * (away != away.next))


@pg.feature
def sided(seen: Sightings, back: np.ndarray, turn: float) -> Sightings:
    """With left and right exchanged where the template `back` finds the person turned away. A turn costs `turn`."""
    poses = (pg.Pose(frame, seen.skeleton.joints, xy) for frame, xy in zip(seen.video, seen.guide, strict=True))
    evidence = np.array([head_look(pose) @ back for pose in poses]) * seen.somebody
    turned = pg.solve(pg.bind(FACING, {"turn": turn}, evidence=evidence))[away].label
    return exchanged(seen, turned) if turned.any() else seen


def exchanged(seen: Sightings, frames: np.ndarray) -> Sightings:
    """With the maps of left and right exchanged in the frames that are true."""
    mirror, names = seen.skeleton.mirror, seen.heat.joints
    order = [
        names.index(mirror(name) if isinstance(name, str) else (mirror(name[0]), mirror(name[1]))) for name in names
    ]
    values = [planes[order] if turned else planes for planes, turned in zip(seen.heat.values, frames, strict=True)]
    return replace(seen, heat=replace(seen.heat, values=values))


def head_look(pose: pg.Pose) -> np.ndarray:
    """The head's colours and gradients, the shoulders' gradients, and a 1. A mirror image gives the same."""
    zoom = BODY / pose.size
    x, y = zoom * (0.6 * pose["head"].xy + 0.4 * pose["neck"].xy)  # "head" is the crown
    crop = View(zoom, round(x) - BODY // 2, round(y) - FACE, BODY, BODY).cut(pose.frame)
    lab = cv2.cvtColor(crop, cv2.COLOR_RGB2Lab).astype(np.float32)
    face = cv2.resize(lab[10:30, 22:42], (5, 5), interpolation=cv2.INTER_AREA)
    face = (face + face[:, ::-1])[:, :3] / 2 - (face[..., 0].mean(), *np.median(lab[::4, ::4, 1:], axis=(0, 1)))

    def gradients(part: np.ndarray, cell: int) -> np.ndarray:
        both = (np.ascontiguousarray(own.transpose(2, 0, 1), np.float32) for own in (part, part[:, ::-1]))
        return np.sum([hog_cells(planes, cell, 0) for planes in both], axis=0).ravel()

    return np.concatenate(
        [np.tanh(face / (60, 10, 14)).ravel() * 2, gradients(crop[6:34, 18:46], 4), gradients(crop[:, 8:56], 8), [1]]
    )
