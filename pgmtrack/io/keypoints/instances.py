"""Formats that list poses one by one, tracked or not, to and from the table of `Keypoints`.

An untracked pose's individual is its place among the untracked poses of its frame.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pgmtrack.data.keypoints import Keypoints, blank, check_size, unnamed
from pgmtrack.errors import InputError

NEW = -1  # the record of a pose that the file lacks


class Instance(NamedTuple):
    frame: int
    track: str | None
    points: np.ndarray  # (joints, 3 or 4): x, y, likelihood and perhaps z
    record: int = NEW  # where its format finds it again
    labelled: bool = False  # by a person


@dataclass(frozen=True, eq=False)
class Poses:
    """Many instances, as columns."""

    frames: np.ndarray
    tracks: Sequence[str | None]
    points: np.ndarray  # (poses, joints, 3 or 4)
    records: np.ndarray
    labelled: np.ndarray | None  # None if the file does not say

    def __iter__(self) -> Iterator[Instance]:
        labelled = repeat(False) if self.labelled is None else self.labelled.tolist()
        return map(Instance, self.frames.tolist(), self.tracks, self.points, self.records.tolist(), labelled)


@dataclass(frozen=True, eq=False)
class Listing:
    """The poses of a file as they were read."""

    keypoints: Keypoints
    records: np.ndarray  # (frames, individuals)
    tracked: int  # how many individuals, the first ones, are tracks


def assemble(
    joints: Sequence[str], instances: Sequence[Instance], frames: Iterable[int] = (), tracks: Iterable[str] = ()
) -> Listing:
    """With a row for each of `frames` and an individual for each of `tracks`, beside those that the poses name."""
    shape = len(joints), instances[0].points.shape[-1] if instances else 3
    for instance in instances:
        if instance.points.shape != shape:
            raise InputError(f"A pose of frame {instance.frame} has {len(instance.points)} joints, not {len(joints)}.")
    columns = np.array([(each.frame, each.record, each.labelled) for each in instances], np.int64).reshape(-1, 3).T
    points = np.array([each.points for each in instances]).reshape(len(instances), *shape)
    poses = Poses(columns[0], [each.track for each in instances], points, columns[1], columns[2] == 1)
    return tabulate(joints, poses, frames, tracks)


def tabulate(joints: Sequence[str], poses: Poses, frames: Iterable[int] = (), tracks: Iterable[str] = ()) -> Listing:
    """As `assemble`. A track's second pose in one frame counts as untracked."""
    numbers = np.union1d(np.fromiter(frames, np.int64), poses.frames)
    named = [track for track in dict.fromkeys([*tracks, *poses.tracks]) if track is not None]
    places = {track: column for column, track in enumerate([None, *named], -1)}
    rows, columns = np.searchsorted(numbers, poses.frames), np.array([places[t] for t in poses.tracks], np.int64)
    untracked = (columns < 0) | (_ranks(rows * len(places) + columns) > 0)
    columns[untracked] = len(named) + _ranks(rows[untracked])
    posed = ~np.isnan(poses.points[..., 0]).all(axis=-1)  # an empty pose keeps its place, and adds no individual
    spare = max(columns[posed].max(initial=0) + 1 - len(named), 0)
    individuals = (*named, *[name for name in unnamed(spare + len(named)) if name not in places][:spare])
    shape, kept = (len(numbers), len(individuals)), columns < len(individuals)
    check_size(math.prod(shape) * max(len(joints), 1))
    points, records = blank(*shape, *poses.points.shape[1:]), np.full(shape, NEW)
    at, labelled = (rows[kept], columns[kept]), None
    points[at], records[at] = poses.points[kept], poses.records[kept]
    if poses.labelled is not None:
        labelled = np.zeros(points.shape[:3], bool)
        labelled[at] = poses.labelled[kept, None]
    z = points[..., 3] if points.shape[-1] > 3 else None
    keypoints = Keypoints(tuple(joints), individuals, numbers, points[..., :2], points[..., 2], z=z, labelled=labelled)
    return Listing(keypoints, records, len(named))


def unscored(points: np.ndarray, scores: np.ndarray) -> np.ndarray | None:
    """Which poses of SLEAP's analysis files a person placed: those without any score. None if all scores are 1."""
    seen = ~np.isnan(points[..., 0])
    return None if (scores[seen] == 1).all() else seen.any(axis=-1) & np.isnan(scores).all(axis=-1)


def labelled_poses(keypoints: Keypoints) -> np.ndarray:
    """(frames, individuals): whether a person placed every point that the pose has."""
    return np.all(keypoints.by_hand | ~keypoints.seen, axis=-1)


def changed_poses(keypoints: Keypoints, listing: Listing | None) -> Poses:
    """The poses that differ from the file's or have another track; without a file, all that are seen."""
    differs, own = keypoints.seen.any(axis=-1), np.arange(len(keypoints.individuals))
    tracked, records = len(keypoints.tracks), np.full(differs.shape, NEW)
    if listing is not None:
        order, tracked = keypoints.file_order, listing.tracked
        before = listing.keypoints.reordered(order)
        records = np.take_along_axis(listing.records, order, axis=1)
        moved = (keypoints.xy != before.xy).any(axis=-1) & (keypoints.seen | before.seen)
        differs = (moved | (keypoints.likelihood != before.likelihood)).any(axis=-1)
        differs |= (records != NEW) & (np.minimum(order, tracked) != np.minimum(own, tracked))
    names = [name if column < tracked else None for column, name in enumerate(keypoints.individuals)]
    if not tracked and (new := new_tracks(keypoints)):
        names, differs = [*new], differs | keypoints.seen.any(axis=-1)
    rows, columns = np.nonzero(differs)
    points = np.concatenate([keypoints.xy[differs], keypoints.likelihood[differs][..., None]], axis=-1)
    tracks = [names[column] for column in columns.tolist()]
    return Poses(keypoints.frames[rows], tracks, points, records[differs], labelled_poses(keypoints)[differs])


def new_tracks(keypoints: Keypoints) -> tuple[str, ...]:
    """The tracks that a writer gives to individuals that were linked, but have no names."""
    linked = keypoints.origin and keypoints.origin.linked and not keypoints.tracks
    return tuple(f"track_{number}" for number in range(len(keypoints.individuals) if linked else 0))


def numbered_track(identity: int | Sequence[int] | None) -> str | None:
    """The name for a tracker's id, or for a list of one. A negative id means that the pose is untracked."""
    number = -1 if identity is None or identity == [] else int(np.ravel(identity)[0])
    return str(number) if number >= 0 else None


def triples(flat: Sequence[float]) -> np.ndarray:
    """(joints, 3) from x, y, score, x, y, ..., where a point at 0,0 with no score is missing."""
    points = np.array(flat, np.float64).reshape(-1, 3)
    points[np.isinf(points)] = np.nan
    points[(points[:, 0] == 0) & (points[:, 1] == 0) & (points[:, 2] <= 0)] = np.nan
    return points


def _ranks(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty_like(keys)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks
