"""Tracking by detection, without labels (Park 2014, equation 4.7): a chain over each frame's N best poses.

A track scores its poses, less the squared distance that their joints move. A frame may also hold nobody.
"""

import pgmtrack as pg
import pgmtrack.features as ft


def model(
    skeleton: pg.Skeleton, poses: int = 300, decoder: str = "exact", detector: str = "parts", weights: str | None = None
) -> pg.Model:
    """`detector` is a model of one picture whose variables have boxes, and `weights` its file, if not the one beside it."""
    person = pg.load_detector(detector, weights)
    joints = person.skeleton.joints
    video = pg.Input("video")
    return chain(ft.best_poses(video, person.model, person.weights, joints, poses, pg.Intersect(), -2, decoder), joints)


def chain(candidates: pg.Expr, joints: tuple[str, ...]) -> pg.Model:
    pose = pg.Variable("pose", candidates)
    nobody = pg.weight("nobody", initial=-1)
    frame = pg.Model(
        pg.where(pose.hidden, nobody, pose.score), outputs={j: pose.joints[i] for i, j in enumerate(joints)}
    )
    motion = pg.weight("motion", initial=1e-4, lower=0) * ((pose.joints - pose.next.joints) ** 2).sum()
    change = pg.weight("change", initial=1, lower=0) * (pose.hidden != pose.next.hidden)
    return pg.over_time(frame, -pg.where(pose.hidden | pose.next.hidden, change, motion))
