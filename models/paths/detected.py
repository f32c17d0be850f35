"""Tracking by selection as in the paper: paths start at a detector's peaks in every frame, and there are no labels.

It is the stretchable model collapsed in time (equations 2 to 6), plus the terms that only whole paths allow.
"""

from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.paths.features.facing import LOOKS
from pgmtrack_models.stretchable.detected import SLACK, declare, weight

STILL = 0.1  # body sizes: the reach that a path is credited with even if it never moves
PATHS, MOST_PATHS = 64, 300  # exact marginals hold every triple of paths


def unlabelled(
    skeleton: pg.Skeleton,
    paths: int = PATHS,
    seed: int = 0,
    facing: bool = True,
    detector: Any = None,
    detector_weights: str | None = None,
    zoom: float | None = None,
    megapixels: float = 0.15,
    moving: float = 1.5,
) -> pg.Model:
    """`paths` hypotheses for each joint. Without `facing`, a person is taken to face the camera.

    The last five options are those of `pg.joint_source`.
    """
    if not (isinstance(paths, int) and isinstance(seed, int) and 1 <= paths <= MOST_PATHS and seed >= 0):
        raise pg.InputError(f"Without labels, give 1 to {MOST_PATHS} paths and a seed from 0, not {paths} and {seed}.")
    source = pg.joint_source(skeleton, detector, detector_weights, zoom, megapixels, moving)
    seen = source.sight(pg.Input("video"))
    return over_paths(source, sided(seen) if facing and source.by_picture else seen, count=paths, seed=seed)


def sided(seen: pg.Expr) -> pg.Expr:
    return ft.sided(seen, pg.fitted("seen from behind", LOOKS), pg.fitted("turn"))


def over_paths(source: pg.JointSource, seen: pg.Expr, **sampling: int) -> pg.Model:
    skeleton, scene, terms = source.skeleton, seen.scene, list[pg.Expr]()
    joints = {name: pg.Variable(name, ft.sighted(seen, name)) for name in skeleton.joints}

    def add(joint: str, **named: pg.Expr) -> None:
        terms.extend(weight(source, name, joint) * term for name, term in named.items())

    def squared_reach(joint: pg.Variable) -> pg.Expr:
        return (pg.path_reach(joint) / scene.size) ** 2 + STILL**2

    for name, joint in joints.items():
        change = pg.path_var(ft.colour(scene, joint))
        add(name, steady=-change, steady_mover=-change / squared_reach(joint))  # equations 7 and 8
    for parent, child in skeleton.edges:
        a, b = joints[parent], joints[child]
        add(child, steady_limb=-pg.path_var(ft.colour_between(scene, a, b, 0.5)) / squared_reach(b))  # 9
        add(child, rigid=-pg.sqrt(pg.path_var(pg.distance(a, b)) / scene.size**2 + SLACK**2))
    hypotheses = {name: ft.detected_paths(seen, name, **sampling) for name in joints}
    return pg.collapse(declare(source, seen, joints, 1 / seen.somebody.size), hypotheses) + terms
