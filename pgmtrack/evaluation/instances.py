"""Detections drawn over their picture."""

import cv2
import numpy as np

from pgmtrack.data.skeleton import Skeleton
from pgmtrack.evaluation.overlay import INDIVIDUALS, OUTLINE, draw_pose
from pgmtrack.io.boxes.detections import Detections


def draw_detections(picture: np.ndarray, found: Detections, skeleton: Skeleton | None = None) -> np.ndarray:
    """A copy of an RGB picture with the instances' poses or, if they have no joints, their boxes and scores."""
    if found.joints:
        return draw_pose(picture, found.xy, skeleton or Skeleton(found.joints))
    canvas = np.array(picture, np.uint8, order="C")
    width = max(1, round(max(canvas.shape[:2]) / 500))
    for (left, top, right, bottom), score in zip(found.boxes.round().astype(int).tolist(), found.scores, strict=True):
        for colour, thickness in ((OUTLINE, width + 2), (INDIVIDUALS[1], width)):
            cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
            corner = left, top - 3 * width
            cv2.putText(canvas, f"{score:.1f}", corner, cv2.FONT_HERSHEY_PLAIN, 0.8 * width, colour, thickness)
    return canvas
