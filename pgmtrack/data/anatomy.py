"""A tree over the joints of some keypoints: from a given skeleton, else from human names, else from distances.

Kruskal's algorithm takes limbs in that order of preference, so a partial or loopy skeleton is completed or cut to a
tree. It costs O(joints^2) on a sample of the frames.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Pair, Skeleton, UnpairedSkeleton, mirror_pairs
from pgmtrack.errors import InputError, unknown

SAMPLED_POSES = 500

_ARMS_AND_LEGS = "*shoulder-*elbow *elbow-*wrist *hip-*knee *knee-*ankle"
_REST_OF_BODY = """
    neck-head neck-*shoulder neck-belly neck-thorax thorax-*shoulder thorax-spine spine-pelvis belly-pelvis
    pelvis-*hip midhip-*hip hip-*hip belly-*hip neck-pelvis neck-midhip neck-hip leftshoulder-rightshoulder
    *shoulder-*hip lefthip-righthip head-nose neck-nose nose-*eye *eye-*ear *ankle-*heel *ankle-*bigtoe
    *bigtoe-*smalltoe *ankle-*foot *wrist-*hand
"""


def guess_skeleton(keypoints: Keypoints, given: Skeleton | None = None) -> Skeleton:
    """A tree over the joints that are seen at least once, with each parent before its children.

    Parameters
    ----------
    keypoints
        Their names and distances suggest the limbs.
    given
        The tree keeps what it can of this skeleton, or else of the keypoints' own.
    """
    for joint in given.joints if given else ():
        if joint not in keypoints.joints:
            raise InputError(f"The skeleton does not fit the keypoints. {unknown('joint', joint, keypoints.joints)}")
    given = given or keypoints.skeleton or Skeleton(())
    joints = keypoints.seen_joints
    poses = keypoints.points[keypoints.seen.any(axis=-1)]
    sample = poses[:: len(poses) // SAMPLED_POSES + 1, keypoints.indices(joints)]
    limbs = _spanning(joints, [*given.edges, *human_limbs(joints), *_by_distance(joints, sample)])
    mirrored = [pair for pair in given.mirrored if set(pair) <= set(joints)]
    guessed = () if isinstance(given, UnpairedSkeleton) else mirror_pairs(joints)
    return Skeleton(joints, _rooted(joints, limbs), tuple(mirrored) or guessed)


def human_limbs(joints: Sequence[str], whole_body: bool = True) -> list[Pair]:
    """The limbs among familiar human names, however they spell the side. None without an arm or leg segment."""
    names = {plain_name(joint): joint for joint in joints}

    def found(limbs: str) -> Iterator[Pair]:
        for limb in limbs.split():
            for sided in dict.fromkeys(limb.replace("*", side) for side in ("left", "right", "")):
                parent, child = sided.split("-")
                if parent in names and child in names:
                    yield names[parent], names[child]

    segments = list(found(_ARMS_AND_LEGS))
    return segments + list(found(_REST_OF_BODY)) if segments and whole_body else segments


def plain_name(joint: str) -> str:
    """One spelling for LWrist, wrist_l and Left Wrist: leftwrist."""
    name = re.sub(r"[^a-z0-9]", "", joint.lower())
    parts = "shoulder|elbow|wrist|hip|knee|ankle|eye|ear|heel|bigtoe|smalltoe|foot|hand"
    for side in ("left", "right"):
        if match := re.fullmatch(rf"(?:{side}|{side[0]})({parts})|({parts})(?:{side}|{side[0]})", name):
            return side + (match[1] or match[2])
    return name


def _by_distance(joints: Sequence[str], poses: np.ndarray) -> list[Pair]:
    """Every pair, the nearest first. The upper quartile of a distance also counts against pairs that move apart."""
    lengths = np.full((len(joints), len(joints)), np.inf)
    for first in range(len(joints)):
        distances = np.sort(np.linalg.norm(poses - poses[:, first, None], axis=-1), axis=0)  # NaN goes last
        quartile = np.isfinite(distances).sum(axis=0) * 3 // 4
        lengths[first] = distances[quartile, np.arange(len(joints))]
    firsts, seconds = np.triu_indices(len(joints), 1)
    return [(joints[firsts[i]], joints[seconds[i]]) for i in np.argsort(lengths[firsts, seconds], kind="stable")]


def _spanning(joints: Sequence[str], limbs: Sequence[Pair]) -> dict[str, list[str]]:
    """Each joint's neighbours, after taking every limb that closes no cycle."""
    component = {joint: {joint} for joint in joints}
    neighbours: dict[str, list[str]] = {joint: [] for joint in joints}
    for a, b in limbs:
        if a in component and b in component and component[a] is not component[b]:
            merged = component[a] | component[b]
            component |= dict.fromkeys(merged, merged)
            neighbours[a].append(b)
            neighbours[b].append(a)
    return neighbours


def _rooted(joints: Sequence[str], neighbours: dict[str, list[str]]) -> tuple[Pair, ...]:
    """The tree's edges, breadth first from its best connected joint."""
    order = [max(joints, key=lambda joint: len(neighbours[joint]))] if joints else []
    edges = []
    for parent in order:
        children = [child for child in neighbours[parent] if child not in order]
        order.extend(children)
        edges += [(parent, child) for child in children]
    return tuple(edges)
