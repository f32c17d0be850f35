"""Named points over frames and individuals: what every keypoint format is read into."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError, unknown

MAX_POINTS = 200_000_000  # frames x individuals x joints: about 5 GB
BLOCK = 2**17  # numbers worked on at once, where a temporary for the whole file would be large


def unnamed(count: int) -> tuple[str, ...]:
    """Names for individuals that a file does not name."""
    return tuple(f"individual_{index}" for index in range(count))


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(
            f"Frames x individuals x joints make {points:,} points, and one table holds at most {MAX_POINTS:,}. "
            "Split the file, or merge its tracks."
        )


def row_blocks(array: np.ndarray) -> Iterator[slice]:
    """Slices of an array's first axis, each with about BLOCK numbers."""
    rows = max(1, BLOCK * len(array) // max(1, array.size))
    return (slice(start, start + rows) for start in range(0, len(array), rows))


def blank(frames: int, individuals: int, joints: int) -> np.ndarray:
    """(frames, individuals, joints, 3) of NaN, for x, y and likelihood."""
    check_size(frames * individuals * joints)
    return np.full((frames, individuals, joints, 3), np.nan)


def picture_numbers(images: Sequence[str]) -> np.ndarray | None:
    """The last number in each picture's name (img0067.png is frame 67), or None unless each has its own."""
    names = (re.sub(r"\.rf\.\w+\.", ".", image) for image in images)  # Roboflow appends a hash
    matches = [re.search(r"(\d{1,18})\D*$", PureWindowsPath(name).stem[-200:]) for name in names]
    numbers = [int(match[1]) for match in matches if match]
    return np.array(numbers, np.int64) if len(set(numbers)) == len(images) else None


@dataclass(frozen=True, eq=False)
class Origin:
    """The file behind some keypoints. With it, a writer keeps what `Keypoints` has no place for."""

    path: Path
    format: str
    contents: Any  # the format's own
    layout: tuple[object, ...]  # of the keypoints as read; once theirs differs, `contents` no longer applies
    order: np.ndarray | None = None  # (frames, individuals): whose each pose was in the file, after `reordered`


@dataclass(frozen=True, eq=False, repr=False)
class Keypoints:
    """Points in pixels, with (0, 0) at the centre of the top left one. A missing point is NaN, with likelihood 0.

    A likelihood is the file's own score, not always a probability. A label's is 1.
    """

    joints: tuple[str, ...]
    individuals: tuple[str, ...]
    frames: np.ndarray  # (frames,), int64, rising
    xy: np.ndarray  # (frames, individuals, joints, 2), float64
    likelihood: np.ndarray  # (frames, individuals, joints), float64
    candidates: np.ndarray | None = None  # (frames, individuals, joints, further guesses, 3): x, y, likelihood
    images: tuple[str, ...] | None = None  # each frame's picture, if the file names them
    skeleton: Skeleton | None = None  # if the file has one
    corrected: np.ndarray | None = None  # (frames, individuals), bool: poses that a person placed among predictions
    origin: Origin | None = field(default=None, kw_only=True)
    numbered: bool = field(default=True, kw_only=True)  # False if the frames only count pictures that name no frame

    def __post_init__(self) -> None:
        frames, xy = np.asarray(self.frames, np.int64), np.asarray(self.xy, np.float64)
        likelihood = np.asarray(self.likelihood, np.float64)
        shape = (frames.size, len(self.individuals), len(self.joints))
        if frames.ndim != 1 or xy.shape != (*shape, 2) or likelihood.shape != shape:
            raise InputError(
                f"For {shape[0]} frames, {shape[1]} individuals and {shape[2]} joints, xy must be shaped "
                f"{(*shape, 2)} and likelihood {shape}, but they are {xy.shape} and {likelihood.shape}."
            )
        if (np.diff(frames) <= 0).any() or (frames < 0).any():
            raise InputError("Frame numbers must rise, from 0 or more, and each may appear only once.")
        if odd := [name for name in (*self.joints, *self.individuals) if not isinstance(name, str)]:
            raise InputError(f"The names of joints and individuals are text, and {odd[0]!r} is not.")
        if len(set(self.joints)) < shape[2] or len(set(self.individuals)) < shape[1]:
            raise InputError(f"A name appears twice among {', '.join([*self.individuals, *self.joints])}.")
        seen = np.isfinite(xy[..., 0]) & np.isfinite(xy[..., 1])
        object.__setattr__(self, "joints", tuple(self.joints))
        object.__setattr__(self, "individuals", tuple(self.individuals))
        object.__setattr__(self, "frames", frames)
        object.__setattr__(self, "xy", np.where(seen[..., None], xy, np.nan))
        object.__setattr__(self, "likelihood", np.where(seen & np.isfinite(likelihood), likelihood, seen))

    @classmethod
    def single(cls, joints: Sequence[str], xy: ArrayLike, frames: ArrayLike | None = None) -> "Keypoints":
        """Labels of one individual, from points shaped (frames, joints, 2). Frames count from 0 by default."""
        points = np.asarray(xy, np.float64)[:, None]
        numbers = np.arange(len(points)) if frames is None else np.asarray(frames)
        return cls(tuple(joints), unnamed(1), numbers, points, np.ones(points.shape[:-1]))

    def __repr__(self) -> str:
        return f"Keypoints({len(self.frames)} frames of {', '.join(self.individuals)}: {', '.join(self.joints)})"

    @property
    def seen(self) -> np.ndarray:
        """(frames, individuals, joints): whether each point is there."""
        return ~np.isnan(self.xy[..., 0])

    @property
    def seen_joints(self) -> tuple[str, ...]:
        """The joints that have at least one point."""
        return tuple(self.joints[index] for index in np.flatnonzero(self.seen.any(axis=(0, 1))))

    @property
    def tracks(self) -> tuple[str, ...]:
        """The individuals, or none if they are only numbered."""
        return () if self.individuals == unnamed(len(self.individuals)) else self.individuals

    @property
    def limbs(self) -> tuple[tuple[str, str], ...]:
        """The edges of the file's own skeleton between these joints."""
        return tuple(edge for edge in self.skeleton.edges if set(edge) <= set(self.joints)) if self.skeleton else ()

    @property
    def layout(self) -> tuple[object, ...]:
        """Equal for keypoints with the same joints, individuals and frames."""
        return self.joints, self.individuals, self.frames.tobytes()

    def indices(self, joints: Sequence[str]) -> np.ndarray:
        """The places of these joints along the joints' axis."""
        return _find("joint", joints, self.joints)

    def rows(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of those frame numbers that have one, and a mask of which do."""
        rows = np.searchsorted(self.frames, frames)
        held = rows < len(self.frames)
        held[held] = self.frames[rows[held]] == frames[held]
        return rows[held], held

    def aligned(self, other: "Keypoints") -> np.ndarray:
        """These points in the shape of `other.xy`, matched by frame and name. Two lone individuals always match."""
        joints = [joint for joint in other.joints if joint in self.joints]
        if not joints:
            raise InputError(f"The joints {', '.join(self.joints)} share no name with {', '.join(other.joints)}.")
        lone = len(self.individuals) == len(other.individuals) == 1
        theirs = other.individuals if lone else [name for name in other.individuals if name in self.individuals]
        if not theirs:
            raise InputError(unknown("individual", self.individuals[0], other.individuals))
        xy = np.full_like(other.xy, np.nan)
        places = np.ix_(np.arange(len(xy)), _find("individual", theirs, other.individuals), other.indices(joints))
        xy[places] = self.select(other.frames, None if lone else theirs, joints).xy
        return xy

    def select(
        self,
        frames: ArrayLike | None = None,
        individuals: Sequence[str] | None = None,
        joints: Sequence[str] | None = None,
    ) -> "Keypoints":
        """These frames, individuals and joints, by number and name. A frame that has no row comes out missing."""
        numbers = self.frames if frames is None else np.asarray(frames, np.int64)
        individuals = self.individuals if individuals is None else tuple(individuals)
        joints = self.joints if joints is None else tuple(joints)
        rows, held = self.rows(numbers)
        chosen = np.ix_(rows, _find("individual", individuals, self.individuals), self.indices(joints))

        def take(array: np.ndarray) -> np.ndarray:
            taken = np.full((len(numbers), len(individuals), len(joints), *array.shape[3:]), np.nan)
            taken[held] = array[chosen]
            return taken

        candidates = None if self.candidates is None else take(self.candidates)
        images = tuple(self.images[row] for row in rows) if self.images and held.all() else None
        xy, likelihood = take(self.xy), take(self.likelihood)
        corrected = None if self.corrected is None else take(self.corrected[..., None] & self.seen).max(axis=-1) == 1
        extras = (candidates, images, self.skeleton, corrected)
        return Keypoints(
            joints, individuals, numbers, xy, likelihood, *extras, origin=self.origin, numbered=self.numbered
        )

    def fullest(self) -> "Keypoints":
        """The first individual, in the first frame with the most of its joints."""
        return self.select([self.frames[self.seen[:, 0].sum(axis=1).argmax()]], self.individuals[:1])

    def reordered(self, order: np.ndarray) -> "Keypoints":
        """With individual i given the pose of `order[row, i]`. A writer moves the pose's box and scores along."""
        if (order == np.arange(order.shape[1])).all():
            return self
        at, origin = (np.arange(len(order))[:, None], order), self.origin
        if origin and origin.layout == self.layout:
            origin = replace(origin, order=order if origin.order is None else origin.order[at])
        arrays = {name: getattr(self, name) for name in ("xy", "likelihood", "candidates", "corrected")}
        return replace(self, **{name: each[at] for name, each in arrays.items() if each is not None}, origin=origin)

    @property
    def file_order(self) -> np.ndarray:
        """(frames, individuals): the individual that each pose belonged to when it was read."""
        if self.origin and self.origin.order is not None and self.origin.layout == self.layout:
            return self.origin.order
        return np.broadcast_to(np.arange(len(self.individuals)), self.xy.shape[:2])

    def check_one_video(self, what: str) -> None:
        """Refuse labelled pictures that can't be placed in one video. `what` names them, as "pins" or "labels"."""
        if len(folders := sorted({str(PureWindowsPath(image).parent) for image in self.images or ()})) > 1:
            raise InputError(f"The {what} are of several folders ({folders[0]}, {folders[1]}). Keep this video's only.")
        if not self.numbered:
            raise InputError(
                f"The {what} don't say which frame each picture is. End each picture's name in its frame number, as in "
                "img0067.png, or give the number itself: in a table's first column, or as a COCO image's \"frame_id\"."
            )


def _find(what: str, names: Sequence[str], known: Sequence[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(known)}
    for name in names:
        if name not in places:
            raise InputError(unknown(what, name, known))
    return np.array([places[name] for name in names], np.int64)
