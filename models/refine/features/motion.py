"""How points move between consecutive frames: by the optical flow around the individual, or else with its body."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack.data.frame import Frame
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack_models.refine.features import vote_kernels as votes
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import body_shift, middle, running_median, zero_filled
from pgmtrack_models.refine.features.tracklets import SURE

BODY_PIXELS = 64  # the body's size in the pictures that the flow is measured in
MARGIN = 0.3  # body sizes around the points
FARTHEST = 1.5  # body sizes from the middle; a point further out is wrong, and gets no flow
LEAST_AGREEMENT = 0.7  # below it the flow is of something else, or has lost the joints, and is not used
FEWEST_MOVES = 20
TOLERANCE = 0.017  # body sizes; fitted on the J-HMDB training clips


@dataclass(frozen=True, eq=False)
class Motion:
    """For each pair of consecutive frames, a grid of moves forward and one of moves back, in pixels."""

    fields: np.ndarray  # (frames - 1, 2, rows, columns), complex64
    origins: np.ndarray  # (frames - 1,), complex: the pixel of the first cell
    cell: float  # pixels
    tolerance: float  # pixels; where the way back misses by this much, the trust is a half
    pictures: np.ndarray | None  # (frames, rows, columns, 3), blurred Lab, on the grids; None without a video

    @property
    def seen(self) -> bool:
        """In a video."""
        return self.pictures is not None

    def advance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Complex points (frames, n) one frame on, and the trust in that from 0 to 1."""
        return votes.advance(self.fields, self.origins, self.cell, self.tolerance, zero_filled(points))

    def spread(self, points: np.ndarray, weights: np.ndarray, fading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points (frames, n) as they arrive from earlier and later frames, and weights: (frames, 2 * lags * n)."""
        return votes.spread(self.fields, self.origins, self.cell, self.tolerance, zero_filled(points), weights, fading)

    def colours(self, points: np.ndarray) -> np.ndarray:
        """(frames, n, 3), uint8: the Lab colour at complex points (frames, n)."""
        assert self.pictures is not None
        frames, rows, columns, _ = self.pictures.shape
        cells = (zero_filled(points) - np.append(self.origins, self.origins[-1])[:, None]) / self.cell + (0.5 + 0.5j)
        row, column = cells.imag.clip(0, rows - 1).astype(int), cells.real.clip(0, columns - 1).astype(int)
        return self.pictures.reshape(-1, 3).take((np.arange(frames)[:, None] * rows + row) * columns + column, axis=0)


@feature
def joint_motion(predictions: Predictions, video: Sequence[Frame] | None = None) -> Motion:
    """How points move from frame to frame: by optical flow if that agrees with them, or by their median move."""
    if video is not None and len(video) != len(predictions):
        raise InputError(f"The predictions have {len(predictions)} frames, and the video has {len(video)}.")
    if video is not None and len(video) > 1 and not np.isnan(predictions.points).all():
        flow = _flow(predictions, list(video))
        if _agreement(flow, predictions) >= LEAST_AGREEMENT:
            return flow
        warnings.warn("In places the video does not move with the points, so it is not used there.", stacklevel=1)
    confidence = predictions.confidence[..., 0]
    shifts = body_shift(np.diff(predictions.points, axis=0), confidence[1:] * confidence[:-1])
    fields = zero_filled(np.stack([shifts, -shifts], axis=1)[..., None, None])
    return Motion(fields, np.zeros(len(fields), complex), 1.0, 1.0, None)


def _agreement(flow: Motion, predictions: Predictions) -> float:
    """The share of the sure joints' steady moves that the flow under them makes too; 1 if there are too few to tell."""
    points, sure = predictions.points, predictions.confidence[..., 0] >= SURE
    moves = np.nan_to_num(np.diff(points, axis=0))
    steady = as_complex(running_median(as_xy(moves), 5))
    telling = sure[1:] & sure[:-1] & (np.abs(steady) > predictions.norms.noise + 2 * np.abs(moves - steady))
    if telling.sum() < FEWEST_MOVES:
        return 1
    return float(np.median(((flow.advance(points)[0] - points)[:-1][telling] / steady[telling]).real))


def _flow(predictions: Predictions, frames: list[Frame]) -> Motion:
    import cv2  # which is not needed without a video

    from pgmtrack.features.video.view import views_around

    size, points = predictions.norms.size, predictions.points
    middles = middle(points, predictions.confidence[..., 0])
    posed = np.flatnonzero(~np.isnan(middles))
    middles = np.interp(np.arange(len(points)), posed, middles[posed])[:, None]
    near = np.where(np.abs(points - middles) < FARTHEST * size, points, middles)
    zoom = BODY_PIXELS / size
    # Each pair's view has room for the body in the frames around it, which matters where one frame's is wrong.
    around = np.hstack([near[np.clip(np.arange(len(near) - 1) + lag, 0, len(near) - 1)] for lag in (-3, 0, 1, 4)])
    views = views_around(as_xy(around), MARGIN * BODY_PIXELS, zoom, frames[0])
    fields = np.empty((len(views), 2, views[0].height, views[0].width), np.complex64)
    for field, view, now, later in zip(fields, views, frames, frames[1:], strict=False):
        field[0], field[1] = -as_complex(view.flow(later, now)), -as_complex(view.flow(now, later))
    origins = -as_complex(np.array([view.shift for view in views])) / zoom
    shown = zip([*views, views[-1]], frames, strict=True)
    pictures = np.stack([cv2.cvtColor(cv2.blur(view.rgb(frame), (3, 3)), cv2.COLOR_RGB2LAB) for view, frame in shown])
    return Motion(fields, origins, 1 / zoom, TOLERANCE * size, pictures)
