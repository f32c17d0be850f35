"""Repair a pose estimator's keypoints with the skeleton and time together.

In each frame a joint keeps its prediction, takes another (a further guess, its mirror joint's, another animal's, or
what nearby frames carry there), or is hidden. Lengths and speeds are those of the file itself. The graph has the
skeleton in every frame and a chain for every joint, with about five states a variable. README.md says where the
weights come from, and what the stages before and after this model do.
"""

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.refine.finishing import finish_window as finish_window
from pgmtrack_models.refine.preparing import prepare_predictions as prepare_predictions

# The cost of a candidate from each ft.Source: own, further, mirror, rival, carried, hidden.
SOURCES = [0, 1.4, 0.24, 1.0, 1.5, -0.3]


def model(skeleton: pg.Skeleton) -> pg.Model:
    predictions = pg.Input("predictions")
    motion = ft.joint_motion(predictions, pg.Input("video"))
    regime = ft.noisy_or_precise(predictions)  # a weight with two entries has one for each kind of file
    votes = ft.nearby_votes(predictions, motion)
    joints = {name: pg.Variable(name, ft.repairs(predictions, votes, name)) for name in skeleton.joints}
    terms, moves = [], []

    for name, joint in joints.items():
        pace = ft.pace(predictions, motion, name)
        terms += [
            pg.require(joint.allowed),
            -pg.weight("source", initial=SOURCES)[joint.source],
            pg.weight("confidence", initial=[5.7, 2.7]) @ regime * joint.confidence,
            pg.weight("support", initial=1.1) * joint.support,
            -pg.weight("refuted", initial=6.5) * joint.refuted,
            -pg.weight("misfit", initial=[2.0, 2.9]) @ regime * ft.misfit(predictions, pace, name, joint),
        ]
        step = pg.distance(ft.carried(motion, joint), joint.next) / pg.per_frame(pace.step)
        seen, steady = (1 - joint.hidden) * (1 - joint.next.hidden), pg.per_frame(pace.steadiness)
        moves += [
            -pg.weight("jump", initial=[1.8, 1.6]) @ regime * seen * pg.log(1 + step**2),
            -pg.weight("unseen", initial=0.22) * (1 - seen),
            -(pg.weight("switch", initial=0.68) + pg.weight("steady", initial=[2.3, 6.9]) @ regime * steady)
            * (joint.source != joint.next.source),
        ]

    for parent, child in skeleton.edges:
        a, b = joints[parent], joints[child]
        usual = pg.per_frame(ft.limb_length(predictions, parent, child))
        stretch = (pg.distance(a, b) - usual[0]) / usual[1]
        # A limb that points at the camera looks short, but nothing makes it look long.
        stiffness = pg.weight("long", initial=1.5) * (stretch > 0) + pg.weight("short", initial=0.18) * (stretch < 0)
        terms.append(-stiffness * (1 - a.hidden) * (1 - b.hidden) * pg.log(1 + stretch**2))

    # Sides swap in pairs, and a whole limb at a time.
    sided = {name for pair in skeleton.mirrored for name in pair}
    terms += [-pg.weight("half swap", initial=4.1) * apart(joints[a], joints[b]) for a, b in skeleton.mirrored]
    terms += [
        -pg.weight("limb swap", initial=0.64) * apart(joints[a], joints[b])
        for a, b in skeleton.edges
        if {a, b} <= sided
    ]
    return pg.over_time(pg.Model(*terms), *moves)


@pg.term
def apart(a: pg.Variable, b: pg.Variable) -> pg.Expr:
    """1 if one of the joints takes its mirror's point while the other keeps its own."""
    own, mirror = ft.Source.OWN, ft.Source.MIRROR
    return (a.source == mirror) * (b.source == own) + (a.source == own) * (b.source == mirror)
