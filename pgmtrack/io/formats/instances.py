"""Formats that list poses one by one, tracked or not, to and from the table of `Keypoints`.

An untracked pose's individual is its place among the untracked poses of its frame.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.keypoints import Keypoints, blank, unnamed


@dataclass(frozen=True, eq=False)
class Instance:
    frame: int
    track: str | None
    points: np.ndarray  # (joints, 3): x, y, likelihood
    record: Any = None  # where its format finds it again; None for a pose that the file lacks


@dataclass(frozen=True, eq=False)
class Listing:
    """The poses of a file as they were read."""

    keypoints: Keypoints
    records: dict[tuple[int, int], Any]  # by row and individual
    tracked: int  # how many individuals, the first ones, are tracks


def assemble(
    joints: Sequence[str], instances: Sequence[Instance], frames: Iterable[int] = (), tracks: Iterable[str] = ()
) -> Listing:
    """With a row for each of `frames` and an individual for each of `tracks`, beside those that the poses name."""
    numbers = sorted({*frames, *(instance.frame for instance in instances)})
    rows = {frame: row for row, frame in enumerate(numbers)}
    named = dict.fromkeys([*tracks, *(instance.track for instance in instances if instance.track is not None)])
    columns: dict[str | None, int] = {track: column for column, track in enumerate(named)}
    placed: dict[tuple[int, int], Instance] = {}
    untracked: Counter[int] = Counter()
    for instance in instances:
        if instance.points.shape != (len(joints), 3):
            raise InputError(f"A pose of frame {instance.frame} has {len(instance.points)} joints, not {len(joints)}.")
        row, column = rows[instance.frame], columns.get(instance.track)
        if column is None or (row, column) in placed:
            column = len(columns) + untracked[row]
            untracked[row] += 1
        placed[row, column] = instance
    spare = max(untracked.values(), default=0 if named else 1)
    individuals = (*named, *[name for name in unnamed(spare + len(named)) if name not in named][:spare])
    points = blank(len(numbers), len(individuals), len(joints))
    for place, instance in placed.items():
        points[place] = instance.points
    keypoints = Keypoints(tuple(joints), individuals, np.array(numbers), points[..., :2], points[..., 2])
    return Listing(keypoints, {place: instance.record for place, instance in placed.items()}, len(named))


def changed_instances(keypoints: Keypoints, listing: Listing | None) -> Iterator[Instance]:
    """The poses that differ from the file's, each with the record it replaces; without a file, all that are seen."""
    points = _points(keypoints)
    if listing is None:
        tracked, records, differs = len(keypoints.tracks), {}, keypoints.seen.any(axis=-1)
    else:
        tracked, records, before = listing.tracked, listing.records, _points(listing.keypoints)
        if points.shape[1] - tracked > 1:
            _restore_order(points[:, tracked:], before[:, tracked:])
        differs = ((points != before) & ~(np.isnan(points) & np.isnan(before))).any(axis=(2, 3))
    for row, column in np.argwhere(differs).tolist():
        track = keypoints.individuals[column] if column < tracked else None
        yield Instance(int(keypoints.frames[row]), track, points[row, column], records.get((row, column)))


def triples(flat: Sequence[float]) -> np.ndarray:
    """(joints, 3) from x, y, score, x, y, ..., where a point at 0,0 with no score is missing."""
    points = np.array(flat, np.float64).reshape(-1, 3)
    points[np.isinf(points)] = np.nan
    points[(points[:, 0] == 0) & (points[:, 1] == 0) & (points[:, 2] <= 0)] = np.nan
    return points


def _points(keypoints: Keypoints) -> np.ndarray:
    return np.concatenate([keypoints.xy, keypoints.likelihood[..., None]], axis=-1)


def _restore_order(points: np.ndarray, before: np.ndarray) -> None:
    """Give each untracked pose the place of the nearest one read, so that it keeps that one's box, score and id."""
    from scipy.optimize import linear_sum_assignment

    for now, then in zip(points, before, strict=True):
        distances = np.ma.masked_invalid(np.linalg.norm(then[:, None, :, :2] - now[None, :, :, :2], axis=-1))
        now[:] = now[linear_sum_assignment(distances.mean(axis=-1).filled(1e9))[1]]
