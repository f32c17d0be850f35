"""What a tracker is given, made ready or refused before any long work begins."""

import os
from collections.abc import Sequence
from dataclasses import replace
from warnings import warn

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import Frame, as_frames
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import Video, open_video
from pgmtrack.tasks.tracking.job import Clip, outside, picture_size

Footage = PathLike | Video | Sequence[Frame] | Sequence[np.ndarray] | np.ndarray

LABEL_SLACK = 1.5  # pixels: some tools count from 1, or measure from the picture's corner


def as_clip(video: Footage) -> Clip:
    if isinstance(video, str | os.PathLike):
        return open_video(video)
    if isinstance(video, Video):
        return video
    return [own if own.index == at else replace(own, index=at) for at, own in enumerate(as_frames(video))]


def frame_range(frames: slice | range | None, length: int) -> range:
    """The frames asked for, up to the video's end."""
    start, stop, step = (frames.start or 0, frames.stop, frames.step) if frames is not None else (0, None, 1)
    wanted = range(start, length if stop is None else min(stop, length))
    if start < 0 or not wanted or step not in (None, 1):
        raise InputError(
            f"Can't track frames {start}:{'' if stop is None else stop}. The video has frames 0 to {length - 1}, and "
            "A:B means every frame from A up to, but without, B."
        )
    return wanted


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
