"""What moves against the background, from the flow of the whole picture. It needs no label to say where to look."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.video.view import whole_view

FLOW_PIXELS = 160 * 120  # the flow is computed at this size
NOTICEABLE = 0.35  # a speed at that size that is as likely noise as motion; chosen on J-HMDB's training clips


@feature
def own_motion(video: Sequence[Frame], neighbour: Frame, xy: np.ndarray) -> np.ndarray:
    """From 0 to 1: how clearly each point (1, states, 2) of one frame moves, on the way to a neighbouring frame.

    The camera's motion is taken to be the median of the flow.
    """
    (frame,), view = video, whole_view(neighbour, FLOW_PIXELS)

    def compute() -> np.ndarray:
        flow = np.float32(view.zoom) * view.flow(neighbour, frame)
        squares = np.square(flow - np.median(flow[::4, ::4], axis=(0, 1))).sum(axis=-1)
        return squares / (squares + np.float32(NOTICEABLE**2))

    moving = frame.derived((own_motion, neighbour.index), compute)
    x, y = ((view.zoom * xy[..., axis] + (view.shift[axis] + 0.5)).astype(np.intp) for axis in (0, 1))
    return moving.take(y.clip(0, view.height - 1) * view.width + x.clip(0, view.width - 1))
