"""The video of some predictions: the part of it that was analysed, and whether it really is theirs."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.pose import body_sizes
from pgmtrack.errors import InputError
from pgmtrack.io.keypoints.registry import FORMATS
from pgmtrack.io.video.streams import Video

SLACK = 0.05  # of the picture's side, by which an estimator may place a joint beyond the edge
SOME_OUTSIDE, MOST_OUTSIDE = 0.15, 0.5  # shares of the points, by their likelihood, for a warning and for an error
SAMPLED_FRAMES = 1000
COMPARED_FRAMES, COMPARED_POINTS = 12, 24  # in the search for an offset; points of each frame
SEEK = 200  # frames from which a seek is quicker than decoding on
BODY_CELLS = 12  # the body's size in the pictures that are compared
NEAR = 0.25  # body sizes of offset that count as none
CLEAR, CLEARLY = 12.0, 4.0  # grey levels that the best offset must explain, and times as many as no offset does


@dataclass(frozen=True, eq=False)
class AnalysedVideo:
    """A video as the estimator saw it."""

    video: Video
    left: int
    top: int
    width: int
    height: int

    def frames(self, numbers: np.ndarray) -> Iterator[Frame]:
        """Those of some evenly spaced numbers."""
        step = int(numbers[1] - numbers[0]) if len(numbers) > 1 else 1
        for frame in islice(self.video.frames(int(numbers[0]), int(numbers[-1]) + 1), 0, None, step):
            yield Frame(frame.index, self.width, self.height, partial(self._cut, frame))

    def outside(self, xy: np.ndarray) -> np.ndarray:
        """Whether points (..., 2) lie clearly beyond the picture."""
        slack = SLACK * max(self.width, self.height)
        return ((xy < -slack) | (xy > np.array([self.width, self.height]) - 1 + slack)).any(axis=-1)

    def _cut(self, frame: Frame) -> np.ndarray:
        return np.ascontiguousarray(frame.rgb()[self.top : self.top + self.height, self.left : self.left + self.width])


def analysed_video(video: Video, keypoints: Keypoints, pins: Keypoints | None) -> AnalysedVideo:
    """The part that the keypoints' crop states, unless the video is already cut to it. Refuses one that doesn't fit."""
    left, top, right, bottom = keypoints.crop or (0, 0, video.width, video.height)
    if (right - left, bottom - top) == (video.width, video.height):
        left, top, right, bottom = 0, 0, video.width, video.height
    if not (0 <= left < right <= video.width and 0 <= top < bottom <= video.height):
        raise InputError(
            f"The predictions are of the crop x {left} to {right}, y {top} to {bottom}, and {video.path} is "
            f"{video.width} x {video.height}. Give the video that they were predicted on, or none."
        )
    analysed = AnalysedVideo(video, left, top, right - left, bottom - top)
    _check_length(keypoints, video)
    sample = keypoints.select(keypoints.frames[:: len(keypoints.frames) // SAMPLED_FRAMES + 1])
    _check_inside(sample, pins, analysed)
    if offset := _offset(sample, analysed):
        raise InputError(
            f"The predictions don't lie on what moves in {video.path}, but would if they were shifted by about "
            f"{offset} pixels. Were they made on a crop? Keep DeepLabCut's _meta.pickle beside them, or give the "
            "video cut to that crop, or none."
        )
    return analysed


def _check_length(keypoints: Keypoints, video: Video) -> None:
    length = int(keypoints.frames[-1]) + 1
    if length == len(video):
        return
    name = keypoints.origin.path if keypoints.origin else "the predictions"
    counts = f"There are {length} frames in {name}, and {len(video)} in {video.path}."
    every_frame = not keypoints.origin or FORMATS[keypoints.origin.format].every_frame
    if (length == len(keypoints.frames) and every_frame) or length > len(video):
        raise InputError(f"{counts} Give the video that the predictions were made on, or none.")
    warnings.warn(f"{counts} The rest of the video is taken to have no poses.", stacklevel=6)


def _check_inside(sample: Keypoints, pins: Keypoints | None, video: AnalysedVideo) -> None:
    picture = f"the {video.width} x {video.height} picture of {video.video.path}"
    weights = np.where(sample.seen, np.maximum(sample.likelihood, 1e-3), 0)
    share = (weights * video.outside(sample.xy)).sum() / max(weights.sum(), 1e-9)
    found = f"{share:.0%} of the predicted points lie outside {picture}."
    if share > MOST_OUTSIDE:
        raise InputError(f"{found} Give the video at the size and crop that they were predicted on, or none.")
    if share > SOME_OUTSIDE:
        warnings.warn(f"{found} If it was resized or cropped, its flow misleads: give the original.", stacklevel=6)
    if pins is not None and len(stray := np.argwhere(video.outside(pins.xy))):
        row, _, joint = stray[0]
        raise InputError(
            f'The pin of "{pins.joints[joint]}" in frame {pins.frames[row]} lies outside {picture}. '
            "Check the size that it was labelled at, and leave unseen joints empty."
        )


def _offset(sample: Keypoints, video: AnalysedVideo) -> tuple[int, int] | None:
    """The shift that puts the points on their subject, if they are clearly not on it as they are.

    Under a point that follows its subject, the picture changes less than at the place that the point has left. Each
    shift is scored by that gain, between frames that lie evenly along the subject's path.
    """
    sure = sample.seen & (sample.likelihood >= np.quantile(sample.likelihood, 0.99) / 2)
    xy = np.where(sure[..., None], sample.xy, np.nan)[sure.any(axis=(1, 2))]
    sizes = body_sizes(xy)
    size = float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else max(video.width, video.height) / 8
    cell = max(size / BODY_CELLS, max(video.width, video.height) / 160)
    cells = xy.reshape(len(xy), sure[0].size, 2) / cell
    path = np.cumsum([0, *np.nan_to_num(np.linalg.norm(np.diff(cells, axis=0), axis=-1)).sum(axis=1)])
    rows = np.unique(np.searchsorted(path, np.linspace(0, path[-1], COMPARED_FRAMES)))
    if len(rows) < COMPARED_FRAMES / 2:
        return None
    pictures = _padded_pictures(video, sample.frames[sure.any(axis=(1, 2))][rows], cell)
    height, width = (side // 3 for side in pictures[0].shape)

    def shifted(picture: int, point: np.ndarray) -> np.ndarray:
        """The grey level under a point for every shift, with no shift at (height, width)."""
        x, y = point.clip(0, (width - 1, height - 1)).astype(int)
        return pictures[picture][y : y + 2 * height, x : x + 2 * width]

    gains, count = np.zeros((2 * height, 2 * width), np.float32), 0
    for a, b in [*pairwise(range(len(rows))), *((a, a - len(rows) // 2) for a in range(len(rows)))]:
        moved = np.flatnonzero(np.linalg.norm(cells[rows[a]] - cells[rows[b]], axis=-1) > 2)
        for point in moved[:: len(moved) // COMPARED_POINTS + 1]:
            start, end = cells[rows[a], point], cells[rows[b], point]
            here = shifted(a, start)
            gains += np.nan_to_num(np.abs(here - shifted(b, start)) - np.abs(here - shifted(b, end)))
            count += 1
    reach = round(NEAR * size / cell) + 1
    unshifted = gains[max(height - reach, 0) : height + reach + 1, max(width - reach, 0) : width + reach + 1].max()
    # A crop lies inside the picture, and moves the points towards one corner along both axes.
    low, high = np.nanquantile(cells, (0.02, 0.98), axis=(0, 1))
    down, right = np.ogrid[-height:height, -width:width]
    gains *= (right >= -low[0] - 1) & (right <= width - high[0]) & (down >= -low[1] - 1) & (down <= height - high[1])
    gains *= (np.minimum(down, right) >= -1) | (np.maximum(down, right) <= 1)
    if gains.max() <= max(CLEAR * max(count, COMPARED_POINTS), CLEARLY * unshifted):
        return None
    y, x = np.unravel_index(gains.argmax(), gains.shape)
    return round((x - width) * cell), round((y - height) * cell)


def _padded_pictures(video: AnalysedVideo, numbers: np.ndarray, cell: float) -> list[np.ndarray]:
    """Small grey pictures of these frames, each in the middle of nine times its area of NaN."""
    import cv2  # which is not needed without a video

    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > SEEK) + 1)
    frames = (frame for run in runs for frame in video.frames(np.arange(run[0], run[-1] + 1)) if frame.index in run)
    shape = max(round(video.width / cell), 1), max(round(video.height / cell), 1)
    small = (
        cv2.resize(frame.rgb(), shape, interpolation=cv2.INTER_AREA).mean(axis=-1, dtype=np.float32) for frame in frames
    )
    return [np.pad(each, [(side, side) for side in each.shape], constant_values=np.nan) for each in small]
