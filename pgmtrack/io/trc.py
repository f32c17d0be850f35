"""TRC, the table of 3-D markers that OpenSim and other tools of biomechanics read."""

import re
from pathlib import Path

import numpy as np

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError

UNITS = ("mm", "cm", "m")


def check_trc(fps: float | None, unit: str | None) -> None:
    """Refuse what the header could not state. Call it before long work."""
    if fps is None or not 0 < fps < np.inf:
        raise InputError("A TRC file states its frame rate, and keypoint files don't. Give it, as in --fps 25.")
    if unit not in UNITS:
        raise InputError(f"A TRC file states its unit: {', '.join(UNITS)}. Give the calibration's, as in --unit mm.")


def write_trc(path: PathLike, keypoints: Keypoints, fps: float, unit: str = "mm") -> None:
    """Write 3-D keypoints as markers. With several individuals, a marker's name is `individual:joint`.

    Parameters
    ----------
    path, keypoints
        The file to write, and the points. Their axes stay as they are, and a missing point is NaN.
    fps
        Frames a second. TRC counts from 1, so frame 0 is its frame 1, at time 0.
    unit
        That of the points: "mm", "cm" or "m".
    """
    check_trc(fps, unit)
    if keypoints.z is None or not len(frames := keypoints.frames):
        raise InputError(f"TRC holds 3-D points, and these keypoints have none. Write {path} as .csv or .h5.")
    owners = [f"{name}:" for name in keypoints.individuals] if len(keypoints.individuals) > 1 else [""]
    markers = [_word(owner + joint) for owner in owners for joint in keypoints.joints]
    about = {"DataRate": fps, "CameraRate": fps, "NumFrames": len(frames), "NumMarkers": len(markers), "Units": unit}
    about |= {"OrigDataRate": fps, "OrigDataStartFrame": frames[0] + 1, "OrigNumFrames": len(frames)}
    header = [
        ["PathFileType", "4", "(X/Y/Z)", _word(Path(path).name)],
        about,
        map(str, about.values()),
        ["Frame#", "Time", *(cell for marker in markers for cell in (marker, "", ""))],
        ["", "", *(f"{axis}{number + 1}" for number in range(len(markers)) for axis in "XYZ")],
        [],
    ]
    rows = np.column_stack([frames + 1, frames / fps, keypoints.points.reshape(len(frames), -1)])
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(line) + "\n" for line in header)
        line = "\t".join(["%d", *["%.9g"] * (rows.shape[1] - 1)]) + "\n"
        file.writelines((line % tuple(row.tolist())).replace("nan", "NaN") for row in rows)


def _word(name: str) -> str:
    """Readers split at any white space, and a spreadsheet would run what begins as a formula."""
    return re.sub(r"\s|^[=+@-]", "_", name)
