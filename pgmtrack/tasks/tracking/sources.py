"""The option `detector` of the trackers without labels: a detector of parts, a network, or a user's own detections."""

import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.variables import Input
from pgmtrack.errors import InputError, ModelError
from pgmtrack.features.networks.heatmaps import HeatMaps, heat_maps, heat_peaks
from pgmtrack.features.sightings.following import PartDetector, close_ups
from pgmtrack.features.sightings.given import candidate_sightings, heat_sightings
from pgmtrack.features.sightings.motion import own_motion
from pgmtrack.features.sightings.part_maps import part_sightings
from pgmtrack.io.keypoints.registry import as_keypoints
from pgmtrack.plugins import names
from pgmtrack.tasks.detection.detector import Detector, load_detector

DETECTOR = "moving_parts"
BY_PICTURE = ("parts", "moving_parts")  # whose shipped weights take their sides from the picture
MOST_ZOOM = 8
MOVING = 1.5  # what a pose gains if all its joints move; chosen on J-HMDB's training clips
# The usual zoom, and a `PartDetector`'s threshold and clear margin. Chosen on those clips and on videos of nobody.
SEARCHES = {"parts": (1.2, -0.1, 0.0), "moving_parts": (1.8, -0.7, 0.7)}
SAMPLED_FRAMES = 100  # of heat maps, from which limbs are guessed


@dataclass(frozen=True, eq=False)
class JointSource:
    """What `joint_source` gives.

    Parameters
    ----------
    skeleton
        The detector's joints, and a tree of limbs.
    sight
        A feature of a window's frames. Its result has `heat`, maps of log-odds; `shown`, the frames in which each
        joint is to be reported; each limb's usual `lengths`; and a `scene` for the video features.
    kind
        "parts" also has heat maps of limbs, and a "network" answers `ft.to_other_end`. "given" is a user's.
    close_ups
        For parts: a feature of a window's frames, which has the detector's graphs around the subject.
    by_picture
        Whether its right is always the picture's left, and so is wrong for a person seen from behind.
    """

    skeleton: Skeleton
    sight: Callable[[Any], Any] = field(repr=False)
    kind: str
    close_ups: Callable[[Any], Any] | None = field(default=None, repr=False)
    by_picture: bool = False


def joint_source(
    skeleton: Skeleton | None = None,
    detector: PathLike | HeatMaps | Keypoints | None = None,
    detector_weights: Mapping[Any, Any] | PathLike | None = None,
    zoom: float | None = None,
    megapixels: float = 0.15,
    moving: float = MOVING,
) -> JointSource:
    """Where a model without labels gets its joints from.

    Parameters
    ----------
    skeleton
        The limbs between a user's joints. If it is of other joints, they are guessed.
    detector, detector_weights
        A model with joints, by default "moving_parts", and other weights than its own. Or what was detected in this
        video: `ft.heat_maps`, or an `.npz` of its arguments; or keypoints or their file, each individual a candidate.
    zoom, megapixels
        A search by parts makes frames of over `megapixels` smaller, and then enlarges them by the `zoom`.
    moving
        What a pose of parts gains if all its joints move against the background.
    """
    if not (zoom is None or (isinstance(zoom, int | float) and 0 < zoom <= MOST_ZOOM)) or not megapixels > 0:
        raise InputError(f"A search needs a zoom over 0, up to {MOST_ZOOM}, and some megapixels: {zoom}, {megapixels}.")
    source: Any = DETECTOR if detector is None else detector
    if are_detections(source):
        given = _read(source)
        limbs = _limbs(given, skeleton)
        if isinstance(given, HeatMaps):
            extremes = float(np.min(given.values)), float(np.max(given.values))
            return JointSource(limbs, lambda video: heat_sightings(video, limbs, given, *extremes), "given")
        most = float(given.likelihood[given.seen].max())
        return JointSource(limbs, lambda video: candidate_sightings(video, limbs, given, most), "given")
    file = load_model(source)
    if file.defines("sight"):
        return _network(file, file.weights_or(detector_weights), zoom or 1.0)
    person = load_detector(file, detector_weights, zoom=1.0)
    usual, nobody, clear = SEARCHES.get(file.name, (1.2, person.threshold, 0.0))
    parts = PartDetector(
        preferring_motion(person, moving), person.weights, person.skeleton, nobody, clear, zoom or usual, megapixels
    )
    close, by_picture = partial(close_ups, detector=parts), source in BY_PICTURE and detector_weights is None
    return JointSource(person.skeleton, lambda video: part_sightings(close(video)), "parts", close, by_picture)


def preferring_motion(person: Detector, moving: float = MOVING) -> Model:
    """The detector, with a preference for whoever moves: a doorway can look more like a person than a person does."""
    if not isinstance(person.model, Model) or not person.skeleton.edges:
        raise ModelError('Tracking without labels needs a detector with joints and no alternatives, such as "parts".')
    video, neighbour = Input("video"), Input("neighbour")
    points = [person.model.output(joint) for joint in person.skeleton.joints]
    return person.model + [moving / len(points) * own_motion(video, neighbour, xy) for xy in points]


def _network(file: ModelFile, weights: Mapping[Any, Any] | None, zoom: float) -> JointSource:
    skeleton = Skeleton(**getattr(weights, "about", {}).get("skeleton", {"joints": ()}))
    if not skeleton.edges:
        raise InputError(f'These weights name no joints, so "{file.name}" finds none. Leave out detector_weights.')
    return JointSource(skeleton, lambda video: feature(file.module.sight)(video, skeleton, weights, zoom), "network")


def are_detections(source: Any) -> bool:
    """Whether a `detector` is what was found in one video, rather than a model."""
    if isinstance(source, HeatMaps | Keypoints):
        return True
    if not isinstance(source, str | Path):
        raise InputError(f"A detector is a model's name, a file, ft.heat_maps or pg.Keypoints, not {source!r:.40}.")
    path = Path(source)
    named = str(source) in names("model") or not (path.suffix or path.exists())
    return not (named or path.suffix.lower() == ".py" or (path / "model.py").is_file())


def warn_of_other_video(source: Any, frames: int) -> None:
    """If a `detector` is detections, and they run past the end of a video of so many `frames`."""
    if isinstance(source, str | Path | HeatMaps | Keypoints) and are_detections(source):
        given = _read(source)
        length = len(given.values) if isinstance(given, HeatMaps) else int(given.frames[-1]) + 1
        if length > frames:
            warn(
                f"The detections span {length} frames, and the video has {frames}. If they are of another video or "
                "frame rate, the track is wrong: give those of this one.",
                stacklevel=2,
            )


def _read(source: PathLike | HeatMaps | Keypoints) -> HeatMaps | Keypoints:
    if isinstance(source, HeatMaps):
        return source
    if isinstance(source, Keypoints) or Path(source).suffix.lower() != ".npz":
        return as_keypoints(source)
    try:
        with np.load(source, allow_pickle=False) as file:
            values, joints = file["values"], file["joints"].astype(str).tolist()
            places = {name: file[name] for name in ("box", "transform") if name in file}
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
        raise InputError(
            f"Can't read heat maps from {source}: {error}. Save them with np.savez(path, values=maps, joints=names, "
            "box=(left, top, width, height)), or with a transform in place of the box."
        ) from None
    return heat_maps(values, joints, **places)


def _limbs(given: HeatMaps | Keypoints, skeleton: Skeleton | None) -> Skeleton:
    if isinstance(given, HeatMaps):
        step, joints = len(given.values) // SAMPLED_FRAMES + 1, [name for name in given.joints if isinstance(name, str)]
        some = HeatMaps(given.values[::step], given.joints, given.transforms[::step])
        given = Keypoints.single(joints, np.concatenate([heat_peaks(some, joint, 1).xy for joint in joints], axis=1))
    if not given.seen_joints:
        raise InputError("The detector's keypoints hold no point. Give a file with detections in this video.")
    return guess_skeleton(given, skeleton if skeleton and set(skeleton.joints) <= set(given.joints) else None)
