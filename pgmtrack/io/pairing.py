"""Which file goes with which video, when a command is given folders."""

from collections.abc import Sequence
from pathlib import Path

from pgmtrack.errors import InputError

VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".mpg", ".mpeg", ".webm", ".wmv", ".mts")


def is_video(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def videos_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if is_video(path) and not path.name.startswith(".")]


def owner(file: Path, videos: Sequence[Path]) -> Path | None:
    """The video with the longest stem that begins the file's name: m3v1mp4.mp4 for m3v1mp4DLC_resnet50.h5."""
    fitting = [video for video in videos if _begins(file.name, video.stem)]
    longest = max((len(video.stem) for video in fitting), default=0)
    best = [video for video in fitting if len(video.stem) == longest]
    if len(best) > 1:
        raise InputError(f"{file} could belong to {best[0]} or to {best[1]}. Move or rename one of them.")
    return best[0] if best else None


def companions(videos: Sequence[Path], files: Sequence[Path]) -> dict[Path, Path]:
    """The one file of each video that has any. Among several, only one with the video's very stem is not ambiguous."""
    owned: dict[Path, list[Path]] = {}
    for file in files:
        if video := owner(file, videos):
            owned.setdefault(video, []).append(file)
    chosen = {video: [file for file in own if file.stem == video.stem] or own for video, own in owned.items()}
    for video, own in chosen.items():
        if len(own) > 1:
            raise InputError(f"Both {own[0]} and {own[1]} belong to {video}. Move or rename one of them.")
    return {video: own[0] for video, own in chosen.items()}


def _begins(name: str, stem: str) -> bool:
    """A stem does not end inside a number: trial10.csv is not a file of trial1.mp4."""
    return name.startswith(stem) and not (stem[-1:].isdigit() and name[len(stem) :][:1].isdigit())
