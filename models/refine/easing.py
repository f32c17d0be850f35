"""Leading a track into its pins, where the prediction misses by too little to be rejected and no flow leads the way."""

import numpy as np

from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import cauchy, frames_to

REACH = 12  # frames from a pin at which its correction has faded
NOTICEABLE = 1.5  # noises; a kink of this size is half taken for jitter


def eased(points: np.ndarray, predictions: Predictions) -> np.ndarray:
    """Complex points (frames, joints), with the kink on either side of each pin spread over the frames there."""
    pinned, corrections = ~np.isnan(predictions.pins), points - predictions.guesses[..., 0]
    if not pinned.any():
        return points
    rows, joints, shifts = np.arange(len(points))[:, None], np.arange(points.shape[1]), np.zeros_like(points)
    back, on = frames_to(pinned)
    for way, lag, ahead in ((1, back, on), (-1, on, back)):
        pin, first, second = (
            (np.clip(rows - way * (lag - k), 0, len(points) - 1).astype(int), joints) for k in range(3)
        )
        # A lasting miss shows both in the track and in its corrections; fast motion or a brief error in only one.
        bend, step = points[pin] - 2 * points[first] + points[second], corrections[pin] - corrections[first]
        kink = np.nan_to_num(np.where(np.abs(bend) < np.abs(step) / 2, bend, step))
        fading = np.maximum(1 - lag / np.clip(lag + ahead, 1, REACH), 0) * (lag > 0)
        shifts += fading * kink * (1 - cauchy(kink, NOTICEABLE * predictions.norms.noise))
    return points + shifts
