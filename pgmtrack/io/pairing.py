"""Which file goes with which video, when a command is given folders."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pgmtrack.errors import InputError

VIDEO_SUFFIXES = {
    *(".mp4", ".avi", ".mov", ".mkv", ".m4v", ".mpg", ".mpeg", ".webm", ".wmv"),
    *(".mts", ".m2ts", ".ts", ".h264", ".flv", ".mxf", ".3gp", ".ogv"),
}
# What may follow a video's stem in the name of its file.
_ADDED = re.compile(
    rf"""(?:{"|".join(map(re.escape, VIDEO_SUFFIXES))})?  # the video's whole name
    (?: _?(?-i:DLC|DeepCut|superanimal)_.*  # DeepLabCut's scorer
      | (?:\.\d{{6}}_\d{{6}}(?=\.predictions) | \.v\d{{3}} | \.\d{{3}}_.*?(?=\.analysis)  # SLEAP's time, version, video
        | \.[a-z_]+=\w+  # Lightning Pose's settings
        | [._-](?:labels|pins|truth|gt|det|tracked|tracks|refined|filtered|predictions|analysis|pkg|keypoints|json|eks)
        )*+
      (?:\.(?:csv|tsv|txt|h5|hdf5|slp|json)(?:\.gz)?)?
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def is_video(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_overlay(path: Path) -> bool:
    """Whether it is named as a drawing of `track` or `detect` is."""
    return path.name.endswith((".overlay.mp4", "_overlay.mp4", "_overlay.jpg"))


def videos_in(folder: Path) -> list[Path]:
    """But for hidden ones, and overlays."""
    videos = filter(is_video, sorted(folder.iterdir()))
    return [path for path in videos if not path.name.startswith(".") and not is_overlay(path)]


def video_of(file: Path, videos: Sequence[Path]) -> Path | None:
    """The video that the file is named for: m3v1mp4.mp4 for m3v1mp4DLC_resnet50.h5. A near miss is an error."""
    return videos_of([file], videos)[0]


def videos_of(files: Sequence[Path], videos: Sequence[Path]) -> list[Path | None]:
    """The `video_of` of each, in time that grows with the sum of the two counts."""
    found = list(nearest(files, videos))
    for file, (video, fits) in zip(files, found, strict=True):
        if video and not fits:
            raise _near_miss(file, video)
    return [video for video, _ in found]


def files_by_video(videos: Sequence[Path], files: Sequence[Path]) -> dict[Path, Path]:
    """The one file of each video that has any. Among several, only one with the video's very stem is not ambiguous.

    A near miss is an error for a video without a file, unless it is named for another video in the same folder.
    """
    rivals = _beside(videos, files)
    owned: dict[Path, list[Path]] = {}
    missed = {}
    for file, (video, fits) in zip(files, nearest(files, [*videos, *rivals]), strict=True):
        if video and video not in rivals:
            if fits:
                owned.setdefault(video, []).append(file)
            else:
                missed[video] = file
    if lacking := [video for video in missed if video not in owned]:
        raise _near_miss(missed[lacking[0]], lacking[0])
    chosen = {video: [file for file in own if file.stem == video.stem] or own for video, own in owned.items()}
    for video, own in chosen.items():
        if len(own) > 1:
            raise InputError(f"Both {own[0]} and {own[1]} belong to {video}. Move or rename one of them.")
    return {video: own[0] for video, own in chosen.items()}


def nearest(files: Sequence[Path], videos: Sequence[Path]) -> Iterator[tuple[Path | None, bool]]:
    """For each file, the video with the longest stem that begins its name, and whether a tool added the rest."""
    by_stem: dict[str, list[Path]] = {}
    for video in dict.fromkeys(videos):
        by_stem.setdefault(video.stem, []).append(video)
    for file in files:
        best = next((by_stem[stem] for stem in _stems(file.name) if stem in by_stem), [])
        if len(best) > 1:
            raise InputError(f"{file} could belong to {best[0]} or to {best[1]}. Move or rename one of them.")
        yield (best[0], bool(_ADDED.fullmatch(file.name, len(best[0].stem)))) if best else (None, False)


def _near_miss(file: Path, video: Path) -> InputError:
    return InputError(
        f'{file} is named almost for {video}, but no known tool adds "{file.stem[len(video.stem) :]}" to a name. '
        f"If they belong together, rename it to {video.stem}{file.suffix}. If not, move it away."
    )


def _beside(paths: Sequence[Path], but: Sequence[Path]) -> set[Path]:
    """Files of the same kind in the same folders, one for each stem that the `paths` lack."""
    kinds = {path.suffix.lower() for path in paths} | (VIDEO_SUFFIXES if any(map(is_video, paths)) else set())
    stems, excluded = {path.stem for path in paths}, set(but)
    near = (path for folder in {path.parent for path in paths} for path in folder.glob("*") if path not in excluded)
    return set({path.stem: path for path in near if path.suffix.lower() in kinds and path.stem not in stems}.values())


def _stems(name: str) -> Iterator[str]:
    """The name's beginnings, longest first. None ends inside a number: trial10.csv is not a file of trial1.mp4."""
    return (name[:end] for end in range(len(name), 0, -1) if end == len(name) or not name[end - 1 : end + 1].isdigit())
