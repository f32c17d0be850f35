"""DeepLabCut's table, whichever file holds it: a row per frame, a column per scorer, individual, joint and coordinate.

Lightning Pose writes the same table.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.io.keypoints import Keypoints, blank, picture_numbers, unnamed

SCORER = "pgmtrack"
COORDINATES = ("x", "y", "likelihood")

Row = int | tuple[str, ...]  # a frame number, or the parts of a picture's path


@dataclass(frozen=True, eq=False)
class Table:
    levels: tuple[str, ...]  # of "scorer", "individuals", "bodyparts" and "coords"
    columns: Sequence[tuple[str, ...]]  # a name per level
    rows: Sequence[Row]
    values: np.ndarray  # (rows, columns), float64
    key: str = "df_with_missing"  # its name inside an HDF5 file
    notes: Sequence[Sequence[str]] = ()  # a CSV file's cells after the points: those of each level, then of each row

    def names(self, level: str) -> list[str]:
        """Each column's name at one level."""
        if level == "individuals" and level not in self.levels:
            return list(unnamed(1)) * len(self.columns)
        return [column[self.levels.index(level)] for column in self.columns]

    def places(self) -> Iterator[tuple[int, str, str, int, int]]:
        """The column, individual, joint, candidate (0 for the first) and coordinate of the columns that hold points."""
        names = zip(self.names("individuals"), self.names("bodyparts"), self.names("coords"), strict=True)
        for column, (individual, joint, coordinate) in enumerate(names):
            if match := re.fullmatch(r"(x|y|likelihood)([2-9]|[1-9]\d)?", coordinate.lower()):
                yield column, individual, joint, int(match[2] or 1) - 1, COORDINATES.index(match[1])


def to_keypoints(table: Table) -> Keypoints:
    if not {"bodyparts", "coords"} <= set(table.levels):
        raise InputError('The table needs the header rows "bodyparts" and "coords", as DeepLabCut writes them.')
    places = list(table.places())
    _check_columns(places)
    individuals = {name: i for i, name in enumerate(dict.fromkeys(place[1] for place in places))}
    joints = {name: i for i, name in enumerate(dict.fromkeys(place[2] for place in places))}
    guesses = 1 + max(place[3] for place in places)
    frames = frame_numbers(table.rows)
    order = np.argsort(frames)
    points = blank(len(frames), len(individuals), len(joints) * guesses)
    points = points.reshape(len(frames), len(individuals), len(joints), guesses, 3)
    for column, individual, joint, guess, coordinate in places:
        points[:, individuals[individual], joints[joint], guess, coordinate] = table.values[order, column]
    points[_marked_missing(points)] = np.nan
    rows = [table.rows[row] for row in order]
    images = tuple("/".join(row) for row in rows if isinstance(row, tuple))
    first, further = points[..., 0, :], points[..., 1:, :] if guesses > 1 else None
    return Keypoints(
        tuple(joints), tuple(individuals), frames[order], first[..., :2], first[..., 2], further, images or None
    )


def from_keypoints(keypoints: Keypoints, original: Table | None) -> Table:
    """The `original` with the points that differ replaced, or else a new table."""
    table = original or _empty_table(keypoints)
    before = to_keypoints(table)
    changed = (keypoints.xy != before.xy).any(axis=-1) & (keypoints.seen | before.seen)
    changed |= keypoints.likelihood != before.likelihood
    rows, values = np.argsort(frame_numbers(table.rows)), table.values.copy()
    for column, individual, joint, guess, coordinate in table.places():
        at = (slice(None), keypoints.individuals.index(individual), keypoints.joints.index(joint))
        if guess == 0:
            new = keypoints.likelihood[at] if coordinate == 2 else keypoints.xy[at][:, coordinate]
            values[rows[changed[at]], column] = new[changed[at]]
        elif original is None and keypoints.candidates is not None:
            values[rows, column] = keypoints.candidates[at][:, guess - 1, coordinate]
    return replace(table, values=values)


def frame_numbers(rows: Sequence[Row]) -> np.ndarray:
    """Each row's frame. A picture's is the number in its name (img0067.png), or else its place in the table."""
    numbers = [row for row in rows if isinstance(row, int)]
    if len(numbers) == len(rows):
        if len(set(numbers)) < len(numbers):
            raise InputError(f"Frame {Counter(numbers).most_common(1)[0][0]} has several rows. Keep one of them.")
        return np.array(numbers, np.int64)
    if numbers:
        named = next(row for row in rows if isinstance(row, tuple))
        raise InputError(f'The first column has frame numbers, but also "{"/".join(named)}". Remove that row.')
    return picture_numbers(["/".join(row) for row in rows if isinstance(row, tuple)])


def _marked_missing(points: np.ndarray) -> np.ndarray:
    """Besides NaN, a missing point is spelled 0,0,0 or with -1."""
    x, y, likelihood = np.moveaxis(points, -1, 0)
    return ((x == 0) & (y == 0) & (likelihood == 0)) | ((x == -1) & (y == -1)) | (likelihood == -1)


def _check_columns(places: Sequence[tuple[int, str, str, int, int]]) -> None:
    if not places:
        raise InputError('No column is an "x" or a "y" in the header row "coords".')
    counts = Counter(place[1:] for place in places)
    for individual, joint, guess, _ in counts:
        if counts[individual, joint, guess, 0] != 1 or counts[individual, joint, guess, 1] != 1:
            raise InputError(f'The joint "{joint}" needs exactly one x column and one y column. Correct the header.')


def _empty_table(keypoints: Keypoints) -> Table:
    guesses = 1 if keypoints.candidates is None else 1 + keypoints.candidates.shape[3]
    coordinates = [name + (str(guess + 1) if guess else "") for guess in range(guesses) for name in COORDINATES]
    named = keypoints.individuals != unnamed(1)
    owners = [(SCORER, individual) for individual in keypoints.individuals] if named else [(SCORER,)]
    columns = [(*owner, joint, name) for owner in owners for joint in keypoints.joints for name in coordinates]
    levels = ("scorer", "individuals", "bodyparts", "coords") if named else ("scorer", "bodyparts", "coords")
    return Table(levels, columns, keypoints.frames.tolist(), np.full((len(keypoints.frames), len(columns)), np.nan))
