"""`triangulate`: each camera's keypoints in, 3-D keypoints out.

The model's first stage says who is who, and what each view saw of each individual. Those rows go through the model in
overlapping windows, and its last stage makes points of each window. This file decides nothing.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.compiler.weight_files import Weights, as_weights
from pgmtrack.data.cameras import Camera
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, unknown
from pgmtrack.io.calibration import as_cameras
from pgmtrack.io.camera_files import files_by_camera
from pgmtrack.io.keypoints.registry import as_keypoints
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.protocol import check_inputs
from pgmtrack.tasks.runner import Runner
from pgmtrack.tasks.triangulation.results import Triangulation
from pgmtrack.tasks.triangulation.stages import Placed
from pgmtrack.tasks.triangulation.views import stack_views
from pgmtrack.tasks.windows import windows

WINDOW_ENTRIES = 300_000  # rows x joints^2, to which a window's memory is in proportion
SHORTEST_WINDOW, LONGEST_WINDOW = 150, 2000  # rows
MARGIN = 25  # rows at either end of a window that are only its context

ByCamera = Mapping[str, Keypoints | PathLike] | Sequence[PathLike]


def triangulate(
    predictions: ByCamera,
    calibration: Sequence[Camera] | PathLike,
    skeleton: Skeleton | PathLike | None = None,
    pins: ByCamera | None = None,
    *,
    shifts: Mapping[str, int] | None = None,
    model: ModelFile | PathLike = "triangulate",
    weights: Mapping[Any, Any] | PathLike | None = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Triangulation:
    """Find who is who among several cameras' keypoints, and place their joints in 3-D, with error bars.

    Parameters
    ----------
    predictions
        Keypoints or their file by each camera's name, or files that are named for their cameras. No identities needed.
    calibration
        The cameras, or their file. Those without predictions are left out.
    skeleton
        The bones and mirror pairs, or their file. By default the predictions' own, or else guessed.
    pins
        A person's labels in some views, given as the predictions are. The result projects onto them.
    shifts
        By a camera's name, what to add to its frame numbers to bring it into step.
    model, weights
        A model that reads the input "sightings", and other weights than its own.
    progress
        Is told the poses done and the poses in all.
    **options
        For the model.
    """
    rig, file = {camera.name: camera for camera in as_cameras(calibration)}, load_model(model)
    seen, pinned = (_by_camera(given, rig, shifts or {}) for given in (predictions, pins or {}))
    if stray := [name for name in (*pinned, *(shifts or {})) if name not in seen]:
        raise InputError(f"The pins or shifts don't fit. {unknown('camera with predictions called', stray[0], seen)}")
    views = stack_views([rig[name] for name in seen], seen, pinned)
    given = as_skeleton(skeleton) or next((own.skeleton for own in seen.values() if own.skeleton), None)
    match_views, place_window = (_stage(file, name) for name in ("match_views", "place_window"))
    fitted = {**(file.weights or {}), **(as_weights(weights) or {})}  # those of all its stages
    limbs, sightings = match_views(views, given, Weights(fitted) if fitted else None)
    declared = file.model(limbs, **options) if options else _usual_model(file.name, file.module, limbs)
    check_inputs(declared.inputs, "triangulate")
    runner = Runner({key: value for key, value in fitted.items() if key in declared.weights})
    count, parts = len(sightings.rows), []
    length = int(np.clip(WINDOW_ENTRIES // len(limbs.joints) ** 2, SHORTEST_WINDOW, LONGEST_WINDOW))
    spans = windows(range(count), length, 2 * MARGIN)
    for window in runner.in_windows(
        declared, spans, None, lambda own, _: {"sightings": sightings[own.start : own.stop]}
    ):
        span, placed = window.frames, place_window(window)
        kept = slice(MARGIN * (span.start > 0), len(span) - MARGIN * (span.stop < count))
        parts.append([getattr(placed, field.name)[kept] for field in fields(Placed)])
        if progress:
            progress(span.stop, count)
    return Triangulation.of(views, rig, seen, limbs, sightings, Placed(*map(np.concatenate, zip(*parts, strict=True))))


def _by_camera(given: ByCamera, rig: Mapping[str, Camera], shifts: Mapping[str, int]) -> dict[str, Keypoints]:
    """In the calibration's order, in step, and counted from the corner of the whole picture."""
    if not isinstance(given, Mapping):
        paths = [given] if isinstance(given, str | os.PathLike) else list(given)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError('Give keypoints by their cameras\' names, as in {"cam0": keypoints}, or give their files.')
        given = files_by_camera(list(map(Path, paths)), list(rig))
    if stray := [name for name in given if name not in rig]:
        raise InputError(unknown("camera", stray[0], rig))
    found = {}
    for name in (name for name in rig if name in given):
        own, shift = as_keypoints(given[name]), shifts.get(name, 0)
        if shift:
            own = own.select(own.frames[own.frames + shift >= 0])
            own = replace(own, frames=own.frames + shift)
        found[name] = own.uncropped(*rig[name].size or own.crop[2:]) if own.crop else own
    return found


def _stage(file: ModelFile, name: str) -> Any:
    return file.hook(name) or load_model("triangulate").hook(name)


@lru_cache(maxsize=16)
def _usual_model(name: str, module: Any, skeleton: Skeleton) -> AnyModel:
    return ModelFile(name, module).model(skeleton)
