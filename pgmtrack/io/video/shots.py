"""Chosen frames of a video as shots, without decoding the long stretches between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.data.boxes import Boxes
from pgmtrack.data.shot import HISTORY, Shot, shots_of
from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import Video

LONGEST_SKIP = 250  # frames; a seek decodes up to about this many, from the key frame before


def shots_at(video: Video, indices: Iterable[int], history: int = HISTORY) -> Iterator[Shot]:
    """The frames of those numbers, in order. Long stretches between them are not decoded."""
    wanted = np.unique(np.fromiter(indices, int))
    for run in np.split(wanted, 1 + np.flatnonzero(np.diff(wanted) > LONGEST_SKIP)) if len(wanted) else ():
        frames, own = video.frames(max(int(run[0]) - history, 0), int(run[-1]) + 1), set(run.tolist())
        yield from (shot for shot in shots_of(frames, video.fps, history) if shot.frame.index in own)


def labelled_shots(video: Video, labels: Boxes, most: int | None = None, history: int = HISTORY) -> Iterator[Shot]:
    """The frames that have any label, as `Shot`s. Any other may just not have been labelled.

    Parameters
    ----------
    video, labels
        A video and its boxes.
    most
        If given, only so many frames, evenly spread.
    history
        The most earlier frames that a shot keeps.
    """
    frames = np.unique(labels.frames)
    if len(frames) and frames[-1] >= len(video):
        raise InputError(f"There are labels for frame {frames[-1] + 1}, from 1, but {video.path} has {len(video)}.")
    for shot in shots_at(video, spread(frames, most or len(frames)), history):
        own = labels.at(shot.frame.index)
        yield replace(shot, boxes=own.boxes[own.wanted], ignore=own.boxes[~own.wanted])


def spread(frames: Sequence[int] | np.ndarray, most: int) -> list[int]:
    """All the frames, or the middle one of each of `most` equal stretches."""
    count = min(most, len(frames))
    return [int(frames[(2 * stretch + 1) * len(frames) // (2 * count)]) for stretch in range(count)]
