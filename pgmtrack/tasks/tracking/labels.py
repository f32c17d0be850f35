"""The labels that a tracker is given: refused if they can't be of the video, and cut down to those that it needs."""

from warnings import warn

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import Video
from pgmtrack.tasks.footage import Clip, outside, picture_size

LABEL_SLACK = 1.5  # pixels: some tools count from 1, or measure from the picture's corner


def check_labels(labels: Keypoints, clip: Clip) -> None:
    """Refuse labels that can't be of this video."""
    name = clip.path if isinstance(clip, Video) else "the video"
    labelled = labels.frames[labels.seen.any(axis=(1, 2))]
    if not len(labelled):
        raise InputError("The labels hold no point. Label at least one joint in one frame.")
    labels.check_one_video("labels")
    if unsure := int((labels.likelihood[labels.seen] < 1).sum()):
        warn(f"{unsure} labels have a likelihood under 1, as predictions do, and are taken as certain.", stacklevel=2)
    if labelled[-1] >= len(clip):
        raise InputError(
            f"Frame {labelled[-1]} is labelled, which is past the end of {name}: its frames are 0 to {len(clip) - 1}. "
            "Check that the labels are of this video, and count frames from 0."
        )
    for row, individual, joint in np.argwhere(outside(labels.xy, clip, LABEL_SLACK))[:1]:
        (x, y), (width, height) = labels.xy[row, individual, joint], picture_size(clip)
        raise InputError(
            f'The label of "{labels.joints[joint]}" in frame {labels.frames[row]} is at ({x:g}, {y:g}), outside the '
            f"{width} x {height} picture of {name}. Check the size it was labelled at; leave unseen joints empty."
        )


def labels_to_use(labels: Keypoints, frames: range) -> Keypoints:
    """One individual's labels within the frames, and for a joint that has none there, its nearest labelled frame."""
    seen = labels.seen[:, 0]
    gaps = np.maximum(frames.start - labels.frames, labels.frames - frames[-1]).clip(0)
    labelled = seen.any(axis=0)
    rows = seen.any(axis=1) & (gaps == 0)
    rows[np.where(seen, gaps[:, None], np.inf).argmin(axis=0)[labelled]] = True
    return labels.select(labels.frames[rows], joints=np.array(labels.joints)[labelled].tolist())
