"""The frames that a task runs on, from a video file or from pictures in memory."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import Frame, as_frames
from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import Video, open_video

BACKWARD_PIXELS = 100_000_000  # decoded at a time, to be read in reverse

Clip = Video | Sequence[Frame]
Footage = PathLike | Clip | Sequence[np.ndarray] | np.ndarray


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


def stream(clip: Clip, frames: range) -> Iterator[Frame]:
    """Consecutive frames, forward or backward."""
    if not isinstance(clip, Video):
        yield from (clip[index] for index in frames)
    elif frames.step > 0:
        yield from clip.frames(frames.start, frames.stop)
    else:
        length = max(BACKWARD_PIXELS // (clip.width * clip.height), 8)
        for chunk in (frames[at : at + length] for at in range(0, len(frames), length)):
            decoded = clip[chunk[-1] : chunk[0] + 1]
            while decoded:  # let go of each frame, and with it of its features
                yield decoded.pop()


def picture_size(clip: Clip) -> tuple[int, int]:
    sized = clip if isinstance(clip, Video) else clip[0]
    return sized.width, sized.height


def outside(xy: np.ndarray, clip: Clip, slack: float = 0.5) -> np.ndarray:
    """Whether points (..., 2) lie more than `slack` beyond the centres of the picture's outer pixels."""
    return ((xy < -slack) | (xy > np.array(picture_size(clip)) - 1 + slack)).any(axis=-1)
