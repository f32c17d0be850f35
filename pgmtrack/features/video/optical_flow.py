"""What the optical flow says about a place: how it moved, whether it moves by itself, and whether motion ends there."""

from typing import Any

import cv2
import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, term
from pgmtrack.features.video.scenes import Points, Scene

# In zoomed pixels. Chosen on the J-HMDB training clips.
NOTICEABLE = 0.55  # a speed, against the camera's, that is as likely noise as motion
HAND_RADIUS = 2.0


@feature
def flow(scene: Scene, points: Points) -> np.ndarray:
    """(frames, states, 2): how far each point has moved since the frame before, in pixels; zero if there is none."""
    return scene.read(scene.flows, points)


@term
def moving(scene: Expr, points: Any) -> Expr:
    """From 0 to 1: how much of the surroundings has the subject's colours and moves against the background."""
    return _value_at(scene, _moving_maps(scene), points)


@term
def flow_gradient(scene: Expr, points: Any) -> Expr:
    """From 0 to 1: how sharply the flow changes within a hand's width (the hand cue of Sapp et al., CVPR 2011)."""
    return _value_at(scene, _gradient_maps(scene), points)


@feature
def _value_at(scene: Scene, maps: np.ndarray, points: Points) -> np.ndarray:
    return scene.read(maps, points)[..., 0]


@feature
def _moving_maps(scene: Scene) -> np.ndarray:
    maps = np.empty((*scene.flows.shape[:3], 1), np.float32)
    for frame, (field, picture) in enumerate(zip(scene.flows, scene.pictures[0], strict=True)):
        border = np.concatenate([field[0, ::4], field[-1, ::4], field[::4, 0], field[::4, -1]])
        camera = np.sort(border, axis=0)[len(border) // 2]
        speeds = np.square(field[..., 0] - camera[0]) + np.square(field[..., 1] - camera[1])
        moves = speeds / (speeds + (NOTICEABLE / scene.subject.zoom) ** 2)
        maps[frame, ..., 0] = _spread(moves * picture[..., 3])
    return maps


@feature
def _gradient_maps(scene: Scene) -> np.ndarray:
    maps = np.empty((*scene.flows.shape[:3], 1), np.float32)
    for frame, field in enumerate(scene.flows):
        across, down = (
            cv2.Sobel(field, cv2.CV_32F, *order, scale=scene.subject.zoom / 8) for order in ((1, 0), (0, 1))
        )
        squares = across**2 + down**2
        maps[frame, ..., 0] = _spread(np.tanh(4 * np.sqrt(squares[..., 0] + squares[..., 1])))
    return maps


def _spread(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (9, 9), HAND_RADIUS)
