"""Frame by frame: a tree of joints over candidates around where the optical flow carries the previous pose.

Each joint should look as it did when labelled and as it did lately, and lie on the subject, off the other
individuals. Each limb should keep its
length and direction, against the label and against the previous frame. The tree is solved exactly in every frame.
"""

from numpy.typing import ArrayLike

import pgmtrack as pg
import pgmtrack.features as ft

ESTIMATE = "mean"  # report each joint's mean under the exact marginals, rather than its place in the best pose

# More candidates than usual, since nothing later makes up for a step that falls short. Radii are in body sizes.
RINGS = ((0.016, 6), (0.035, 8), (0.062, 10), (0.1, 12), (0.16, 12), (0.25, 12))
SLACK = 1 / 64  # body sizes: a deviation costs its square below this, and its length above

# Rows are small to large patches, and columns their colour, pattern and outline. People's labels are too loose to show
# what fine detail is worth, so its weights have lower bounds, chosen on footage of animals (see README.md).
LOOK = [[1.4, 1.3, 0], [0, 1.8, 0], [1.4, 0.9, 19]]
LEAST_LOOK = [[1.4, 1.3, 0], [0, 1.8, 0], [0.0, 0, 0]]
RECENT = [1.8, 1, 0]


def model(skeleton: pg.Skeleton) -> pg.Model:
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=pg.Input("previous"))
    joints = {name: pg.Variable(name, ft.candidates(scene, name, RINGS)) for name in skeleton.joints}
    return tracking(scene, joints, skeleton)


def tracking(scene: pg.Expr, joints: dict[str, pg.Variable], skeleton: pg.Skeleton) -> pg.Model:
    """All the terms, for any candidates."""
    terms = []
    for name, joint in joints.items():
        terms += [
            weight("recent", RECENT, RECENT) @ ft.recent_appearance(scene, joint, name),
            -weight("taken", 14) * ft.taken(scene, joint),
        ]
    for parent, child in skeleton.edges:
        a, b = joints[parent], joints[child]
        limb, before = b.xy - a.xy, ft.previous_limb(scene, parent, child)
        terms += [
            -stiffness("swing", 24) * deviation(scene, pg.distance(limb, before)),
            -stiffness("stretch", 62) * deviation(scene, pg.norm(limb) - pg.norm(before)),
            weight("limb foreground", 5) * ft.limb_foreground(scene, a, b),
            weight("limb end", 1) * ft.limb_colour(scene, a, b, along=[1.3]),
        ]
    return pose(scene, joints, skeleton) + terms


def pose(scene: pg.Expr, joints: dict[str, pg.Variable], skeleton: pg.Skeleton) -> pg.Model:
    """The terms that this model shares with those over time."""
    terms = []
    for name, joint in joints.items():
        terms += [
            weight("look", LOOK, LEAST_LOOK) @ ft.appearance(scene, joint, name),
            weight("foreground", 4) * ft.foreground(scene, joint),
            weight("moving", 8) * ft.moving(scene, joint),
            -weight("crowding", 3) * ft.crowding(scene, joint, name),
        ]
    for parent, child in skeleton.edges:
        limb, labelled = joints[child].xy - joints[parent].xy, ft.labelled_limb(scene, parent, child)
        terms += [
            -stiffness("direction", 20) * deviation(scene, pg.distance(limb, labelled)),
            -stiffness("length", 27) * deviation(scene, pg.norm(limb) - pg.norm(labelled)),
        ]
    likelihood = pg.per_frame(ft.presence(scene, list(joints))) * pg.per_frame(ft.alone(scene))
    return pg.Model(*terms, outputs={**joints, "likelihood": likelihood})


def weight(key: str, initial: ArrayLike, lower: ArrayLike = 0) -> pg.Expr:
    return pg.weight(key, initial=initial, lower=lower)


def stiffness(key: str, most: float) -> pg.Expr:
    """People alone would ask for stiffer limbs than a mouse has. The upper bound was chosen on footage of animals."""
    return pg.weight(key, initial=most, lower=0, upper=most)


@pg.term
def deviation(scene: pg.Expr, pixels: pg.Expr) -> pg.Expr:
    return pg.sqrt(pixels**2 / scene.size**2 + SLACK**2)
