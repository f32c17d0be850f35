"""What each instance looks like in the video: its mean colours, in bands of a box or at the joints of a pose."""

from dataclasses import replace

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import Video
from pgmtrack.tasks.linking.instances import Instances

BANDS = 6  # from the top of a box to its bottom, each over the middle half of its width
PATCH = 0.04  # of a pose's size: how far around a joint its colour is taken


def with_looks(instances: Instances, video: Video, corner: tuple[int, int] = (0, 0)) -> Instances:
    """`corner` is where the instances' origin lies in the picture. What is outside the picture is NaN."""
    if not len(instances):
        return instances
    if instances.frames[-1] >= len(video):
        raise InputError(f"The video has {len(video)} frames, and the detections go on for {instances.frames[-1] + 1}.")
    looks = np.empty((len(instances), instances.points.shape[1] or BANDS, 3), np.float32)
    for frame in video.frames(int(instances.frames[0]), int(instances.frames[-1]) + 1):
        if len(own := instances[rows := instances.at(frame.index)]):
            looks[rows] = _means(frame.rgb(), _regions(own) + np.tile(corner, 2))
    return replace(instances, looks=looks.reshape(len(looks), -1))


def _regions(instances: Instances) -> np.ndarray:
    """(instances, regions, 4)."""
    corners, sizes = instances.boxes[:, None, :2], instances.boxes[:, None, 2:] - instances.boxes[:, None, :2]
    if instances.points.shape[1]:
        points, reach = instances.points[..., :2], PATCH * sizes.max(axis=-1, keepdims=True)
        return np.concatenate([points - reach, points + reach], axis=-1)
    shares = np.array([(0.25, band / BANDS, 0.75, (band + 1) / BANDS) for band in range(BANDS)])
    return np.tile(corners, 2) + shares * np.tile(sizes, 2)


def _means(picture: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Brightness and two differences of colour, which vary more independently than red, green and blue."""
    import cv2  # which is not needed without a video

    edges = (np.nan_to_num(regions, nan=-9) + np.array([0, 0, 1, 1])).round().clip(0, np.tile(picture.shape[1::-1], 2))
    means = [
        cv2.mean(picture[top:bottom, left:right])[:3] if left < right and top < bottom else (np.nan,) * 3
        for left, top, right, bottom in edges.reshape(-1, 4).astype(int).tolist()
    ]
    return np.log(np.reshape(means, (*regions.shape[:2], 3)) + 16) @ np.array([[1, 1, 1], [1, -1, 1], [1, 0, -2]])
