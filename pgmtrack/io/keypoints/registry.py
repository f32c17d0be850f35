"""The keypoint formats, and the one way in and out of them. A file's suffix and contents say which it is."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.backups import digest, hidden
from pgmtrack.data.keypoints import Keypoints, Origin
from pgmtrack.errors import InputError, unknown
from pgmtrack.io.gzipped import plain_name, unzipped
from pgmtrack.io.keypoints.deeplabcut_pickles import crop_of


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    description: str
    writable: bool = True
    ending: str | None = None  # a name that ends so is written in this format
    every_frame: bool = False  # it has a row for each frame of the video, with or without a pose
    holds_z: bool = False

    @property
    def module(self) -> ModuleType:
        return import_module(f"pgmtrack.io.keypoints.{self.name.replace('-', '_')}")


# What parsers raise for a file that is not as they expect. HDF5 and too deep a nesting give a RuntimeError.
_DAMAGE = (OSError, LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError, csv.Error)
_TEXT = (".csv", ".tsv", ".txt")
_TABLE = (
    ' A table of your own needs header rows like "bodyparts,snout,snout" and "coords,x,y", and frame numbers in its '
    "first column."
)

# The first to have a suffix is what that suffix is written as by default.
FORMATS = {
    entry.name: entry
    for entry in (
        Format("deeplabcut-csv", _TEXT, "DeepLabCut's and Lightning Pose's CSV", every_frame=True, holds_z=True),
        Format("deeplabcut-hdf5", (".h5", ".hdf5"), "DeepLabCut's HDF5", every_frame=True, holds_z=True),
        Format("sleap", (".slp",), "a SLEAP project of one video, with the extra [sleap]"),
        Format("sleap-hdf5", (".h5", ".hdf5"), "SLEAP's analysis HDF5", ending=".analysis.h5"),
        Format("sleap-csv", _TEXT, "SLEAP's analysis CSV", ending=".analysis.csv"),
        Format("anipose", _TEXT, "Anipose's CSV of 3-D poses", every_frame=True, holds_z=True),
        Format("openpose", (".json", "/"), "OpenPose's folder with a JSON file for each frame", writable=False),
        Format("mmpose", (".json",), "MMPose's JSON, of a picture or a video", writable=False),
        Format("alphapose", (".json",), "AlphaPose's JSON", writable=False),
        Format("coco", (".json",), "COCO keypoints: labels or results, PoseTrack too"),
    )
}
SUFFIXES = tuple(dict.fromkeys(suffix for entry in FORMATS.values() for suffix in entry.suffixes))


def read_keypoints(path: PathLike) -> Keypoints:
    """Read keypoints of any known format, which the file's suffix and contents tell.

    Parameters
    ----------
    path
        A file, which may be gzipped (.gz), or the folder that OpenPose writes.
    """
    with reading(file := Path(path)), unzipped(file) as plain:
        entry = _format(plain)
        keypoints, contents = entry.module.read(plain)
    crop = _recorded_crop(file) or (crop_of(plain_name(file)) if entry.name.startswith("deeplabcut") else None)
    return replace(keypoints, crop=crop, origin=Origin(file, entry.name, contents, keypoints.layout))


def _recorded_crop(path: Path) -> tuple[int, int, int, int] | None:
    """No format has a place for a crop, so `write_keypoints` notes it apart. That holds while the file is unchanged."""
    try:
        contents, left, top, right, bottom = hidden(path, "crop").read_text().split()
        return (int(left), int(top), int(right), int(bottom)) if contents == digest(path) else None
    except (OSError, ValueError):
        return None


def format_of(path: Path) -> Format:
    with reading(path), unzipped(path) as plain:
        return _format(plain)


def output_name(source: Path) -> str:
    """What keypoints are called in a folder of outputs: as their source, or as CSV if its format can't be written."""
    plain = plain_name(source)
    return plain.name if format_of(source).writable else f"{plain.name if source.is_dir() else plain.stem}.csv"


def as_keypoints(source: Keypoints | PathLike) -> Keypoints:
    """For functions that take keypoints or their file."""
    if not isinstance(source, Keypoints | str | os.PathLike):
        raise InputError(
            f"Keypoints are a file's path or pg.Keypoints, not a {type(source).__name__}. Give the path (a DeepLabCut "
            "DataFrame can be saved with to_csv), or use pg.Keypoints.single(joints, xy) for an array."
        )
    return source if isinstance(source, Keypoints) else read_keypoints(source)


def write_keypoints(path: PathLike, keypoints: Keypoints, format: str | None = None) -> None:
    """Write keypoints, whole or not at all. In the format that they were read from, the file's other contents stay.

    Parameters
    ----------
    path
        Its suffix chooses the format: that of the keypoints' own file, if that fits.
    keypoints
        What to write. 3-D points are refused by a format that has no z.
    format
        One of `pgmtrack list formats`, where the suffix does not say enough.
    """
    origin = keypoints.origin
    contents = origin.contents if origin and origin.layout == keypoints.layout else None
    output_format(path, keypoints, format).module.write(file := Path(path), keypoints, contents)
    if keypoints.crop:
        with atomic(hidden(file, "crop")) as record:
            record.write_text(" ".join(map(str, (digest(file), *keypoints.crop))))
    elif _recorded_crop(file):
        hidden(file, "crop").unlink()


def output_format(
    path: PathLike, keypoints: Keypoints | None = None, format: str | None = None, solid: bool = False
) -> Format:
    """What `write_keypoints` would write. Call it before long work, with `solid` if the points will be 3-D."""
    solid = solid or (keypoints is not None and keypoints.z is not None)
    writable = {name: entry for name, entry in FORMATS.items() if entry.writable}
    if format is not None and format not in writable:
        raise InputError(unknown("format to write called", format, writable))
    allowed = [writable[format]] if format else list(writable.values())
    fitting = [entry for entry in allowed if Path(path).suffix.lower() in entry.suffixes]
    if not fitting:
        able = [entry for entry in allowed if entry.holds_z or not solid] or allowed
        suffixes = " or ".join(dict.fromkeys(entry.suffixes[0] for entry in able))
        raise InputError(f"Can't write {format or 'keypoints'} to {path}. End its name in {suffixes}.")
    own = keypoints.origin.format if keypoints and keypoints.origin else None
    named = [entry for entry in fitting if entry.ending and str(path).lower().endswith(entry.ending)]
    chosen = (named or [entry for entry in fitting if entry.name == own] or fitting)[0]
    if solid and not chosen.holds_z:
        raise InputError(f"The keypoints are 3-D, and {path} ({chosen.name}) has no place for z. Write .csv or .h5.")
    return chosen


def in_no_order(keypoints: Keypoints) -> bool:
    """Whether its file only lists each frame's poses, so that an individual is not the same one from frame to frame."""
    listed = keypoints.origin is not None and not FORMATS[keypoints.origin.format].every_frame
    return listed and len(keypoints.individuals) > 1 and not keypoints.tracks


def is_folder_of_files(path: Path) -> bool:
    """Whether this is a folder of keypoint files, and not a folder that is one clip's keypoints, as OpenPose writes."""
    return path.is_dir() and _recognise(path) is None


def keypoint_files(folder: Path) -> list[Path]:
    """The files of a folder that hold keypoints, by name, with the empty or damaged ones that may be meant to.

    DeepLabCut saves a table as X.h5 and again as X.csv. The second is left out, unless its points differ. So are a
    gzipped file that lies there unpacked too, and the error bars that go with a result.
    """

    def may_hold(path: Path) -> bool:
        name = plain_name(path)
        if path.name.endswith(".errors.csv") or not _possible(name) or (name != path and name.exists()):
            return False
        try:
            with unzipped(path) as plain:
                return bool(_recognise(plain) or (plain.is_file() and not plain.stat().st_size))
        except (InputError, *_DAMAGE):
            return True  # reading it names the cause

    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".") and may_hold(path)]
    tables = {path.stem: path for path in files if path.suffix.lower() == ".h5"}
    return [path for path in files if not (path.suffix.lower() == ".csv" and _repeats(path, tables.get(path.stem)))]


def _repeats(path: Path, other: Path | None) -> bool:
    if other is None:
        return False
    try:
        own = read_keypoints(path)
        return np.allclose(own.points, read_keypoints(other).aligned(own), atol=0.01, equal_nan=True)
    except ValueError:
        return False


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while reading it."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in Excel: CSV UTF-8).") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give the file itself.") from None
    except PermissionError:
        raise InputError(f"You have no permission to read {path}.") from None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or not laid out as its format requires: {cause}.") from error


def _possible(path: Path) -> list[Format]:
    suffix = "/" if path.is_dir() else path.suffix.lower()
    return [entry for entry in FORMATS.values() if suffix in entry.suffixes]


def _recognise(path: Path) -> Format | None:
    return next((entry for entry in _possible(path) if entry.module.recognises(path)), None)


def _format(path: Path) -> Format:
    if entry := _recognise(path):
        return entry
    if not _possible(path):
        raise InputError(f"The name of a keypoint file ends in {', '.join(own for own in SUFFIXES if own != '/')}.")
    if path.is_dir():
        raise InputError("It is a folder, and not one of OpenPose's. Give a keypoint file.")
    if path.stat().st_size == 0:
        raise InputError("The file is empty.")
    kinds = "; ".join(entry.description for entry in _possible(path))
    raise InputError(f"It is none of the known kinds: {kinds}.{_TABLE * (path.suffix.lower() in _TEXT)}")
