"""Named points over frames and individuals: what every keypoint format is read into."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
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


def blank(frames: int, individuals: int, joints: int, numbers: int = 3) -> np.ndarray:
    """(frames, individuals, joints, numbers) of NaN, by default for x, y and likelihood."""
    check_size(frames * individuals * joints)
    return np.full((frames, individuals, joints, numbers), np.nan)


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
    linked: bool = False  # whether the file's untracked poses have since been put in order, and so are tracks


@dataclass(frozen=True, eq=False, repr=False)
class Keypoints:
    """Named points over frames and individuals, in pixels with (0, 0) at the centre of the top left one, or in 3-D.

    Parameters
    ----------
    joints, individuals
        Their names.
    frames : (frames,)
        Rising frame numbers, not always consecutive.
    xy : (frames, individuals, joints, 2)
        NaN for a missing point.
    likelihood : (frames, individuals, joints)
        The file's own scores, not always probabilities. A label's is 1, and a missing point's 0.
    candidates : (frames, individuals, joints, further guesses, 3), optional
        x, y and likelihood.
    images
        Each frame's picture, if the file names them.
    skeleton
        The file's own, if it has one.
    z : (frames, individuals, joints), optional
        The third coordinate. With it, all three are in the file's own unit.
    labelled : (frames, individuals, joints) of bool, optional
        True where a person placed the point or marked it as not visible, and False where it is estimated, as every
        point with a likelihood other than 1 is. None if the source does not say.
    crop
        (left, top, right, bottom) in the video, if only that part was analysed. The points count from its corner.
    numbered
        False if `frames` only counts pictures whose names give no frame.
    origin
        The file that they were read from, whose other contents a writer keeps.
    """

    joints: tuple[str, ...]
    individuals: tuple[str, ...]
    frames: np.ndarray
    xy: np.ndarray
    likelihood: np.ndarray
    candidates: np.ndarray | None = None
    images: tuple[str, ...] | None = None
    skeleton: Skeleton | None = None
    _: KW_ONLY
    z: np.ndarray | None = None
    labelled: np.ndarray | None = None
    crop: tuple[int, int, int, int] | None = None
    numbered: bool = True
    origin: Origin | None = None

    def __post_init__(self) -> None:
        frames, xy = np.asarray(self.frames, np.int64), np.array(self.xy, np.float64, order="C")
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
        for name, each in (("z", self.z), ("labelled", self.labelled)):
            if each is not None and np.shape(each) != shape:
                raise InputError(f"{name} must be shaped {shape}, as likelihood is, but it is {np.shape(each)}.")
        seen = np.isfinite(xy[..., 0]) & np.isfinite(xy[..., 1])
        if self.z is not None:
            seen &= np.isfinite(self.z)
            object.__setattr__(self, "z", np.where(seen, np.asarray(self.z, np.float64), np.nan))
        object.__setattr__(self, "joints", tuple(self.joints))
        object.__setattr__(self, "individuals", tuple(self.individuals))
        object.__setattr__(self, "frames", frames)
        xy[~seen] = np.nan
        object.__setattr__(self, "xy", xy)
        object.__setattr__(self, "likelihood", np.where(seen & np.isfinite(likelihood), likelihood, seen))
        if self.labelled is not None:
            object.__setattr__(self, "labelled", np.asarray(self.labelled, bool) & (self.likelihood == seen))

    @classmethod
    def single(cls, joints: Sequence[str], xy: ArrayLike, frames: ArrayLike | None = None) -> "Keypoints":
        """The keypoints of one individual, with likelihood 1.

        Parameters
        ----------
        joints
            Their names.
        xy : (frames, joints, 2), or 3 with z
            NaN for a missing point.
        frames
            Their numbers: 0, 1, 2 and so on by default.
        """
        points = np.asarray(xy, np.float64)[:, None]
        numbers = np.arange(len(points)) if frames is None else np.asarray(frames)
        flat, z = _split(points)
        return cls(tuple(joints), unnamed(1), numbers, flat, np.ones(points.shape[:-1]), z=z)

    def __repr__(self) -> str:
        return f"Keypoints({len(self.frames)} frames of {', '.join(self.individuals)}: {', '.join(self.joints)})"

    @property
    def points(self) -> np.ndarray:
        """(frames, individuals, joints, 2 or 3): `xy`, with `z` if there is one."""
        return self.xy if self.z is None else np.concatenate([self.xy, self.z[..., None]], axis=-1)

    def with_points(self, points: ArrayLike) -> "Keypoints":
        """The same keypoints with other `points`, of 2 or 3 coordinates."""
        xy, z = _split(np.asarray(points, np.float64))
        return replace(self, xy=xy, z=z)

    def uncropped(self, width: int, height: int) -> "Keypoints":
        """The points on a video of this size: moved by their `crop`, unless the video is already cut to it."""
        if not self.crop or self.crop[2] > width or self.crop[3] > height:
            return self
        further = None if self.candidates is None else np.add(self.candidates, (*self.crop[:2], 0))
        return replace(self, xy=self.xy + self.crop[:2], candidates=further, crop=None)

    @property
    def by_hand(self) -> np.ndarray:
        """`labelled`, or where that is not stated, true throughout if every point's likelihood is 1."""
        if self.labelled is not None:
            return self.labelled
        return np.broadcast_to((self.likelihood == self.seen).all(), self.likelihood.shape)

    @property
    def corrected(self) -> np.ndarray | None:
        """(frames, individuals): the poses that a person placed among predictions. None unless there are both."""
        if self.labelled is None or not self.labelled.any() or self.labelled[self.seen].all():
            return None
        return np.asarray(self.labelled.all(axis=-1))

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
        """Equal for keypoints with the same joints, individuals, frames and number of coordinates."""
        return self.joints, self.individuals, self.frames.tobytes(), self.z is None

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
        """These points for the frames, individuals and joints of `other`, in 3-D if both are.

        They are matched by number and name, and two lone individuals always match.
        """
        if self.layout == other.layout:
            return self.points.copy()
        joints = [joint for joint in other.joints if joint in self.joints]
        if not joints:
            raise InputError(f"The joints {', '.join(self.joints)} share no name with {', '.join(other.joints)}.")
        lone = len(self.individuals) == len(other.individuals) == 1
        theirs = other.individuals if lone else [name for name in other.individuals if name in self.individuals]
        if not theirs:
            raise InputError(unknown("individual", self.individuals[0], other.individuals))
        xy = np.full((*other.likelihood.shape, 2 if self.z is None or other.z is None else 3), np.nan)
        places = np.ix_(np.arange(len(xy)), _find("individual", theirs, other.individuals), other.indices(joints))
        xy[places] = self.select(other.frames, None if lone else theirs, joints).points[..., : xy.shape[-1]]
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
            shape = (len(numbers), len(individuals), len(joints), *array.shape[3:])
            taken = np.full(shape, False if array.dtype == bool else np.nan)
            taken[held] = array[chosen]
            return taken

        images = tuple(self.images[row] for row in rows) if self.images and held.all() else None
        return replace(self, joints=joints, individuals=individuals, frames=numbers, images=images, **self._each(take))

    def _each(self, change: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
        """Every array over (frames, individuals, joints), changed."""
        arrays = {name: getattr(self, name) for name in ("xy", "likelihood", "candidates", "z", "labelled")}
        return {name: change(array) for name, array in arrays.items() if array is not None}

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
        return replace(self, **self._each(lambda array: array[at]), origin=origin)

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


def _split(points: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return (points[..., :2], points[..., 2]) if points.shape[-1] == 3 else (points, None)


def _find(what: str, names: Sequence[str], known: Sequence[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(known)}
    for name in names:
        if name not in places:
            raise InputError(unknown(what, name, known))
    return np.array([places[name] for name in names], np.int64)
