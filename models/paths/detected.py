"""Tracking by selection as in the paper: paths start at a detector's peaks in every frame, and there are no labels.

It is the stretchable model collapsed in time (equations 2 to 6). The paper's further terms gain nothing on our data, so
they are an option.
"""

from collections.abc import Mapping
from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.paths.features.facing import LOOKS
from pgmtrack_models.stretchable.detected import declare, repulsion, weight

STILL = 0.1  # body sizes: the reach that a path is credited with even if it never moves
PATHS, MOST_PATHS = 64, 300  # exact marginals hold every triple of paths


def unlabelled(
    skeleton: pg.Skeleton,
    paths: int = PATHS,
    seed: int = 0,
    facing: bool = True,
    paper: bool = False,
    detector: Any = None,
    detector_weights: str | None = None,
    zoom: float | None = None,
    megapixels: float = 0.15,
    moving: float = 1.5,
) -> pg.Model:
    """`paths` hypotheses for each joint. Without `facing`, a person is taken to face the camera.

    `paper` adds repulsion and equations 7 to 9. The last five options are those of `pg.joint_source`.
    """
    if not (isinstance(paths, int) and isinstance(seed, int) and 1 <= paths <= MOST_PATHS and seed >= 0):
        raise pg.InputError(f"Without labels, give 1 to {MOST_PATHS} paths and a seed from 0, not {paths} and {seed}.")
    source = pg.joint_source(skeleton, detector, detector_weights, zoom, megapixels, moving)
    seen = source.sight(pg.Input("video"))
    return over_paths(source, sided(seen) if facing and source.by_picture else seen, paper, count=paths, seed=seed)


def sided(seen: pg.Expr) -> pg.Expr:
    return ft.sided(seen, pg.fitted("seen from behind", LOOKS), pg.fitted("turn"))


def over_paths(source: pg.JointSource, seen: pg.Expr, paper: bool = False, **sampling: int) -> pg.Model:
    joints = {name: pg.Variable(name, ft.sighted(seen, name)) for name in source.skeleton.joints}
    unit = 1 / seen.somebody.size
    hypotheses = {name: ft.detected_paths(seen, name, **sampling) for name in joints}
    moving = declare(source, seen, joints, unit)
    if not paper:
        return pg.collapse(moving, hypotheses)
    apart = moving + repulsion(source, seen.scene, joints, unit)
    return pg.collapse(apart, hypotheses) + steadiness(source, seen.scene, joints)


def steadiness(source: pg.JointSource, scene: pg.Expr, joints: Mapping[str, pg.Variable]) -> list[pg.Expr]:
    """Colours should stay the same along a path, the more so the less it moves."""
    reach = {name: (pg.path_reach(joint) / scene.size) ** 2 + STILL**2 for name, joint in joints.items()}
    terms = []
    for name, joint in joints.items():
        change = pg.path_var(ft.colour(scene, joint))
        terms.append(weight(source, "steady", name) * -change)  # equation 7
        terms.append(weight(source, "steady_mover", name) * (-change / reach[name]))  # 8
    for parent, child in source.skeleton.edges:
        change = pg.path_var(ft.colour_between(scene, joints[parent], joints[child], 0.5))
        terms.append(weight(source, "steady_limb", child) * (-change / reach[child]))  # 9
    return terms
