"""The stretchable model without labels: its candidates are a detector's peaks, anywhere on the subject.

Each kind of detector has its own weights, and within those each kind of joint.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft

SLACK = 0.03  # body sizes: a deviation costs its square below this, and its length above
ROOM = 0.25  # body sizes: mirrored joints that are closer repel


def unlabelled(
    skeleton: pg.Skeleton,
    detector: Any = None,
    detector_weights: str | None = None,
    zoom: float | None = None,
    megapixels: float = 0.15,
    moving: float = 1.5,
) -> pg.Model:
    """The options are those of `pg.joint_source`."""
    source = pg.joint_source(skeleton, detector, detector_weights, zoom, megapixels, moving)
    return over_peaks(source, source.sight(pg.Input("video")))


def over_peaks(source: pg.JointSource, seen: pg.Expr) -> pg.Model:
    joints = {name: pg.Variable(name, ft.sighted(seen, name)) for name in source.skeleton.joints}
    real = [pg.require(~joint.spare) for joint in joints.values()]
    return declare(source, seen, joints) + repulsion(source, seen.scene, joints) + real


def declare(source: pg.JointSource, seen: pg.Expr, joints: Mapping[str, pg.Variable], unit: Any = 1) -> pg.Model:
    """Equation 1 without its repulsion, for any candidates. Each frame counts `unit`."""
    skeleton, scene, terms = source.skeleton, seen.scene, list[pg.Expr]()

    def add(joint: str, **named: pg.Expr) -> None:
        terms.extend(weight(source, name, joint) * (unit * term) for name, term in named.items())

    def deviation(pixels: pg.Expr) -> pg.Expr:
        return pg.sqrt(pixels**2 / scene.size**2 + SLACK**2)

    for name, joint in joints.items():
        heat, mirrored = ft.heat(seen.heat, joint, name), ft.heat(seen.heat, joint, skeleton.mirror(name))
        add(name, heat=heat, peak=pg.exp(heat / 2), either_side=pg.maximum(heat, mirrored))
        add(name, foreground=ft.foreground(scene, joint), moving=ft.moving(scene, joint))
        add(name, hand=ft.flow_gradient(scene, joint))
        add(name, flow=-deviation(pg.distance(joint, joint.next.xy - ft.flow(scene, joint.next))))
    for parent, child in skeleton.edges:
        a, b = joints[parent], joints[child]
        add(child, length=-deviation(pg.distance(a, b) - seen.lengths[parent, child]))
        if source.kind == "parts":
            add(child, limb=ft.heat_between(seen.heat, a, b))
        if source.kind == "network":
            add(child, to_child=-deviation(pg.distance(a.xy + ft.to_other_end(seen, a, parent, child), b)))
            add(child, to_parent=-deviation(pg.distance(b.xy + ft.to_other_end(seen, b, child, parent), a)))
    outputs = {name: pg.where(pg.per_frame(seen.shown[name]), joint.xy, np.nan) for name, joint in joints.items()}
    return pg.over_time(pg.Model(outputs=outputs | {"likelihood": pg.per_frame(seen.found)}), *terms)


def repulsion(
    source: pg.JointSource, scene: pg.Expr, joints: Mapping[str, pg.Variable], unit: Any = 1
) -> list[pg.Expr]:
    pairs = [(left, right) for left, right in source.skeleton.mirrored if kind(left, source.skeleton) != "trunk"]
    near = {left: 1 - pg.distance(joints[left], joints[right]) / (ROOM * scene.size) for left, right in pairs}
    return [weight(source, "repel", left) * (unit * -pg.maximum(own, 0)) for left, own in near.items()]


def weight(source: pg.JointSource, name: str, joint: str) -> pg.Expr:
    return pg.weight((source.kind, name, kind(joint, source.skeleton)))


def kind(joint: str, skeleton: pg.Skeleton) -> str:
    """The "end" of a limb that has a mirror image, the "middle" joint before it, or the "trunk"."""
    ends = {name for pair in skeleton.mirrored for name in pair} - {parent for parent, _ in skeleton.edges}
    return "end" if joint in ends else "middle" if any((joint, end) in skeleton.edges for end in ends) else "trunk"
