"""DeepLabCut's table, whichever file holds it: a row per frame, a column per scorer, individual, joint and coordinate.

Lightning Pose writes the same table.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pgmtrack.data.keypoints import Keypoints, check_size, picture_numbers, row_blocks, unnamed
from pgmtrack.errors import InputError

SCORER = "pgmtrack"
COORDINATES = ("x", "y", "likelihood", "z")
COORDINATE = re.compile(r"(x|y|likelihood|z)([2-9]|[1-9]\d)?", re.IGNORECASE)  # with a further candidate's number
# Numbers that run past the first in steps over the second are ids of stills or time stamps, and no gaps in a video.
FAR_FRAME, FAR_STEP = 100_000, 30

Rows = np.ndarray | list[tuple[str, ...]]  # frame numbers, or the parts of each picture's path


@dataclass(frozen=True, eq=False)
class Table:
    levels: tuple[str, ...]  # of "scorer", "individuals", "bodyparts" and "coords"
    columns: Sequence[tuple[str, ...]]  # a name per level
    rows: Rows
    values: np.ndarray  # (rows, columns), float64
    key: str = "df_with_missing"  # its name inside an HDF5 file
    notes: Sequence[Sequence[str]] = ()  # a CSV file's columns after the points: a cell for each level, then each row
    booleans: Sequence[int] = ()  # the columns that are true or false, as Anipose's "interpolated"

    def names(self, level: str) -> list[str]:
        """Each column's name at one level."""
        if level == "individuals" and level not in self.levels:
            return list(unnamed(1)) * len(self.columns)
        return [column[self.levels.index(level)] for column in self.columns]

    def places(self) -> Iterator[tuple[int, str, str, int, int]]:
        """The column, individual, joint, candidate (0 for the first) and coordinate of the columns that hold points."""
        names = zip(self.names("individuals"), self.names("bodyparts"), self.names("coords"), strict=True)
        for column, (individual, joint, coordinate) in enumerate(names):
            if match := COORDINATE.fullmatch(coordinate.lower()):
                yield column, individual, joint, int(match[2] or 1) - 1, COORDINATES.index(match[1])


def to_keypoints(table: Table) -> Keypoints:
    if not {"bodyparts", "coords"} <= set(table.levels):
        raise InputError('The table needs the header rows "bodyparts" and "coords", as DeepLabCut writes them.')
    individuals, joints, columns = _layout(table)
    frames, numbered = _frame_numbers(table.rows)
    order = np.argsort(frames)
    points = np.empty((len(frames), *columns.shape))
    for block in row_blocks(points):
        points[block] = _points(table.values[order[block]], columns)
    images = None if isinstance(table.rows, np.ndarray) else tuple("/".join(table.rows[row]) for row in order)
    first, further = points[..., 0, :], points[..., 1:, :3] if columns.shape[2] > 1 else None
    z, labelled = first[..., 3] if columns.shape[3] > 3 else None, _labelled(table, columns, first)
    arrays = (frames[order], first[..., :2], first[..., 2], further, images)
    return Keypoints(joints, individuals, *arrays, z=z, labelled=labelled, numbered=numbered)


def _labelled(table: Table, columns: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """A table whose likelihoods are all 1 may hold labels or predictions."""
    if _holds_labels(table, columns):
        return np.ones(points.shape[:3], bool)
    scored = (np.abs(points[..., 2] - 1) > 0) & ~np.isnan(points[..., 0])  # a missing point's likelihood says nothing
    unstated = columns.shape[3] == 3 and not _by_network(table) and not scored.any()
    return None if unstated else np.zeros(points.shape[:3], bool)


def _holds_labels(table: Table, columns: np.ndarray) -> bool:
    """Labels have x and y alone."""
    return bool((columns[..., 2:] < 0).all()) and not _by_network(table)


def _by_network(table: Table) -> bool:
    return "scorer" in table.levels and table.names("scorer")[0].startswith(("DLC_", "DeepCut_"))


def from_keypoints(keypoints: Keypoints, contents: object, format: str) -> Table:
    """The table that they were read from, with the points that differ replaced, or else a new one.

    DeepLabCut reads rows by position, so predictions that are new to the `format` get a row for every frame from 0.
    """
    by_hand = bool(keypoints.by_hand.any() and keypoints.by_hand[keypoints.seen].all())
    table = _edited(keypoints, contents if isinstance(contents, Table) else None, by_hand)
    fill = not (contents and keypoints.origin and keypoints.origin.format == format)
    frames, length = keypoints.frames, int(keypoints.frames.max(initial=-1)) + 1
    if not fill or by_hand or length == len(frames) or not (keypoints.numbered and isinstance(table.rows, np.ndarray)):
        return table
    if length > FAR_FRAME and np.median(np.diff(frames, prepend=0)) > FAR_STEP:
        return table
    check_size(length * len(table.columns) // 3)
    values = np.full((length, len(table.columns)), np.nan)
    values[table.rows] = table.values
    return replace(table, rows=np.arange(length), values=values, notes=())


def _edited(keypoints: Keypoints, original: Table | None, by_hand: bool) -> Table:
    table = replace(original, values=original.values.copy()) if original else _empty_table(keypoints, by_hand)
    if original and not by_hand and _holds_labels(original, _layout(original)[2]):  # estimates need their likelihoods
        table, original = replace(_empty_table(keypoints, by_hand), rows=table.rows), None
    if not table.columns:
        raise InputError("The keypoints have no joints, so there is no table to write.")
    columns, rows = _layout(table)[2], np.argsort(_frame_numbers(table.rows)[0])
    if original:
        _move_poses(table, rows, keypoints)
    for block in row_blocks(table.values):
        values = table.values[rows[block]]
        before = _points(values, columns)
        after = before.copy()
        after[..., 0, :2], after[..., 0, 2] = keypoints.xy[block], keypoints.likelihood[block]
        if keypoints.z is not None:
            after[..., 0, 3] = keypoints.z[block]
        if not original and keypoints.candidates is not None:
            after[..., 1:, :3] = keypoints.candidates[block]
        np.copyto(before[..., 2], 1, where=np.isnan(before[..., 2]))  # as a point without a score was read
        changed = (after != before).any(axis=-1, keepdims=True)
        changed &= ~(np.isnan(after[..., :1]) & np.isnan(before[..., :1]))  # a missing point keeps its spelling
        held = columns >= 0
        values[:, columns[held]] = np.where((changed & held)[:, held], after[:, held], values[:, columns[held]])
        table.values[rows[block]] = values
    return table


def _layout(table: Table) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray]:
    """The individuals, the joints, and (individuals, joints, guesses, 3 or 4): each number's column, or -1."""
    places = list(table.places())
    _check_columns(places)
    individuals = {name: i for i, name in enumerate(dict.fromkeys(place[1] for place in places))}
    joints = {name: i for i, name in enumerate(dict.fromkeys(place[2] for place in places))}
    shape = len(individuals), len(joints), 1 + max(place[3] for place in places)
    check_size(max(len(table.rows), 1) * math.prod(shape))
    columns = np.full((*shape, max(3, 1 + max(place[4] for place in places))), -1)
    for column, individual, joint, guess, coordinate in places:
        columns[individuals[individual], joints[joint], guess, coordinate] = column
    if columns.shape[3] > 3:  # z is only another column unless every joint has it
        x, z = columns[..., 0, 0], columns[..., 0, 3]
        if (z[x >= 0] < 0).any() or (np.isnan(table.values[:, z]).all() and np.isfinite(table.values[:, x]).any()):
            columns = columns[..., :3]
    return tuple(individuals), tuple(joints), columns


def _points(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Some rows' numbers, arranged as `columns`. Besides NaN, a missing point is spelled 0,0,0 or with -1."""
    points = values.take(columns, axis=1)
    points[:, columns < 0] = np.nan
    x, y, likelihood = np.moveaxis(points[..., :3], -1, 0)
    alike = (x == y) & (x == points[..., 3]) if points.shape[-1] > 3 else x == y
    points[(alike & ((x == -1) | ((x == 0) & (likelihood == 0)))) | (likelihood == -1)] = np.nan
    return points


def _move_poses(table: Table, rows: np.ndarray, keypoints: Keypoints) -> None:
    """A pose that went to another individual takes all its columns along."""
    order = keypoints.file_order
    names = zip(table.names("individuals"), table.names("bodyparts"), table.names("coords"), strict=True)
    places = {(owner, joint, name): column for column, (owner, joint, name) in enumerate(names)}
    moved = np.flatnonzero((order != np.arange(order.shape[1])).any(axis=1))
    before = np.pad(table.values[rows[moved]], ((0, 0), (0, 1)), constant_values=np.nan)
    for (owner, joint, name), column in places.items() if len(moved) else ():
        if owner in keypoints.individuals:
            sources = np.array([places.get((other, joint, name), -1) for other in keypoints.individuals])
            taken = sources[order[moved, keypoints.individuals.index(owner)]]
            table.values[rows[moved], column] = before[np.arange(len(moved)), taken]


def _frame_numbers(rows: Rows) -> tuple[np.ndarray, bool]:
    """Each row's frame, and whether the file says so. A picture's is the number in its name, or else its row."""
    if not isinstance(rows, np.ndarray):
        named = picture_numbers(["/".join(row) for row in rows])
        return (np.arange(len(rows)), False) if named is None else (named, True)
    rising = np.sort(rows)
    if len(repeated := rising[1:][np.diff(rising) == 0]):
        raise InputError(f"Frame {repeated[0]} has several rows. Keep one of them.")
    return rows, True


def _check_columns(places: Sequence[tuple[int, str, str, int, int]]) -> None:
    if not places:
        raise InputError('No column is an "x" or a "y" in the header row "coords".')
    counts = Counter(place[1:] for place in places)
    for individual, joint, guess, _ in counts:
        if counts[individual, joint, guess, 0] != 1 or counts[individual, joint, guess, 1] != 1:
            raise InputError(f'The joint "{joint}" needs exactly one x column and one y column. Correct the header.')


def _empty_table(keypoints: Keypoints, by_hand: bool) -> Table:
    guesses = 1 if keypoints.candidates is None else 1 + keypoints.candidates.shape[3]
    coordinates = [name + (str(guess + 1) if guess else "") for guess in range(guesses) for name in COORDINATES[:3]]
    if keypoints.z is not None:
        coordinates.insert(2, "z")
    elif by_hand and keypoints.labelled is not None and guesses == 1:
        coordinates.remove("likelihood")
    named = keypoints.individuals != unnamed(1)
    owners = [(SCORER, individual) for individual in keypoints.individuals] if named else [(SCORER,)]
    columns = [(*owner, joint, name) for owner in owners for joint in keypoints.joints for name in coordinates]
    levels = ("scorer", "individuals", "bodyparts", "coords") if named else ("scorer", "bodyparts", "coords")
    return Table(levels, columns, keypoints.frames, np.full((len(keypoints.frames), len(columns)), np.nan))
