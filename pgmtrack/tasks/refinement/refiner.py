"""`refine`: a file of predictions in, the same file repaired out. Identities come first, then each individual."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
from pgmtrack_models.refine.features.predictions import frame_step, measure_predictions
from pgmtrack_models.refine.identities import identities
from pgmtrack_models.refine.repair import Repair, Repairer

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.compiler.weight_files import as_weights
from pgmtrack.data.anatomy import SAMPLED_POSES, guess_skeleton
from pgmtrack.data.complex_points import as_complex, as_xy
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.dsl.time import over_time
from pgmtrack.errors import InputError, ModelError
from pgmtrack.io.keypoints.registry import FORMATS, as_keypoints
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.io.video.streams import Video, open_video
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.tasks.refinement.inputs import check_predictions, check_video, pins_for, pooled
from pgmtrack.tasks.refinement.review import Change, Refinement

NOTICEABLE = 0.1  # body sizes; a smaller shift counts as smoothing
DECIMALS = 3

Source = Keypoints | PathLike


def refine(
    predictions: Source | Sequence[Source],
    video: Video | PathLike | None = None,
    skeleton: Skeleton | PathLike | None = None,
    pins: Source | None = None,
    *,
    model: ModelFile | PathLike = "refine",
    weights: Mapping[Any, Any] | PathLike | None = None,
    solver: str | SolverFunction = "auto",
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Refinement:
    """Repair a pose estimator's keypoints. A list is an ensemble: several estimators' files for one video.

    `pins` are points known to be right, which the result passes through. `progress` is told the poses done and in all.
    Other options go to the model.
    """
    listed = [predictions] if isinstance(predictions, str) or not isinstance(predictions, Sequence) else predictions
    members = [as_keypoints(member) for member in listed]
    if not members:
        raise InputError("The list of predictions is empty, so there is nothing to refine.")
    before, file, given, values = members[0], load_model(model), as_skeleton(skeleton), as_weights(weights)
    check_predictions(before)
    pinned = pins_for(before, None if pins is None else as_keypoints(pins))
    clip = video if video is None or isinstance(video, Video) else open_video(video)
    if clip is not None:
        check_video(before, pinned, clip)
    linked = pooled(members)
    stills = bool(before.images and before.origin and FORMATS[before.origin.format].every_frame)  # a table of labels
    order = np.indices(before.xy.shape[:2])[1] if stills else identities(linked, pinned)
    linked = linked.reordered(order)

    poses, done = int(linked.seen.any(axis=-1).sum()), 0
    repairer = Repairer(file.weights if values is None else values, solver, clip)
    result = _Result(linked if len(members) == 1 else before.reordered(order))
    for individual in np.flatnonzero(linked.seen.any(axis=(0, 2)) & (not stills)).tolist():
        tree = guess_skeleton(_sample(linked, individual), given)
        evidence = measure_predictions(linked, tree, pinned, individual)
        declared = _declare(file, tree, options) if options else _usual_model(file.name, file.module, tree)
        for repair in repairer.repair(declared, evidence, frame_step(linked)):
            result.enter(individual, repair)
            done += len(repair.predictions)
            if progress:
                progress(min(done, poses), poses)
    if not repairer.proofs:
        warnings.warn("No individual is seen in three frames in a row, so there is nothing to go by.", stacklevel=2)
    if before.tracks:
        result.changes[(order != np.arange(order.shape[1]))[..., None] & linked.seen] = Change.REASSIGNED
        result.doubt[1:][np.diff(order, axis=0) != 0] = 1
    if result.source.corrected is not None:  # what a person marked as not visible stays so
        result.forget(result.source.corrected[..., None] & ~result.source.seen)
    if pinned is not None:
        result.pin(pinned)
    shown = before if before.tracks else result.source
    return Refinement(result.after, shown, result.changes, result.doubt, len(repairer.proofs), sum(repairer.proofs))


def _sample(keypoints: Keypoints, individual: int) -> Keypoints:
    """Some of one individual's poses, with every joint that it ever shows."""
    seen = ~np.isnan(keypoints.xy[:, individual, :, 0])
    posed = np.flatnonzero(seen.any(axis=1))
    rows = posed[:: len(posed) // SAMPLED_POSES + 1]
    rows = np.union1d(rows, seen.argmax(axis=0)[seen.any(axis=0) & ~seen[rows].any(axis=0)])
    return keypoints.select(keypoints.frames[rows], [keypoints.individuals[individual]])


class _Result:
    """The arrays of a `Refinement`, filled in one individual at a time."""

    def __init__(self, source: Keypoints) -> None:
        self.source, self.after = source, replace(source)  # which copies the points
        self.xy, self.likelihood = self.after.xy, self.after.likelihood
        self.changes, self.doubt = np.zeros(self.xy.shape[:3], np.uint8), np.zeros(self.xy.shape[:3], np.float32)

    def enter(self, individual: int, repair: Repair) -> None:
        evidence = repair.predictions
        rows, held = self.source.rows(evidence.frames)
        at = rows[:, None], individual, self.source.indices(evidence.skeleton.joints)
        raw = as_complex(self.source.xy[at]).astype(np.complex64)
        chosen, confidence, points = repair.chosen[held], repair.confidence[held], repair.points[held]
        shift = np.abs(points - raw) / evidence.norms.size
        kinds = {
            Change.KEPT: (np.isnan(raw) & np.isnan(points)) | (~np.isnan(chosen) & (shift < NOTICEABLE)),
            Change.FILLED: np.isnan(raw),
            Change.HIDDEN: np.isnan(chosen),
            Change.SWAPPED: (chosen == raw[:, evidence.mirror]) & (chosen != raw),
            Change.REASSIGNED: chosen == evidence.rivals[held],
        }
        self.changes[at] = np.select(list(kinds.values()), list(kinds), Change.MOVED)
        moved = np.where(np.isnan(points)[..., None], np.nan, as_xy(points.astype(complex)).round(DECIMALS))
        self.xy[at] = np.where((points == raw)[..., None], self.xy[at], moved)
        self.likelihood[at] = np.where(chosen == raw, self.likelihood[at], (confidence * evidence.full_score).round(4))
        self.likelihood[at] *= ~np.isnan(points)
        # A frame is in doubt where its points are unsure, or were taken far from their predictions.
        self.doubt[at] = np.where(np.isnan(raw) & np.isnan(points), 0, (1 - confidence + np.fmin(2 * shift, 1)) / 2)

    def forget(self, points: np.ndarray) -> None:
        self.xy[points], self.likelihood[points], self.changes[points], self.doubt[points] = np.nan, 0, Change.KEPT, 0

    def pin(self, pins: Keypoints) -> None:
        rows, individuals, joints = np.nonzero(pins.seen)
        at = self.source.rows(pins.frames)[0][rows], individuals, joints
        self.xy[at], self.likelihood[at], self.changes[at], self.doubt[at] = pins.xy[pins.seen], 1, Change.PINNED, 0


@lru_cache(maxsize=16)
def _usual_model(name: str, module: ModuleType, skeleton: Skeleton) -> AnyModel:
    """Kept, since declaring and compiling a model takes longer than refining a short clip."""
    return _declare(ModelFile(name, module), skeleton, {})


def _declare(file: ModelFile, skeleton: Skeleton, options: Mapping[str, Any]) -> AnyModel:
    model = file.model(skeleton, **options)
    if "predictions" not in model.inputs or set(model.inputs) - {"predictions", "video"}:
        raise ModelError(
            f'The model "{file.name}" reads {", ".join(model.inputs) or "nothing"}, but refine supplies predictions, '
            "and video. Choose a model that reads those, or use `pgmtrack track`."
        )
    return model if model.temporal else over_time(model)  # type: ignore[type-var]
