"""Which file goes with which video, when a command is given folders."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pgmtrack.errors import InputError

VIDEO_SUFFIXES = {
    *(".mp4", ".avi", ".mov", ".mkv", ".m4v", ".mpg", ".mpeg", ".webm", ".wmv"),
    *(".mts", ".m2ts", ".ts", ".h264", ".flv", ".mxf", ".3gp", ".ogv"),
}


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


def owner(file: Path, videos: Sequence[Path]) -> Path | None:
    """The video with the longest stem that begins the file's name: m3v1mp4.mp4 for m3v1mp4DLC_resnet50.h5."""
    return owners([file], videos)[0]


def owners(files: Sequence[Path], videos: Sequence[Path]) -> list[Path | None]:
    """The `owner` of each, in time that grows with the sum of the two counts."""
    by_stem: dict[str, list[Path]] = {}
    for video in dict.fromkeys(videos):
        by_stem.setdefault(video.stem, []).append(video)

    def find(file: Path) -> Path | None:
        best = next((by_stem[stem] for stem in _stems(file.name) if stem in by_stem), [])
        if len(best) > 1:
            raise InputError(f"{file} could belong to {best[0]} or to {best[1]}. Move or rename one of them.")
        return best[0] if best else None

    return list(map(find, files))


def companions(videos: Sequence[Path], files: Sequence[Path]) -> dict[Path, Path]:
    """The one file of each video that has any. Among several, only one with the video's very stem is not ambiguous.

    The videos beside these compete too: mouse_day2.csv is not for mouse.mp4 if there is a mouse_day2.mp4.
    """
    rivals = _beside(videos, files)
    owned: dict[Path, list[Path]] = {}
    for file, video in zip(files, owners(files, [*videos, *rivals]), strict=True):
        if video and video not in rivals:
            owned.setdefault(video, []).append(file)
    chosen = {video: [file for file in own if file.stem == video.stem] or own for video, own in owned.items()}
    for video, own in chosen.items():
        if len(own) > 1:
            raise InputError(f"Both {own[0]} and {own[1]} belong to {video}. Move or rename one of them.")
    return {video: own[0] for video, own in chosen.items()}


def _beside(paths: Sequence[Path], but: Sequence[Path]) -> set[Path]:
    """Files of the same kind in the same folders, one for each stem that the `paths` lack."""
    kinds = {path.suffix.lower() for path in paths} | (VIDEO_SUFFIXES if any(map(is_video, paths)) else set())
    stems, excluded = {path.stem for path in paths}, set(but)
    near = (path for folder in {path.parent for path in paths} for path in folder.glob("*") if path not in excluded)
    return set({path.stem: path for path in near if path.suffix.lower() in kinds and path.stem not in stems}.values())


def _stems(name: str) -> Iterator[str]:
    """The name's beginnings, longest first. None ends inside a number: trial10.csv is not a file of trial1.mp4."""
    return (name[:end] for end in range(len(name), 0, -1) if end == len(name) or not name[end - 1 : end + 1].isdigit())
