"""Which camera a file is of, and which files were recorded together, by their names.

Anipose puts the camera's name in the file's (`walk-camA.h5`), and SLEAP in its folder's (`walk/top/poses.slp`).
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pgmtrack.errors import InputError
from pgmtrack.io.gzipped import plain_name

_NETWORK = re.compile(r"(DLC|DeepCut)_.*")  # what DeepLabCut appends to the video's name


def camera_of(path: Path, cameras: Sequence[str]) -> tuple[str, Path]:
    """The camera, and the recording: the path without the camera's name."""
    path = path.absolute()
    for text, folder in ((_stem(path), path.parent), (path.parent.name, path.parent.parent)):
        for before in (r"(?<![a-z])cam(?:era)?[-_ ]?", r"(?<![a-z0-9])"):
            found = {
                name: re.search(rf"{before}{re.escape(name)}(?![a-z0-9])", text, re.IGNORECASE) for name in cameras
            }
            spans = {name: match.span() for name, match in found.items() if match}
            names = [  # "top" is no match inside "top_left"
                name
                for name, (start, stop) in spans.items()
                if not any(a <= start and stop <= b and b - a > stop - start for a, b in spans.values())
            ]
            if len(names) > 1:
                raise InputError(f'{path.name} could be of camera "{names[0]}" or "{names[1]}". Rename it for one.')
            if names:
                start, stop = spans[names[0]]
                return names[0], folder / (text[:start].rstrip("-_. ") + text[stop:]).strip("-_. ")
    raise InputError(
        f"{path.name} is named for none of the calibration's cameras ({', '.join(cameras)}). "
        f"Put the camera's name in that of the file or its folder, as in walk-{cameras[0]}{plain_name(path).suffix}."
    )


def _stem(path: Path) -> str:
    return _NETWORK.sub("", path.name if path.is_dir() else plain_name(path).stem)


def names_camera(path: Path, cameras: Sequence[str]) -> bool:
    """Whether it is named for any."""
    for name in cameras:
        with suppress(InputError):
            return bool(camera_of(path, [name]))
    return False


def files_by_camera(paths: Sequence[Path], cameras: Sequence[str]) -> dict[str, Path]:
    """The files of one recording."""
    found: dict[str, Path] = {}
    for path in paths:
        if found.setdefault(camera := camera_of(path, cameras)[0], path) != path:
            raise InputError(f'{found[camera]} and {path} are both of camera "{camera}". Give one file for each.')
    return found


def recordings(paths: Sequence[Path], cameras: Sequence[str]) -> dict[Path, list[Path]]:
    """The files of each recording. If no camera has two, they are of one, whatever else their names say.

    Where a camera's own folder has several (`top/walk.h5`, `top/run.h5`), their names are the recordings'.
    """
    named = [camera_of(path, cameras) for path in paths]
    if len({camera for camera, _ in named}) == len(paths):
        return {named[0][1]: list(paths)}
    found: dict[Path, list[Path]] = {}
    crowded = {recording for (_, recording), count in Counter(named).items() if count > 1}
    for path, (_, recording) in zip(paths, named, strict=True):
        apart = recording in crowded and not recording.is_relative_to(path.absolute().parent)
        found.setdefault(recording / _stem(path) if apart else recording, []).append(path)
    return found
