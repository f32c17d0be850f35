"""`link`: boxes or poses in, the same with identities out. The model decides; this reads, arranges and reports."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.data.boxes import Boxes
from pgmtrack.data.frame import USUAL_RATE
from pgmtrack.data.keypoints import MAX_POINTS, Keypoints, unnamed
from pgmtrack.errors import InputError, ModelError
from pgmtrack.io.boxes.mot import is_mot, read_mot, write_tracks
from pgmtrack.io.delimited import write_table
from pgmtrack.io.keypoints.registry import as_keypoints, format_of, write_keypoints
from pgmtrack.io.video.streams import Video, open_video
from pgmtrack.tasks.linking.instances import NOBODY, Instances, Links
from pgmtrack.tasks.linking.looks import with_looks
from pgmtrack.tasks.linking.pins import check_pins, pinned_boxes, pinned_poses

FILL = 1.5  # seconds; chosen by cross-validation, where streets gain from more and dancers from less
DOUBTFUL = 0.7  # the probability under which a link is listed for review
MOST_A_FRAME = 5000  # each is set against the others of its frame
ARENA = "single"  # DeepLabCut's individual for the points that belong to no animal
MOST_NAMES = 100_000  # a pin with another name than so many that `link` may give has a name of its own


class Link(NamedTuple):
    """An individual's step from one frame, `before`, to the next in which it is seen, `after`."""

    individual: str
    before: int
    after: int
    probability: float


@dataclass(frozen=True, eq=False)
class Linked:
    """What `link` gives.

    Parameters
    ----------
    tracks
        Of the input's kind: `Boxes` with `ids`, or `Keypoints` with an individual for each track.
    count
        The number of tracks.
    doubtful
        The links that are worth a look, the least probable first.
    dropped
        The number of detections that belong to no track.
    """

    tracks: Boxes | Keypoints
    count: int
    doubtful: tuple[Link, ...]
    dropped: int

    def write(self, path: PathLike) -> None:
        """The tracks, as MOT text or as a keypoint file."""
        if isinstance(self.tracks, Boxes):
            write_tracks(path, self.tracks)
        else:
            write_keypoints(path, self.tracks)

    def write_review(self, path: PathLike) -> None:
        """The doubtful links as a table, with frames counted as the tracks' file counts them."""
        first = int(isinstance(self.tracks, Boxes))
        write_table(
            path, [Link._fields, *((name, a + first, b + first, round(p, 3)) for name, a, b, p in self.doubtful)]
        )


def link(
    detections: Boxes | Keypoints | PathLike,
    fps: float | None = None,
    individuals: int | None = None,
    video: Video | PathLike | None = None,
    pins: Boxes | Keypoints | PathLike | None = None,
    *,
    fill: float = FILL,
    model: PathLike | ModelFile = "link",
    weights: Mapping[Any, Any] | PathLike | None = None,
) -> Linked:
    """Decide who is who among the boxes or poses of one video.

    Parameters
    ----------
    detections
        Boxes or keypoints, or a file of MOT text or of any keypoint format. Named poses keep their names, unless
        their places say otherwise. The ids of boxes are not read.
    fps
        The video's frames a second. By default those of `video`, or 30.
    individuals
        How many there are in all. Fragments are then joined over any gap, and what is left over is dropped.
    video
        Their video, in which each individual is taken to look the same throughout.
    pins
        Boxes with ids, or named poses, that a person has checked. Each says who is who from there on.
    fill
        The longest gap, in seconds, in which a track of boxes is interpolated. Poses are never filled.
    model, weights
        A model that defines `link_instances`, by its name or path, and weights other than its own.
    """
    footage = video if video is None or isinstance(video, Video) else open_video(video)
    rate = fps if fps is not None else USUAL_RATE if footage is None else footage.fps
    if not 0 < rate < np.inf or not fill >= 0 or (individuals is not None and individuals < 1):
        raise InputError("--fps must be over 0, --fill 0 or more, and --individuals 1 or more.")
    found, checked = _read(detections), None if pins is None else _read(pins)
    instances, names = _instances(found, checked, rate)
    if individuals is not None and len(np.setdiff1d(instances.pins, NOBODY)) > individuals:
        raise InputError(f"The pins name more than {individuals} individuals. Mend them, or --individuals.")
    if footage is not None:
        crop = (
            found.crop
            if isinstance(found, Keypoints) and not found.uncropped(footage.width, footage.height).crop
            else None
        )
        instances = with_looks(instances, footage, crop[:2] if crop else (0, 0))
    run = partial(links_of, individuals=individuals, model=model, weights=weights)
    links = run(instances) if isinstance(found, Boxes) else _links_of_poses(found, instances, individuals, run)
    if (lost := instances.frames[instances.certain & (links.tracks == NOBODY)]).size:
        raise InputError(
            f"A person placed more than {individuals} individuals around frame {lost[0] + isinstance(found, Boxes)}, "
            "and labels are never dropped. Raise --individuals, or leave it out."
        )
    rows = np.flatnonzero(links.tracks != NOBODY)
    rows = rows[np.argsort(links.tracks[rows], kind="stable")]
    numbers = np.unique(links.tracks[rows]).tolist()
    result: Boxes | Keypoints
    if isinstance(found, Boxes):
        called = {number: str(number + 1) for number in numbers}
        result = filled(replace(found[rows], ids=links.tracks[rows] + 1), fill * rate)
    else:
        names = names or _names(found, max(numbers, default=0) + 1)
        if len(numbers) < 2 and not found.tracks and not getattr(checked, "tracks", ()):
            names = unnamed(1) * len(names)  # a lone animal's table stays one
        called = {number: names[number] for number in numbers}
        result = _regrouped(found, rows, np.searchsorted(numbers, links.tracks[rows]), (*called.values(),) or names[:1])
    doubtful = _doubtful(instances, links, rows, called)
    return Linked(result, len(numbers), doubtful, len(instances) - len(rows))


def links_of(
    instances: Instances,
    individuals: int | None = None,
    model: PathLike | ModelFile = "link",
    weights: Mapping[Any, Any] | PathLike | None = None,
) -> Links:
    """Run a linking model."""
    if (instances.frames[MOST_A_FRAME:] == instances.frames[:-MOST_A_FRAME]).any():
        raise InputError(f"A frame has over {MOST_A_FRAME:,} detections, the limit for linking. Drop the faintest.")
    file = load_model(model)
    if not file.defines("link_instances"):
        raise ModelError(f'The model "{file.name}" defines no link_instances(). Leave out --model to use "link".')
    return file.call("link_instances", Links, (instances, file.weights_or(weights), individuals), {})


def _links_of_poses(
    keypoints: Keypoints, instances: Instances, individuals: int | None, run: Callable[[Instances], Links]
) -> Links:
    """Some names are not the model's to change: those in a file of labels, and DeepLabCut's for the arena's points."""
    links = Links(instances.names.copy(), np.ones(len(instances)))
    few = individuals is None or len(set(keypoints.tracks) - {ARENA}) <= individuals
    if keypoints.tracks and few and instances.certain.all() and (instances.pins == NOBODY).all():
        return links
    if ARENA not in keypoints.individuals:
        return run(instances)
    animals = instances.names != (arena := keypoints.individuals.index(ARENA))
    own = run(instances[animals])
    spare = max(own.tracks.max(initial=0) + 1, len(keypoints.individuals))
    links.tracks[animals], links.probability[animals] = (
        np.where(own.tracks == arena, spare, own.tracks),
        own.probability,
    )
    return links


def holds_boxes(path: Path) -> bool:
    """A table of keypoints may be saved as .txt too."""
    with suppress(InputError):
        return not format_of(path)
    return is_mot(path)


def _read(source: Boxes | Keypoints | PathLike) -> Boxes | Keypoints:
    if isinstance(source, Boxes):
        return source
    if isinstance(source, str | os.PathLike) and holds_boxes(Path(source)):
        return read_mot(source)
    return as_keypoints(source)


def _instances(
    found: Boxes | Keypoints, pins: Boxes | Keypoints | None, fps: float
) -> tuple[Instances, tuple[str, ...]]:
    """With pins on poses, also the name for each number of an individual."""
    instances = Instances.of_boxes(found, fps) if isinstance(found, Boxes) else Instances.of_poses(found, fps)
    names: tuple[str, ...] = ()
    if isinstance(found, Keypoints) and found.labelled is not None:
        instances = replace(instances, certain=(found.labelled & found.seen).any(axis=-1)[found.seen.any(axis=-1)])
    if pins is None:
        return instances, names
    if isinstance(found, Boxes) and isinstance(pins, Boxes):
        instances, given = pinned_boxes(instances, pins), len(pins)
    elif isinstance(found, Keypoints) and isinstance(pins, Keypoints):
        pins = check_pins(pins)
        called: Sequence[str] = pins.individuals  # a place in a list is no track's name, so it gives a new one
        called = called if found.tracks else [name.replace("individual_", "pinned_") for name in called]
        names = tuple(dict.fromkeys([*_names(found, MOST_NAMES), *called]))
        numbers = [(found.individuals if name in found.individuals else names).index(name) for name in called]
        instances = pinned_poses(instances, found, pins, numbers)
        given = pins.seen.any(axis=-1).sum()
    else:
        raise InputError("Pins are of the detections' kind: MOT text for boxes, and a keypoint file for poses.")
    if stray := given - np.count_nonzero(instances.pins != NOBODY):
        warnings.warn(f"Pins that are on no detection of their frame, and so change nothing: {stray}.", stacklevel=3)
    return instances, names


def _names(keypoints: Keypoints, least: int) -> tuple[str, ...]:
    """The file's own, and then numbered ones. None is that of an untracked pose, which writers give no track."""
    own, untracked = set(keypoints.individuals), set(unnamed(len(keypoints.individuals)))
    spare = (name for number in count() if (name := f"track_{number}") not in own)
    return *(next(spare) if name in untracked else name for name in keypoints.individuals), *islice(spare, least)


def _doubtful(instances: Instances, links: Links, rows: np.ndarray, names: Mapping[int, str]) -> tuple[Link, ...]:
    """`rows` run along one track after another. A link that overrules the file's names is listed however probable."""
    before, after = rows[:-1], rows[1:]
    doubted = (links.probability[after] < DOUBTFUL) | (instances.names[before] != instances.names[after])
    doubted &= links.tracks[before] == links.tracks[after]
    before, after = before[doubted], after[doubted]
    columns = links.tracks[after], instances.frames[before], instances.frames[after], links.probability[after]
    found = (Link(names[track], *rest) for track, *rest in zip(*(own.tolist() for own in columns), strict=True))
    return tuple(sorted(found, key=lambda own: own.probability))


def filled(boxes: Boxes, longest: float) -> Boxes:
    """With boxes and scores interpolated in each track's gaps of at most so many frames."""
    boxes = boxes[np.lexsort((boxes.frames, boxes.ids))]  # type: ignore[arg-type]
    steps = np.diff(boxes.frames, append=0)
    steps[(np.diff(boxes.ids, append=-1) != 0) | (steps > longest + 1)] = 1  # type: ignore[type-var]
    rows = np.arange(len(boxes)).repeat(steps)
    offsets = np.arange(len(rows)) - (steps.cumsum() - steps)[rows]
    before, after, share = boxes[rows], boxes[rows + (offsets > 0)], offsets / steps[rows]
    whole = replace(
        before,
        frames=before.frames + offsets,
        boxes=before.boxes + share[:, None] * (after.boxes - before.boxes),
        scores=before.scores + share * (after.scores - before.scores),
    )
    return whole[np.argsort(whole.frames, kind="stable")]


def order_of(shape: tuple[int, ...], rows: np.ndarray, columns: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The order that brings some poses from their `columns` to their `places`. The others stay put, if they can."""
    order, placed = np.full(shape, NOBODY), np.zeros(shape, bool)
    order[rows, places], placed[rows, columns] = columns, True
    stays = (order == NOBODY) & ~placed
    order[stays] = np.nonzero(stays)[1]
    order[order == NOBODY] = np.nonzero(~placed & ~stays)[1]
    return order


def _regrouped(keypoints: Keypoints, rows: np.ndarray, places: np.ndarray, names: tuple[str, ...]) -> Keypoints:
    """With the poses of some `rows` of the instances at their `places` among other individuals."""
    frames, columns = (axis[rows] for axis in np.nonzero(keypoints.seen.any(axis=-1)))
    if (
        keypoints.individuals == names and len(rows) == keypoints.seen.any(axis=-1).sum()
    ):  # a writer then keeps all else
        return keypoints.reordered(order_of(keypoints.xy.shape[:2], frames, columns, places))
    if len(keypoints.frames) * len(names) * len(keypoints.joints) > MAX_POINTS:
        raise InputError(f"{len(names):,} tracks are too many for one table. Give --individuals, or split the file.")
    arrays = {name: getattr(keypoints, name) for name in ("xy", "likelihood", "candidates", "z", "labelled")}
    for name, own in arrays.items():
        if own is not None:
            arrays[name] = np.full((len(own), len(names), *own.shape[2:]), False if own.dtype == bool else np.nan)
            arrays[name][frames, places] = own[frames, columns]
    # The file's format still holds, but its records of each pose don't, even under the same names.
    origin = keypoints.origin and replace(keypoints.origin, layout=(), order=None)
    return replace(keypoints, individuals=names, origin=origin, **arrays)
