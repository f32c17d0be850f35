"""The stage before the model: pool an ensemble, drop what shows nobody, say who is who, and measure each body."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.data.anatomy import SAMPLED_POSES, guess_skeleton, human_limbs
from pgmtrack.data.complex_points import as_complex
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.tasks.linking.identities import identify
from pgmtrack.tasks.refinement.stages import Prepared
from pgmtrack_models.refine.absences import copies, faint, pose_distances
from pgmtrack_models.refine.features.predictions import Predictions, measure_predictions
from pgmtrack_models.refine.features.robust import clear_poses, quantile
from pgmtrack_models.refine.landmarks import landmarks


def prepare_predictions(members: Sequence[Keypoints], skeleton: Skeleton | None, pins: Keypoints | None) -> Prepared:
    """From one file, or an ensemble's. The bodies are measured one at a time, as they are asked for."""
    keypoints = _pooled(members) if len(members) > 1 else members[0]
    stated = skeleton or keypoints.skeleton
    limbs = [*(stated.edges if stated else ()), *human_limbs(keypoints.joints)]
    ends = keypoints.indices([joint for limb in limbs if set(limb) <= set(keypoints.joints) for joint in limb])
    still, absent = np.zeros(keypoints.xy.shape[1:3], bool), np.zeros(keypoints.xy.shape[:3], bool)
    for individual, own in enumerate(still):
        scores = keypoints.likelihood[:, individual].clip(0)
        own[:] = landmarks(keypoints.xy[:, individual], scores, ends.reshape(-1, 2))
        absent[:, individual] = np.outer(faint(scores[:, ~own]), ~own)
    keypoints = _without(keypoints, absent)
    keypoints = _without(keypoints, copies(keypoints)[..., None] & ~still)
    names = identify(_without(keypoints, still) if len(still) > 1 else keypoints, pins)
    keypoints = keypoints.reordered(names.order)
    return Prepared(keypoints, names.order, _bodies(keypoints, skeleton, pins, still), names.probability)


def _without(keypoints: Keypoints, points: np.ndarray) -> Keypoints:
    if not (points & keypoints.seen).any():
        return keypoints
    further = None if keypoints.candidates is None else np.where(points[..., None, None], np.nan, keypoints.candidates)
    return replace(keypoints, xy=np.where(points[..., None], np.nan, keypoints.xy), candidates=further)


def _bodies(
    keypoints: Keypoints, given: Skeleton | None, pins: Keypoints | None, still: np.ndarray
) -> Iterator[Predictions]:
    """Each individual without its landmarks, and each landmark alone."""
    for individual, shown in enumerate(keypoints.seen.max(axis=0)):
        if (shown & ~still[individual]).any():
            tree = guess_skeleton(_sample(keypoints, individual, ~still[individual]), given)
            yield measure_predictions(keypoints, tree, pins, individual)
        for joint in np.flatnonzero(shown & still[individual]):
            yield measure_predictions(keypoints, Skeleton((keypoints.joints[joint],)), pins, individual)


def _sample(keypoints: Keypoints, individual: int, joints: np.ndarray) -> Keypoints:
    """Some clear poses of one individual's `joints` (a mask), with each of them that it ever shows."""
    seen = ~np.isnan(keypoints.xy[:, individual, :, 0]) & joints
    posed = np.flatnonzero(seen.any(axis=1) & clear_poses(keypoints.likelihood[:, individual].clip(0) * joints))
    rows = posed[:: len(posed) // SAMPLED_POSES + 1]
    rows = np.union1d(rows, seen.argmax(axis=0)[seen.any(axis=0) & ~seen[rows].any(axis=0)])
    return _without(keypoints.select(keypoints.frames[rows], [keypoints.individuals[individual]]), ~joints)


def _pooled(members: Sequence[Keypoints]) -> Keypoints:
    """The members' weighted median as the first guess, and each member's point as a further one."""
    first = members[0]
    points = np.stack([member.aligned(first) for member in members])
    scores = np.stack([_aligned_scores(member, first) for member in members])
    for own, own_scores in zip(points[1:], scores[1:], strict=True):  # estimators may disagree on who is who
        at = np.arange(len(own))[:, None], _matched(as_complex(points[0]), as_complex(own))
        own[:], own_scores[:] = own[at], own_scores[at]
    centre = quantile(points, np.maximum(scores, 1e-3)[..., None])
    nearest = np.nan_to_num(np.abs(as_complex(points - centre)), nan=np.inf).argmin(axis=0)
    candidates = np.moveaxis(np.concatenate([points[..., :2], scores[..., None]], axis=-1), 0, 3)
    likelihood = np.take_along_axis(scores, nearest[None], 0)[0]
    return replace(first.with_points(centre), likelihood=likelihood, candidates=candidates)


def _matched(reference: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(frames, individuals): which of the complex poses (frames, individuals, joints) is each of the reference's."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and only an ensemble needs it

    orders = np.indices(points.shape[:2])[1]
    for row in range(len(points) if points.shape[1] > 1 else 0):
        costs = np.nan_to_num(pose_distances(reference[row, :, None], points[row]), nan=1e6)
        orders[row] = linear_sum_assignment(costs + 1e-6 * (1 - np.eye(len(costs))))[1]
    return orders


def _aligned_scores(member: Keypoints, first: Keypoints) -> np.ndarray:
    return np.nan_to_num(replace(member, xy=member.xy * 0 + member.likelihood[..., None]).aligned(first)[..., 0])
