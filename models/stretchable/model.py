"""The baseline of Tokola et al. 2013 (equation 1), after the stretchable model of Sapp, Weiss and Taskar 2011.

A pose in every frame, with edges between mirrored joints, and each joint tied to its next place by the optical flow.
Hands are sought where the flow changes sharply, and repel each other so that one moving hand can't claim both. The
graph has loops in space and in time. Candidates lie around a first pass; without labels, see detected.py.
"""

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.stretchable.detected import unlabelled as unlabelled

online = pg.load_model("online").module
weight, deviation = online.weight, online.deviation

UNLABELLED_ESTIMATE = "mode"

ELBOW_ROOM = 0.15  # body sizes: mirrored joints that are closer repel


def model(skeleton: pg.Skeleton) -> pg.Model:
    return declare(skeleton)[2]


def declare(skeleton: pg.Skeleton) -> tuple[pg.Expr, dict[str, pg.Variable], pg.Model]:
    """The scene, the joints and the model."""
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=pg.Input("predictions"))
    joints = {name: pg.Variable(name, ft.candidates(scene, name)) for name in skeleton.joints}
    hands = extremities(skeleton)

    pose = online.pose(scene, joints, skeleton)
    pose += [weight("hand", 2) * ft.flow_gradient(scene, joints[name]) for name in hands]
    for left, right in skeleton.mirrored:
        closeness = pg.maximum(1 - pg.distance(joints[left], joints[right]) / (ELBOW_ROOM * scene.size), 0)
        pose -= weight("hands repel" if left in hands else "sides repel", 1) * closeness

    motion = []
    for name, joint in joints.items():
        origin = joint.next.xy - ft.flow(scene, joint.next)
        motion += [
            -weight("flow", 150) * deviation(scene, pg.distance(joint, origin)),
            -weight("first pass", 60) * deviation(scene, pg.distance(joint, pg.per_frame(ft.expected(scene, name)))),
        ]
    return scene, joints, pg.over_time(pose, *motion)


def extremities(skeleton: pg.Skeleton) -> list[str]:
    """The wrists; in a skeleton without any, the mirrored joints that end a limb."""
    parents = {parent for parent, _ in skeleton.edges}
    ends = [name for pair in skeleton.mirrored for name in pair if name not in parents]
    return [name for name in skeleton.joints if "wrist" in name.lower()] or ends
