"""Formats that list poses one by one, tracked or not, to and from the table of `Keypoints`.

An untracked pose's individual is its place among the untracked poses of its frame.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pgmtrack.data.keypoints import Keypoints, blank, check_size, unnamed
from pgmtrack.errors import InputError

NEW = -1  # the record of a pose that the file lacks


@dataclass(frozen=True, eq=False)
class Instance:
    frame: int
    track: str | None
    points: np.ndarray  # (joints, 3): x, y, likelihood
    record: int = NEW  # where its format finds it again


@dataclass(frozen=True, eq=False)
class Poses:
    """Many instances, as columns."""

    frames: np.ndarray
    tracks: Sequence[str | None]
    points: np.ndarray  # (poses, joints, 3)
    records: np.ndarray

    def __iter__(self) -> Iterator[Instance]:
        return map(Instance, self.frames.tolist(), self.tracks, self.points, self.records.tolist())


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
    for instance in instances:
        if instance.points.shape != (len(joints), 3):
            raise InputError(f"A pose of frame {instance.frame} has {len(instance.points)} joints, not {len(joints)}.")
    numbers, records = np.array([(each.frame, each.record) for each in instances], np.int64).reshape(-1, 2).T
    points = np.array([each.points for each in instances]).reshape(len(instances), len(joints), 3)
    return tabulate(joints, Poses(numbers, [each.track for each in instances], points, records), frames, tracks)


def tabulate(joints: Sequence[str], poses: Poses, frames: Iterable[int] = (), tracks: Iterable[str] = ()) -> Listing:
    """As `assemble`. A track's second pose in one frame counts as untracked."""
    numbers = np.union1d(np.fromiter(frames, np.int64), poses.frames)
    named = [track for track in dict.fromkeys([*tracks, *poses.tracks]) if track is not None]
    places = {track: column for column, track in enumerate([None, *named], -1)}
    rows, columns = np.searchsorted(numbers, poses.frames), np.array([places[t] for t in poses.tracks], np.int64)
    untracked = (columns < 0) | (_ranks(rows * len(places) + columns) > 0)
    columns[untracked] = len(named) + _ranks(rows[untracked])
    spare = max(columns.max(initial=0) + 1 - len(named), 0)
    individuals = (*named, *[name for name in unnamed(spare + len(named)) if name not in places][:spare])
    check_size(len(numbers) * len(individuals) * max(len(joints), 1))
    points, records = blank(len(numbers), len(individuals), len(joints)), np.full((len(numbers), len(individuals)), NEW)
    points[rows, columns], records[rows, columns] = poses.points, poses.records
    return Listing(Keypoints(tuple(joints), individuals, numbers, points[..., :2], points[..., 2]), records, len(named))


def changed_poses(keypoints: Keypoints, listing: Listing | None) -> Poses:
    """The poses that differ from the file's or have another track; without a file, all that are seen."""
    differs, own = keypoints.seen.any(axis=-1), np.arange(len(keypoints.individuals))
    tracked, records = len(keypoints.tracks), np.full(differs.shape, NEW)
    if listing is not None:
        order, before, tracked = (
            keypoints.file_order,
            listing.keypoints.reordered(keypoints.file_order),
            listing.tracked,
        )
        records = np.take_along_axis(listing.records, order, axis=1)
        moved = (keypoints.xy != before.xy).any(axis=-1) & (keypoints.seen | before.seen)
        differs = (moved | (keypoints.likelihood != before.likelihood)).any(axis=-1)
        differs |= (records != NEW) & (np.minimum(order, tracked) != np.minimum(own, tracked))
    rows, columns = np.nonzero(differs)
    names = [name if column < tracked else None for column, name in enumerate(keypoints.individuals)]
    points = np.concatenate([keypoints.xy[differs], keypoints.likelihood[differs][..., None]], axis=-1)
    return Poses(keypoints.frames[rows], [names[column] for column in columns.tolist()], points, records[differs])


def numbered_track(identity: int | Sequence[int]) -> str | None:
    """The name for a tracker's id, or for a list of one. A negative id means that the pose is untracked."""
    number = int(np.ravel(identity)[0])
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
