"""Other examples from a detector's own: turned, mirrored, or with a box in place of the joints."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.learning.examples import Example


def augment(
    examples: Sequence[Example], skeleton: Skeleton, angles: Sequence[float] = (0,), mirror: bool = True
) -> list[Example]:
    """Each positive's joints at each angle in degrees, and perhaps mirrored. Pictures are warped when read."""
    copies = []
    for example in examples:
        if example.truth is None:
            continue
        frame = example.inputs["video"][0]
        for mirrored in (False, True) if mirror else (False,):
            for angle in angles:
                matrix = cv2.getRotationMatrix2D(((frame.width - 1) / 2, (frame.height - 1) / 2), angle, 1)
                if mirrored:
                    matrix[0] = (0, 0, frame.width - 1) - matrix[0]
                truth = {
                    skeleton.mirror(j) if mirrored else j: matrix @ (*example.truth[j], 1) for j in skeleton.joints
                }
                warped = {
                    name: [replace(own, rgb=partial(_warped, own, matrix)) for own in example.inputs[name]]
                    for name in example.inputs.keys() & {"video", "earlier"}
                }
                copies.append(replace(example, inputs={**example.inputs, **warped}, truth=truth))
    return copies


def boxed(example: Example) -> Example:
    """The example with a "box" as its only truth: its own, or else the one around its joints."""
    if example.truth is None:
        return example
    points = example.truth["box"].reshape(2, 2) if "box" in example.truth else np.array(list(example.truth.values()))
    return Example(example.inputs, {"box": np.concatenate([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])})


def _warped(frame: Frame, matrix: np.ndarray) -> np.ndarray:
    size = frame.width, frame.height
    return cv2.warpAffine(frame.rgb(), matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
