"""Tracking by detection, without labels (Park 2014, equation 4.7): a chain over each frame's N best poses.

A track scores its poses, less the squared distance that their joints jump. A frame may also hold nobody.
"""

from collections.abc import Sequence
from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft

ESTIMATE = "mean"  # report each joint's mean under the exact marginals, rather than its place in the best track

HOPELESS = -1.5  # a frame whose best pose scores less is not decoded
PATIENCE = 50  # candidates that a decoder may look at for each pose; the exact one needs under ten
TEMPERATURE = 0.02  # with which the decoder "sampling" gave the best track scores on the training clips
MOST_POSES = 1000  # the chain holds every pair of them, in every frame of a window


def model(
    skeleton: pg.Skeleton,
    poses: int = 100,
    decoder: str = "exact",
    moving: float = 1.5,
    zoom: float | None = None,
    megapixels: float = 0.15,
    detector: Any = None,
    detector_weights: str | None = None,
) -> pg.Model:
    """The joints are the detector's. The last five options are those of `pg.joint_source`."""
    if not (isinstance(poses, int) and 1 <= poses <= MOST_POSES):
        raise pg.InputError(f"Stitching needs 1 to {MOST_POSES} poses, not {poses}.")
    source, video = pg.joint_source(skeleton, detector, detector_weights, zoom, megapixels, moving), pg.Input("video")
    search = {"decoder": decoder, "iteration_limit": PATIENCE * poses, "temperature": TEMPERATURE}
    if source.close_ups:
        candidates = ft.close_poses(source.close_ups(video), poses, threshold=HOPELESS, **search)
        return chain(candidates, source.skeleton.joints)
    seen = source.sight(video)
    return chain(ft.sighted_poses(seen, poses, **search), source.skeleton.joints, pg.per_frame(seen.found))


def chain(candidates: pg.Expr, joints: Sequence[str], found: Any = 1) -> pg.Model:
    """`found` says in each frame which joints the detector saw. The others get a likelihood of 0."""
    pose = pg.Variable("pose", candidates)
    # Whether anybody is there rests on the frame's best score, steeply, or a jumpy track would rather vanish.
    nobody = pg.weight("nobody", initial=0) - pg.weight("evident", initial=100, lower=0) * pose.score
    local = pg.where(pose.hidden, nobody, pg.weight("score", initial=10, lower=0) * pose.score)
    squares = ((pose.joints - pose.next.joints) ** 2).sum() / (pose.size * pose.next.size)
    jump = pg.weight("jump", initial=20, lower=0) * squares
    change = pg.weight("change", initial=30, lower=0) * (pose.hidden != pose.next.hidden)
    outputs = {joint: pose.joints[index] for index, joint in enumerate(joints)}
    frame = pg.Model(local, pg.require(~pose.spare), outputs=outputs | {"likelihood": pg.where(pose.hidden, 0, found)})
    return pg.over_time(frame, -pg.where(pose.hidden | pose.next.hidden, change, jump))
