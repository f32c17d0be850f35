"""PCK and PCP of keypoints against labels.

An error is counted in body sizes, 0.6 of the diagonal of the box around a pose's true joints. Every labelled joint
counts once, over all clips, and a missing prediction is wrong. A limb is right, for PCP, if both its ends are within
half its length. 3-D points are compared in 3-D.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.anatomy import human_limbs
from pgmtrack.data.crops import crop_corner
from pgmtrack.data.keypoints import Keypoints, row_blocks
from pgmtrack.data.pose import body_sizes
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io.keypoints.registry import as_keypoints, in_no_order, is_folder_of_files, keypoint_files
from pgmtrack.io.pairing import files_by_video

KeypointsOrPath = Keypoints | PathLike


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy:
    """The error of every scored point, and whether each limb is right.

    Parameters
    ----------
    joints : (points,)
        Each point's joint, by name.
    pixels : (points,)
        Its distance from the truth, in the file's unit if it is 3-D, and inf where the prediction is missing.
    errors : (points,)
        The same in body sizes.
    limbs : (limbs,) of bool
        Whether each is right.
    """

    joints: np.ndarray
    pixels: np.ndarray
    errors: np.ndarray
    limbs: np.ndarray

    @classmethod
    def pooled(cls, parts: Sequence["Accuracy"]) -> "Accuracy":
        """Several clips as one."""
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __repr__(self) -> str:
        return f"Accuracy({len(self.errors)} points: PCK@0.1 {self.pck(0.1):.1f}, PCK@0.2 {self.pck(0.2):.1f})"

    def pck(self, threshold: float = 0.1, joint: str | None = None) -> float:
        """The percentage of points within `threshold` body sizes, over all joints or for one."""
        return _percent((self.errors if joint is None else self.errors[self.joints == joint]) <= threshold)

    def pck_by_joint(self, threshold: float = 0.1) -> dict[str, float]:
        """`pck` of each joint that has a scored point."""
        return {joint: self.pck(threshold, joint) for joint in dict.fromkeys(self.joints.tolist())}

    @property
    def pcp(self) -> float:
        """The percentage of limbs that are right; NaN if there are none."""
        return _percent(self.limbs)

    @property
    def median_pixels(self) -> float:
        return float(np.median(self.pixels))

    def repaired(self, before: "Accuracy", threshold: float = 0.2) -> float:
        """The percentage of the points wrong `before` that are now right."""
        return _percent(self.errors[before.errors > threshold] <= threshold)

    def damaged(self, before: "Accuracy", threshold: float = 0.2) -> float:
        """The percentage of the points right `before` that are now wrong."""
        return _percent(self.errors[before.errors <= threshold] > threshold)


def evaluate(
    truth: KeypointsOrPath,
    predicted: KeypointsOrPath,
    given: KeypointsOrPath | None = None,
    skeleton: Skeleton | None = None,
    limbs: bool = False,
) -> Accuracy:
    """Score keypoints by PCK and PCP.

    Parameters
    ----------
    truth, predicted
        Keypoints, files, or folders of files that are matched by name.
    given
        The labels that a tracker saw. Only their joints then count, and only in the other frames.
    skeleton
        The limbs for PCP. By default human arms and legs.
    limbs
        Whether only the joints of those limbs count for PCK.
    """
    clips: Sequence[KeypointsOrPath] = [truth]
    if not isinstance(truth, Keypoints) and is_folder_of_files(Path(truth)):
        clips = keypoint_files(Path(truth))
    predictions, seen = _partners(clips, predicted), _partners(clips, given)
    if not any(predictions):
        raise InputError(f"No keypoint file in {predicted} has a name that begins like one of {truth}.")
    if given is not None and None in seen:
        raise InputError(f"{given} has no labels for {clips[seen.index(None)]}. Give a file for every clip.")
    parts = [
        _compare(as_keypoints(clip), _optional(prediction), _optional(labels), skeleton, limbs)
        for clip, prediction, labels in zip(clips, predictions, seen, strict=True)
    ]
    accuracy = Accuracy.pooled(parts)
    if not len(accuracy.errors):
        raise InputError("There is nothing to score: no frame beyond the given ones has two or more true joints.")
    return accuracy


def _partners(clips: Sequence[KeypointsOrPath], source: KeypointsOrPath | None) -> list[KeypointsOrPath | None]:
    """What `source` holds for each clip."""
    if source is None:
        return [None] * len(clips)
    if isinstance(source, Keypoints) or not is_folder_of_files(Path(source)):
        if len(clips) != 1:
            raise InputError(f"The truth is a folder of {len(clips)} keypoint files, so {source} must be a folder too.")
        return [source]
    paths = [Path(clip) for clip in clips if not isinstance(clip, Keypoints)]
    found = files_by_video(paths, keypoint_files(Path(source)))
    return [found.get(path) for path in paths]


def _optional(source: KeypointsOrPath | None) -> Keypoints | None:
    return None if source is None else as_keypoints(source)


def _compare(
    truth: Keypoints, predicted: Keypoints | None, given: Keypoints | None, skeleton: Skeleton | None, limbs: bool
) -> Accuracy:
    edges = skeleton.edges if skeleton else human_limbs(truth.joints, whole_body=False)
    counted = {joint for edge in edges for joint in edge} if limbs else set(truth.joints)
    if limbs and not edges:
        raise InputError("These joints have no human arms or legs. Give a skeleton to say what the limbs are.")
    if given is not None:
        counted &= set(given.seen_joints)
        truth = truth.select(frames=np.setdiff1d(truth.frames, given.frames[given.seen.any(axis=(1, 2))]))
    if predicted is not None and (predicted.z is None) != (truth.z is None):
        solid, flat = ("truth is", "predictions are") if predicted.z is None else ("predictions are", "truth is")
        raise InputError(f"The {solid} 3-D, and the {flat} 2-D. Give both in the same space.")
    true = truth.points
    guess = np.full_like(true, np.nan) if predicted is None else _placed(predicted, truth)
    true, guess = (points.reshape(-1, *points.shape[2:]) for points in (true, guess))
    ends = truth.indices([joint for edge in edges for joint in edge]).reshape(-1, 2)
    joints, counts = np.array(truth.joints), np.isin(truth.joints, list(counted))
    blocks = [*row_blocks(true)] or [slice(0)]
    return Accuracy.pooled([_scored(true[block], guess[block], joints, counts, ends) for block in blocks])


def _scored(true: np.ndarray, guess: np.ndarray, joints: np.ndarray, counts: np.ndarray, ends: np.ndarray) -> Accuracy:
    """Of poses (poses, joints, 2 or 3). One with under two true joints has no size, and is left out."""
    seen = ~np.isnan(true[..., 0])
    kept = seen & counts & (seen.sum(axis=1, keepdims=True) >= 2)
    pixels = _lengths(guess - true)
    pixels[np.isnan(pixels)] = np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = pixels / body_sizes(true)[:, None]
    lengths = _lengths(true[:, ends[:, 0]] - true[:, ends[:, 1]])
    right = (np.maximum(pixels[:, ends[:, 0]], pixels[:, ends[:, 1]]) <= lengths / 2)[~np.isnan(lengths)]
    return Accuracy(np.broadcast_to(joints, kept.shape)[kept], pixels[kept], errors[kept], right)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _placed(predicted: Keypoints, truth: Keypoints) -> np.ndarray:
    """The predictions in the truth's order and coordinates. Points that state no crop may be in the other's."""
    points = (_paired if in_no_order(predicted) or in_no_order(truth) else Keypoints.aligned)(predicted, truth)
    if predicted.crop and truth.crop:
        points[..., :2] += np.subtract(predicted.crop[:2], truth.crop[:2])
    elif predicted.crop:
        points[..., :2] += crop_corner(predicted.crop, truth.xy - points[..., :2])
    elif truth.crop:
        points[..., :2] -= crop_corner(truth.crop, points[..., :2] - truth.xy)
    return points


def _paired(predicted: Keypoints, truth: Keypoints) -> np.ndarray:
    """Without tracks, each frame's poses are paired one to one, so that their mean distances add up to the least."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    slots = truth.select(individuals=truth.individuals[:1])
    poses = np.hstack([predicted.select(truth.frames, [name]).aligned(slots) for name in predicted.individuals])
    points = np.full_like(truth.points, np.nan)
    for paired, true, own in zip(points, truth.points, poses, strict=True):
        apart = np.ma.masked_invalid(np.linalg.norm(true[:, None] - own, axis=-1)).mean(axis=-1)
        rows, columns = linear_sum_assignment(apart.filled(1e9))
        paired[rows] = own[columns]
    return points


def _percent(hits: np.ndarray) -> float:
    return 100 * float(hits.mean()) if hits.size else float("nan")
