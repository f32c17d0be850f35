"""Each frame as a still camera would show it on the puppet's stage, which is what the thesis assumes.

The camera's motion is a similarity, fitted to corners of the labelled frame's background. A subject that travels would
leave the stage, so the view can follow it instead. What then agrees with the background, once the camera's motion is
undone, is exchanged for the stage's own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.video.scenes import Scene
from pgmtrack.features.video.similarity import Similarity
from pgmtrack.features.video.subject import as_complex, unit
from pgmtrack.features.video.view import whole_view
from pgmtrack_models.synthesis.features.puppets import Puppet

PIXELS = 320 * 240  # the camera's motion is measured at this size
CORNERS, LEAST_AGREEING = 120, 10
MOST_ZOOM = 4  # of the camera, in or out; a fit beyond it is taken for a failure
CHANGED = 25.0  # a distance in 8-bit RGB that is as likely noise as the subject; chosen on the J-HMDB training clips


@dataclass(frozen=True, eq=False)
class Stabilised:
    """Frames on a puppet's stage, and the way back to their own pixels."""

    puppet: Puppet
    pictures: list[np.ndarray]  # each (rows, columns, 3), RGB, of the puppet's stage
    motions: list[Similarity]  # from the labelled frame's pixels to each frame's
    guide: np.ndarray  # (frames, joints): the scene's, as complex pixels of the labelled frame


@feature
def stabilised(scene: Scene, puppet: Puppet, follow: bool = True) -> Stabilised:
    """The scene's frames on the puppet's stage. With `follow`, the trunk of the scene's guide stays in its middle."""
    labelled = Frame.of(scene.subject.labels.frame.rgb())
    cameras = list(camera_motions(labelled, scene.frames, puppet))
    motions = [_body_motion(puppet, xy) for xy in scene.guide] if follow else cameras
    pictures, onto = [], ~Similarity.into(puppet.stage)
    for frame, camera, motion in zip(scene.frames, cameras, motions, strict=True):
        picture = (motion @ onto).cut(frame, puppet.size, puppet.stage.zoom)
        if follow:
            share = _changed(picture, labelled, ~camera @ motion @ onto, puppet)
            picture = cv2.blendLinear(picture, puppet.background, share, 1 - share)
        pictures.append(picture)
    guide = np.array([(~motion)(as_complex(xy)) for motion, xy in zip(motions, scene.guide, strict=True)])
    return Stabilised(puppet, pictures, motions, guide.astype(np.complex64))


def camera_motions(labelled: Frame, frames: Sequence[Frame], puppet: Puppet) -> Iterator[Similarity]:
    """From the labelled frame's background to each frame's. Where too little of it is found, the last motion holds."""
    view = whole_view(labelled, PIXELS)
    small, motion, size = Similarity.into(view), Similarity(), (view.width, view.height)
    reference = cv2.cvtColor(view.rgb(labelled), cv2.COLOR_RGB2GRAY)
    subject = (Similarity.into(puppet.stage) @ ~small).warp(puppet.hole.astype(np.uint8), size)
    clear = 1 - cv2.dilate(subject, np.ones((9, 9), np.uint8))
    corners = cv2.goodFeaturesToTrack(reference, CORNERS, 0.01, 8, mask=clear)
    for frame in frames:
        if corners is not None and len(corners) >= LEAST_AGREEING:
            grey = motion.warp(cv2.cvtColor(view.rgb(frame), cv2.COLOR_RGB2GRAY), size)
            places, found, _ = cv2.calcOpticalFlowPyrLK(reference, grey, corners, None, winSize=(13, 13))
            if found.sum() >= LEAST_AGREEING:
                fit, agreeing = cv2.estimateAffinePartial2D(corners[found > 0], places[found > 0], None, cv2.RANSAC, 1)
                if agreeing.sum() >= max(LEAST_AGREEING, len(corners) / 6):
                    moved = motion @ Similarity(complex(*fit[:, 0]), complex(*fit[:, 2]))
                    motion = moved if 1 / MOST_ZOOM < abs(moved.turn) < MOST_ZOOM else motion
        yield ~small @ motion @ small


def _body_motion(puppet: Puppet, xy: np.ndarray) -> Similarity:
    """The rigid motion that takes the labelled trunk nearest to that of a pose."""
    rig, places = puppet.rig, as_complex(xy)
    centre = complex(rig.steadiness @ places)
    turn = complex(unit(rig.steadiness @ ((places - centre) * np.conj(rig.rest - rig.centre))))
    return Similarity(turn, centre - turn * rig.centre)


def _changed(picture: np.ndarray, labelled: Frame, outward: Similarity, puppet: Puppet) -> np.ndarray:
    """From 0 to 1: how far each pixel differs from the labelled frame at `outward(pixel)`; 1 where that is unknown."""
    change = cv2.absdiff(picture, outward.cut(labelled, puppet.size, puppet.stage.zoom)).astype(np.float32)
    squares = np.square(change) @ np.ones(3, np.float32)
    hidden = (Similarity.into(puppet.stage) @ outward).warp(puppet.hole.astype(np.float32), puppet.size)
    return np.maximum(squares / (squares + CHANGED**2), hidden)
