"""One individual's predictions, as models get them under the input `predictions`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.complex_points import as_complex
from pgmtrack.data.keypoints import Keypoints, row_blocks
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError, unknown
from pgmtrack_models.refine.features.excursions import excursions
from pgmtrack_models.refine.features.norms import Norms, measure_norms
from pgmtrack_models.refine.features.robust import clear_poses, quantile, running_median
from pgmtrack_models.refine.features.tracklets import REACH, Tracklets, measure_tracklets

LEAST_CONFIDENCE = 0.01
TOP_SCORE = 0.9  # the quantile of a file's scores that counts as full confidence


@dataclass(frozen=True, eq=False)
class Predictions:
    """Points are complex numbers, x + iy, with NaN for missing. Slice it for a window."""

    individual: int  # its place in the file
    skeleton: Skeleton
    norms: Norms  # of the whole file
    frames: np.ndarray  # (frames,), evenly spaced except where the individual is away for long
    guesses: np.ndarray  # (frames, joints, guesses), the estimator's choice first
    confidence: np.ndarray  # (frames, joints, guesses), from 0 for missing to 1
    pins: np.ndarray  # (frames, joints)
    rivals: np.ndarray  # (frames, joints): the same joint of another individual, if it has strayed to this one
    tracklets: Tracklets
    at_pins: "Predictions | None" = None  # all of the file's frames that have a pin
    around_pins: np.ndarray | None = None  # (those frames, joints): midway between the guesses before and after

    def __len__(self) -> int:
        return len(self.guesses)

    def __getitem__(self, frames: slice | np.ndarray) -> "Predictions":
        arrays = ("frames", "guesses", "confidence", "pins", "rivals", "tracklets")
        return replace(self, **{name: getattr(self, name)[frames] for name in arrays})

    def runs(self) -> Iterator[range]:
        """The evenly spaced stretches in which poses follow one another. Stills say nothing about each other."""
        posed = self.confidence[..., 0].any(axis=1) | ~np.isnan(self.pins).all(axis=1)
        steps = np.diff(self.frames)
        breaks = (np.flatnonzero(steps > steps[:1]) + 1).tolist()
        for start, stop in zip([0, *breaks], [*breaks, len(self)], strict=True):
            own = posed[start:stop]
            if (own[1:] & own[:-1]).sum() >= max(2, own.sum() / 4):
                yield range(start, stop)

    @cached_property
    def points(self) -> np.ndarray:
        """(frames, joints): the pin, or else the first guess."""
        return np.where(np.isnan(self.pins), self.guesses[..., 0], self.pins)

    @cached_property
    def mirror(self) -> np.ndarray:
        """(joints,): each joint's mirror joint, or itself."""
        return _mirror(self.skeleton)

    @cached_property
    def limbs(self) -> np.ndarray:
        """(edges, 2): the joints at the ends of each."""
        return np.array([self.index(joint) for edge in self.skeleton.edges for joint in edge], np.int64).reshape(-1, 2)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """(joints,) twice: each joint's parent and its first child. The one stands in where the other is lacking."""
        parents = dict(self.limbs[:, ::-1].tolist())
        children = dict(self.limbs[::-1].tolist())
        joints = range(len(self.skeleton.joints))
        inner = [parents.get(joint, children.get(joint, joint)) for joint in joints]
        return np.array(inner), np.array([children.get(joint, inner[joint]) for joint in joints])

    @cached_property
    def growth(self) -> np.ndarray:
        """(frames,), at least 1: how much longer than usual most limbs are for a while, as when nearer the camera."""
        if len(self.skeleton.edges) < 3:
            return np.ones(len(self))
        first, second = self.limbs.T
        ratios = np.abs(self.points[:, first] - self.points[:, second]) / (self.norms.lengths[first, second] + 1e-9)
        return np.maximum(running_median(np.nan_to_num(quantile(ratios.T, np.ones(1)), nan=1), 2 * REACH + 1), 1)

    def usual_lengths(self, others: np.ndarray) -> np.ndarray:
        """(frames, joints): each joint's usual distance from the one that `others` (joints,) names for it."""
        return np.outer(self.growth, self.norms.lengths[np.arange(len(others)), others]).astype(np.float32)

    def index(self, joint: str) -> int:
        if joint not in self.skeleton.joints:
            raise InputError(unknown("joint", joint, self.skeleton.joints))
        return self.skeleton.joints.index(joint)


def measure_predictions(
    keypoints: Keypoints, skeleton: Skeleton | None = None, pins: Keypoints | None = None, individual: int = 0
) -> Predictions:
    """One individual of a keypoint file with what is usual for it, as the input `predictions` of a model."""
    skeleton = skeleton or guess_skeleton(keypoints)
    joints = keypoints.indices(skeleton.joints)
    shown = keypoints.frames[~np.isnan(keypoints.xy[:, individual, :, 0])[:, joints].all(axis=-1)]
    if not len(shown):
        raise InputError(f'The predictions have no point of "{keypoints.individuals[individual]}".')
    frames = _frames_near(keypoints, shown)
    guesses, confidence, rivals = _gathered(keypoints, frames, individual, joints)
    clear = ~np.isnan(guesses[..., 0]) & clear_poses(confidence[..., 0].clip(0))[:, None]
    top = max(float(np.quantile(confidence[..., 0][clear], TOP_SCORE)), 0)
    for rows in row_blocks(guesses):
        relative = np.clip(confidence[rows] / top, LEAST_CONFIDENCE, 1) if top > 0 else 1
        confidence[rows] = np.where(np.isnan(guesses[rows]), 0, relative)
    first, pinned = guesses[..., 0], _nowhere(guesses.shape[:2])
    if pins is not None:
        layout, pinned = keypoints.select(pins.frames, joints=skeleton.joints), pinned.copy()
        at, held = np.isin(frames, pins.frames), np.isin(pins.frames, frames)
        pinned[at] = as_complex(pins.aligned(layout))[held, individual]
    away = excursions(first, confidence[..., 0]) & np.isnan(pinned).all(axis=1)
    guesses[away], confidence[away] = np.nan, 0
    norms = measure_norms(first, confidence[..., 0])
    tracklets = measure_tracklets(first, confidence[..., 0], norms, _mirror(skeleton))
    found = Predictions(individual, skeleton, norms, frames, guesses, confidence, pinned, rivals, tracklets)
    if not len(own := np.flatnonzero(~np.isnan(pinned).all(axis=1))):
        return found
    around = (first[np.maximum(own - 1, 0)] + first[np.minimum(own + 1, len(first) - 1)]) / 2
    lacking = np.isnan(around) | np.isin(own, (0, len(first) - 1))[:, None]
    return replace(found, at_pins=found[own], around_pins=np.where(lacking, first[own], around))


def _gathered(
    keypoints: Keypoints, frames: np.ndarray, individual: int, joints: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The guesses, their scores as the file has them, and the rivals."""
    further, several = keypoints.candidates, len(keypoints.individuals) > 1
    shape = len(frames), len(joints), 1 if further is None else 1 + further.shape[3]
    guesses, scores = np.full(shape, np.nan, np.complex64), np.zeros(shape, np.float32)
    rivals = _nowhere(shape[:2]).copy() if several else _nowhere(shape[:2])
    rows, held = keypoints.rows(frames)
    places = np.flatnonzero(held)
    for block in row_blocks(keypoints.xy[: len(rows)]):
        at, own = places[block], (rows[block, None], individual, joints)
        guesses[at, :, 0], scores[at, :, 0] = as_complex(keypoints.xy[own]), keypoints.likelihood[own]
        if further is not None:
            guesses[at, :, 1:], scores[at, :, 1:] = as_complex(further[own]), np.nan_to_num(further[own][..., 2])
        if several:
            rivals[at] = _rivals(as_complex(keypoints.xy[rows[block]])[..., joints].astype(np.complex64), individual)
    return guesses, scores, rivals


def _nowhere(shape: tuple[int, ...]) -> np.ndarray:
    """Missing points that take no memory."""
    return np.broadcast_to(np.complex64(np.nan), shape)


def frame_step(keypoints: Keypoints) -> int:
    """More than 1 for a file that has only every so many frames."""
    return int(np.gcd.reduce(np.diff(keypoints.frames))) or 1


def _frames_near(keypoints: Keypoints, shown: np.ndarray) -> np.ndarray:
    """The frames within REACH of these, whether or not the file has rows for them."""
    step = frame_step(keypoints)
    runs = np.split(shown, np.flatnonzero(np.diff(shown) > 2 * REACH * step) + 1)
    frames = np.concatenate([np.arange(run[0] - REACH * step, run[-1] + REACH * step, step) for run in runs])
    return frames[(frames >= keypoints.frames[0]) & (frames <= keypoints.frames[-1])]


def _mirror(skeleton: Skeleton) -> np.ndarray:
    return np.array([skeleton.joints.index(skeleton.mirror(joint)) for joint in skeleton.joints])


def _rivals(points: np.ndarray, individual: int) -> np.ndarray:
    """For each joint, the nearest point of another individual that lies nearer this one's other joints than its own."""
    seen, summands = ~np.isnan(points), np.nan_to_num(points)
    with np.errstate(invalid="ignore"):
        rest = (summands.sum(axis=2, keepdims=True) - summands) / (seen.sum(axis=2, keepdims=True) - seen)
    distances = np.abs(points - rest[:, individual, None])
    distances[~(distances < np.abs(points - rest))] = np.inf
    nearest = np.take_along_axis(points, distances.argmin(axis=1)[:, None], axis=1)[:, 0]
    return np.where(np.isinf(distances.min(axis=1)), np.nan, nearest)
