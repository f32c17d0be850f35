"""Frame by frame: a tree of joints over candidates around where the optical flow carries the previous pose.

Each joint should look as it did when labelled and as it did lately, and lie on the subject, off the other
individuals. Each limb should keep its
length and direction, against the label and against the previous frame. The tree is solved exactly in every frame.
What brings a lost limb back: the tips of the whole silhouette are candidates too, and each side keeps to its own.
"""

from numpy.typing import ArrayLike

import pgmtrack as pg
import pgmtrack.features as ft

ESTIMATE = "mean"  # report each joint's mean under the exact marginals, rather than its place in the best pose

# More candidates than usual, since nothing later makes up for a step that falls short. Radii are in body sizes.
RINGS = ((0.016, 6), (0.035, 8), (0.062, 10), (0.1, 12), (0.16, 12), (0.25, 12))
TIPS = 4
SLACK = 1 / 64  # body sizes: a deviation costs its square below this, and its length above
MOST_SWING, MOST_STRETCH = 0.16, 0.06  # body sizes in a frame: more costs no more, so that a lost limb can jump back

# Rows are small to large patches, and columns their colour, pattern and outline. People's labels are too loose to show
# what fine detail is worth, so its weights have lower bounds, chosen on footage of animals (see README.md).
LOOK = [[1.4, 1.3, 0], [0, 1.8, 0], [1.4, 0.9, 19]]
LEAST_LOOK = [[1.4, 1.3, 0], [0, 1.8, 0], [0.0, 0, 0]]
RECENT = [0.9, 0.5, 0]


def model(skeleton: pg.Skeleton, tips: int = TIPS) -> pg.Model:
    """`tips` is the number of the silhouette's tips that the end of each limb may jump to."""
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=pg.Input("previous"))
    joints = {name: pg.Variable(name, candidates(scene, name, skeleton, tips)) for name in skeleton.joints}
    return tracking(scene, joints, skeleton) + sides(scene, joints, skeleton)


def candidates(scene: pg.Expr, name: str, skeleton: pg.Skeleton, tips: int = TIPS) -> pg.Expr:
    near = ft.candidates(scene, name, RINGS)
    return ft.with_tips(scene, near, name, tips) if name in ends(skeleton) else near


def tracking(scene: pg.Expr, joints: dict[str, pg.Variable], skeleton: pg.Skeleton) -> pg.Model:
    """The terms for any candidates."""
    terms = []
    for name, joint in joints.items():
        terms += [
            weight("recent", RECENT, RECENT) @ ft.recent_appearance(scene, joint, name),
            -weight("taken", 14) * ft.taken(scene, joint),
        ]
    for name in ends(skeleton):
        terms += [weight("tip", 14) * ft.labelled_on_tip(scene, name) * ft.on_tip(scene, joints[name])]
    for parent, child in skeleton.edges:
        a, b = joints[parent], joints[child]
        limb, before = b.xy - a.xy, ft.previous_limb(scene, parent, child)
        terms += [
            -stiffness("swing", 24) * pg.minimum(deviation(scene, pg.distance(limb, before)), MOST_SWING),
            -stiffness("stretch", 62) * pg.minimum(deviation(scene, pg.norm(limb) - pg.norm(before)), MOST_STRETCH),
            weight("limb foreground", 7) * ft.limb_foreground(scene, a, b),
            weight("limb end", 1) * ft.limb_colour(scene, a, b, along=[1.3]),
        ]
    return pose(scene, joints, skeleton) + terms


def sides(scene: pg.Expr, joints: dict[str, pg.Variable], skeleton: pg.Skeleton) -> list[pg.Expr]:
    """A limb keeps to its side of the body's axis, and may well lie as its mirror image was labelled."""
    terms = []
    for parent, child in skeleton.edges:
        if skeleton.mirror(child) != child:
            limb, mirrored = joints[child].xy - joints[parent].xy, ft.mirrored_limb(scene, parent, child)
            terms += [
                -stiffness("mirror", 9) * deviation(scene, pg.distance(limb, mirrored)),
                -weight("side", 60) * ft.wrong_side(scene, joints[child], child),
            ]
    return terms


def pose(scene: pg.Expr, joints: dict[str, pg.Variable], skeleton: pg.Skeleton) -> pg.Model:
    """The terms that this model shares with those over time."""
    terms = []
    for name, joint in joints.items():
        terms += [
            weight("look", LOOK, LEAST_LOOK) @ ft.appearance(scene, joint, name),
            weight("foreground", 4) * ft.foreground(scene, joint),
            weight("moving", 8) * ft.moving(scene, joint),
            -weight("crowding", 8) * ft.crowding(scene, joint, name),
        ]
    for parent, child in skeleton.edges:
        limb, labelled = joints[child].xy - joints[parent].xy, ft.labelled_limb(scene, parent, child)
        terms += [
            -stiffness("direction", 20) * deviation(scene, pg.distance(limb, labelled)),
            -stiffness("length", 27) * deviation(scene, pg.norm(limb) - pg.norm(labelled)),
        ]
    names = list(joints)
    likelihood = ft.presence(scene, names) * ft.tip_found(scene, names) * ft.extended(scene, names) * ft.alone(scene)
    return pg.Model(*terms, outputs={**joints, "likelihood": pg.per_frame(likelihood)})


def ends(skeleton: pg.Skeleton) -> list[str]:
    """The joints that end a limb and begin none."""
    parents = {parent for parent, _ in skeleton.edges}
    return [child for _, child in skeleton.edges if child not in parents]


def weight(key: str, initial: ArrayLike, lower: ArrayLike = 0) -> pg.Expr:
    return pg.weight(key, initial=initial, lower=lower)


def stiffness(key: str, most: float) -> pg.Expr:
    """People alone would ask for stiffer limbs than a mouse has. The upper bound was chosen on footage of animals."""
    return pg.weight(key, initial=most, lower=0, upper=most)


@pg.term
def deviation(scene: pg.Expr, pixels: pg.Expr) -> pg.Expr:
    return pg.sqrt(pixels**2 / scene.size**2 + SLACK**2)
