"""Anipose's `calibration.toml`, which SLEAP writes too: a table for each camera, and one of metadata."""

import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from pgmtrack.atomic import PathLike, atomic
from pgmtrack.data.cameras import Camera
from pgmtrack.errors import InputError, unknown
from pgmtrack.io.keypoints.registry import reading

MOST_BYTES = 2**22
_NEEDED = ("matrix", "distortions", "rotation", "translation")


def read_calibration(path: PathLike) -> tuple[Camera, ...]:
    """Read the cameras of a rig.

    Parameters
    ----------
    path
        A `calibration.toml` of Anipose or SLEAP. Its table `metadata` may name the world's unit: `units = "mm"`.
    """
    with reading(file := Path(path)):
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"A calibration has at most {MOST_BYTES:,} bytes. Is this the right file?")
        try:
            tables = _lowered(tomllib.loads(file.read_text(encoding="utf-8-sig")))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"This is not TOML: {error}. Give the calibration.toml of Anipose or SLEAP.") from None
        unit = tables.pop("metadata", {}).get("units")
        cameras = tuple(_camera(key, table, unit) for key, table in tables.items() if isinstance(table, dict))
        if not cameras:
            raise InputError("It has no table [cam_0]. Give the calibration.toml of Anipose or SLEAP.")
        if (common := Counter(camera.name.lower() for camera in cameras).most_common(1)[0])[1] > 1:
            raise InputError(f'Two cameras are called "{common[0]}". Give each its own name.')
        return cameras


def as_cameras(source: Sequence[Camera] | PathLike) -> tuple[Camera, ...]:
    """For functions that take cameras or their file."""
    return tuple(source) if isinstance(source, Sequence) and not isinstance(source, str) else read_calibration(source)


def write_calibration(path: PathLike, cameras: Sequence[Camera]) -> None:
    """Write cameras as Anipose does.

    Parameters
    ----------
    path, cameras
        A `.toml` file, and the rig.
    """
    lines = []
    for number, camera in enumerate(cameras):
        table = {"name": camera.name, "size": camera.size, "fisheye": camera.fisheye}
        table |= {key: getattr(camera, key).tolist() for key in _NEEDED}
        if not camera.distortions[5:].any():
            table["distortions"] = camera.distortions[:5].tolist()
        lines += [f"[cam_{number}]", *(_entry(key, value) for key, value in table.items() if value), ""]
    lines += ["[metadata]", *(_entry("units", camera.unit) for camera in cameras[:1] if camera.unit), ""]
    with atomic(path) as temporary:
        temporary.write_text("\n".join(lines), encoding="utf-8")


def _entry(key: str, value: Any) -> str:
    return f"{key} = {orjson.dumps(value).decode()}"


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): _lowered(value) if isinstance(value, dict) else value for key, value in table.items()}


def _camera(key: str, table: Mapping[str, Any], unit: str | None) -> Camera:
    for needed in _NEEDED:
        if needed not in table:
            raise InputError(f"[{key}] is no whole camera. {unknown('entry', needed, table)}")
    if not isinstance(fisheye := table.get("fisheye", False), bool):
        raise InputError(f"In [{key}], fisheye is true or false, without quotes, and not {fisheye!r}.")
    size = (int(table["size"][0]), int(table["size"][1])) if table.get("size") else None
    numbers = {needed: table[needed] for needed in _NEEDED}
    return Camera(str(table.get("name", "")).strip() or key, **numbers, fisheye=fisheye, size=size, unit=unit)
