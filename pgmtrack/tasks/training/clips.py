"""Labelled videos as a tracker is trained on them: each individual apart, with the one frame that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.io.keypoints.registry import keypoint_files, read_keypoints
from pgmtrack.io.pairing import files_by_video, videos_in
from pgmtrack.io.video.streams import open_video
from pgmtrack.tasks.footage import Clip
from pgmtrack.tasks.tracking.labels import check_labels


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """One individual in one video."""

    name: str
    video: Clip
    truth: Keypoints

    @cached_property
    def given(self) -> Keypoints:
        """What the tracker sees: the first frame with the most joints."""
        return self.truth.fullest()

    @property
    def frames(self) -> range:
        return range(int(self.truth.frames[0]), int(self.truth.frames[-1]) + 1)


def labelled_videos(sources: Sequence[Path], labels: Path | None) -> dict[Path, Path]:
    """Each video of these files and folders that has a label file, which lies in `labels` or else beside it."""
    videos = []
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no file or folder {source}. Check the path.")
        videos += videos_in(source) if source.is_dir() else [source]
    if labels and not labels.is_dir():
        if len(videos) != 1:
            raise InputError(
                f"With {len(videos)} videos, --labels is a folder with a file for each, and {labels} is not one."
            )
        return {videos[0]: labels}
    folders = [labels] if labels else dict.fromkeys(video.parent for video in videos)
    pairs = files_by_video(videos, [file for folder in folders for file in keypoint_files(folder)])
    if not pairs or (missing := [video for video in videos if video not in pairs and video in sources]):
        raise InputError(
            f"Found no labels for {missing[0] if pairs else ', '.join(map(str, sources))}. Training needs videos, "
            "each with a keypoint file of the same stem, beside it or in --labels."
        )
    return pairs


def read_clips(pairs: Mapping[Path, Path]) -> list[LabelledClip]:
    """A clip for each individual that is labelled in two frames or more."""
    clips = []
    for video, labels in pairs.items():
        truth, footage = read_keypoints(labels), open_video(video)
        check_labels(truth, footage)
        for at, individual in enumerate(truth.individuals):
            frames = truth.frames[truth.seen[:, at].any(axis=1)]
            if len(frames) > 1:
                clips.append(LabelledClip(video.name, footage, truth.select(frames, [individual])))
    if not clips:
        raise InputError("Training needs an individual that is labelled in two frames or more of one video.")
    return clips
