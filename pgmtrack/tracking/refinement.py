"""`refine`: a file of predictions in, the same file repaired out. Identities come first, then each individual."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.dsl.model import AnyModel
from pgmtrack.dsl.time import over_time
from pgmtrack.errors import InputError, ModelError, unknown
from pgmtrack.features.predictions.evidence import Predictions, frame_step, measure_predictions
from pgmtrack.features.predictions.robust import as_complex, as_xy, quantile
from pgmtrack.io.anatomy import guess_skeleton
from pgmtrack.io.atomic import PathLike
from pgmtrack.io.formats.registry import FORMATS, as_keypoints
from pgmtrack.io.keypoints import Keypoints
from pgmtrack.io.skeleton import Skeleton
from pgmtrack.io.skeleton_file import as_skeleton
from pgmtrack.io.video import Video, open_video
from pgmtrack.io.weights import as_weights
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.tracking.identities import identities, matched
from pgmtrack.tracking.repair import Repair, Repairer
from pgmtrack.tracking.review import Change, Refinement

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
    if not members or not len(members[0].frames):
        raise InputError("The predictions have no frames, so there is nothing to refine.")
    before, file = members[0], load_model(model)
    clip = video if video is None or isinstance(video, Video) else open_video(video)
    given = as_skeleton(skeleton)
    values = as_weights(weights)
    if clip is not None:
        _check_length(before, clip)
    pinned = _pins(before, None if pins is None else as_keypoints(pins))
    pooled = _pooled(members) if len(members) > 1 else before
    stills = bool(before.images and before.origin and FORMATS[before.origin.format].every_frame)  # a table of labels
    order = np.indices(before.xy.shape[:2])[1] if stills else identities(pooled, pinned)
    linked = _reordered(pooled, order)

    present = np.flatnonzero(linked.seen.any(axis=(0, 2)) & (not stills))
    poses, done = int(linked.seen.any(axis=-1).sum()), [0]

    def advance(frames: int) -> None:
        done[0] += frames
        if progress:
            progress(min(done[0], poses), poses)

    repairer = Repairer(file.weights if values is None else values, solver, clip, advance)
    result = _Result(_reordered(before, order))
    for individual in present.tolist():
        tree = guess_skeleton(linked.select(individuals=[linked.individuals[individual]]), given)
        evidence = measure_predictions(linked, tree, pinned, individual)
        declared = _declare(file, tree, options) if options else _usual_model(file.name, file.module, tree)
        result.enter(individual, evidence, repairer.repair(declared, evidence, frame_step(linked)))
    if not repairer.proofs:
        warnings.warn("No individual is seen in several frames in a row, so there is nothing to go by.", stacklevel=2)
    if before.tracks:
        result.changes[(order != np.arange(order.shape[1]))[..., None] & linked.seen] = Change.REASSIGNED
        result.doubt[1:][np.diff(order, axis=0) != 0] = 1
    if before.corrected is not None:  # what a person marked as not visible stays so
        result.forget(before.corrected[..., None] & ~before.seen)
    if pinned is not None:
        result.pin(pinned)
    after = replace(before, xy=result.xy, likelihood=result.likelihood)
    shown = before if before.tracks else _reordered(before, order)
    return Refinement(after, shown, result.changes, result.doubt, len(repairer.proofs), sum(repairer.proofs))


class _Result:
    """The arrays of a `Refinement`, filled in one individual at a time."""

    def __init__(self, source: Keypoints) -> None:
        self.source, self.xy, self.likelihood = source, source.xy.copy(), source.likelihood.copy()
        self.changes, self.doubt = np.zeros(source.seen.shape, np.uint8), np.zeros(source.seen.shape, np.float32)

    def enter(self, individual: int, evidence: Predictions, repair: Repair) -> None:
        _, rows, held = np.intersect1d(self.source.frames, evidence.frames, return_indices=True)
        at = rows[:, None], individual, self.source.indices(evidence.skeleton.joints)
        raw = as_complex(self.source.xy[at]).astype(np.complex64)
        chosen, confidence, points = repair.chosen[held], repair.confidence[held], repair.points[held]
        shift = np.abs(points - raw) / evidence.habits.size
        kinds = {
            Change.KEPT: (np.isnan(raw) & np.isnan(points)) | (~np.isnan(chosen) & (shift < NOTICEABLE)),
            Change.FILLED: np.isnan(raw),
            Change.HIDDEN: np.isnan(chosen),
            Change.SWAPPED: (chosen == raw[:, evidence.mirror]) & (chosen != raw),
            Change.REASSIGNED: chosen == evidence.rivals[held],
        }
        self.changes[at] = np.select(list(kinds.values()), list(kinds), Change.MOVED)
        self.xy[at] = np.where((points == raw)[..., None], self.xy[at], as_xy(points).round(DECIMALS))
        self.likelihood[at] = np.where(chosen == raw, self.likelihood[at], (confidence * evidence.full_score).round(4))
        # A frame is in doubt where its points are unsure, or were taken far from their predictions.
        self.doubt[at] = np.where(np.isnan(raw) & np.isnan(points), 0, (1 - confidence + np.fmin(2 * shift, 1)) / 2)

    def forget(self, points: np.ndarray) -> None:
        self.xy[points], self.changes[points], self.doubt[points] = np.nan, Change.KEPT, 0

    def pin(self, pins: Keypoints) -> None:
        at = pins.seen
        self.xy[at], self.likelihood[at], self.changes[at], self.doubt[at] = pins.xy[at], 1, Change.PINNED, 0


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


def _check_length(keypoints: Keypoints, video: Video) -> None:
    length = int(keypoints.frames[-1]) + 1
    if length == len(video):
        return
    name = keypoints.origin.path if keypoints.origin else "the predictions"
    counts = f"There are {length} frames in {name}, and {len(video)} in {video.path}."
    complete = length == len(keypoints.frames) and (
        not keypoints.origin or FORMATS[keypoints.origin.format].every_frame
    )
    if complete or length > len(video):
        raise InputError(f"{counts} Give the video that the predictions were made on, or none.")
    warnings.warn(f"{counts} The rest of the video is taken to have no poses.", stacklevel=3)


def _pins(keypoints: Keypoints, pins: Keypoints | None) -> Keypoints | None:
    """In the keypoints' layout, and with the poses that a person has corrected in the file itself."""
    own = np.zeros(keypoints.xy.shape[:2], bool) if keypoints.corrected is None else keypoints.corrected
    if pins is None and not own.any():
        return None
    xy = np.where(own[..., None, None], keypoints.xy, np.nan)
    if pins is not None and not pins.seen.any():
        warnings.warn("The pins have no point, so they change nothing.", stacklevel=3)
    elif pins is not None:
        _check_pins(keypoints, pins)
        given = pins.aligned(keypoints)
        xy = np.where(np.isnan(given), xy, given)
    return Keypoints(keypoints.joints, keypoints.individuals, keypoints.frames, xy, np.ones(xy.shape[:-1]))


def _check_pins(keypoints: Keypoints, pins: Keypoints) -> None:
    if pins.images and len({image.replace("\\", "/").rpartition("/")[0] for image in pins.images}) > 1:
        raise InputError("The pins label pictures from several folders. Keep the rows of this video only.")
    if pins.images and not all(re.search(r"\d[^/\\]*\.\w+$", image) for image in pins.images):
        raise InputError("A picture of the pins has no frame number in its name. Put the number in the first column.")
    if len(stray := np.setdiff1d(pins.frames[pins.seen.any(axis=(1, 2))], keypoints.frames)):
        span = f"{keypoints.frames[0]} to {keypoints.frames[-1]}"
        raise InputError(f"There are pins in frame {stray[0]}, but the predictions ({span}) have no row for it.")
    if len(pins.individuals) > 1 or len(keypoints.individuals) > 1:
        for name in (pins.individuals[index] for index in np.flatnonzero(pins.seen.any(axis=(0, 2)))):
            if name not in keypoints.individuals:
                raise InputError(f"The pins don't fit. {unknown('individual', name, keypoints.individuals)}")
    if extra := [joint for joint in pins.seen_joints if joint not in keypoints.joints]:
        warnings.warn(f"The predictions have no {', '.join(extra)}, so those pins are not used.", stacklevel=4)


def _pooled(members: Sequence[Keypoints]) -> Keypoints:
    """The members' weighted median as the first guess, and each member's point as a further one."""
    first = members[0]
    for member in members[1:]:
        if set(member.joints) != set(first.joints) or member.frames[-1:].tolist() != first.frames[-1:].tolist():
            raise InputError(f"An ensemble's files need the same joints and frames, unlike {first} and {member}.")
    xy = np.stack([member.aligned(first) for member in members])
    scores = np.stack([_aligned_scores(member, first) for member in members])
    for points, own in zip(xy[1:], scores[1:], strict=True):  # estimators may disagree on who is who
        at = np.arange(len(points))[:, None], matched(as_complex(xy[0]), as_complex(points))
        points[:], own[:] = points[at], own[at]
    centre = quantile(xy, np.maximum(scores, 1e-3)[..., None])
    nearest = np.nan_to_num(np.abs(as_complex(xy - centre)), nan=np.inf).argmin(axis=0)
    candidates = np.moveaxis(np.concatenate([xy, scores[..., None]], axis=-1), 0, 3)
    return replace(first, xy=centre, likelihood=np.take_along_axis(scores, nearest[None], 0)[0], candidates=candidates)


def _aligned_scores(member: Keypoints, first: Keypoints) -> np.ndarray:
    return np.nan_to_num(replace(member, xy=member.xy * 0 + member.likelihood[..., None]).aligned(first)[..., 0])


def _reordered(keypoints: Keypoints, order: np.ndarray) -> Keypoints:
    at = np.arange(len(order))[:, None], order
    candidates = None if keypoints.candidates is None else keypoints.candidates[at]
    return replace(keypoints, xy=keypoints.xy[at], likelihood=keypoints.likelihood[at], candidates=candidates)
