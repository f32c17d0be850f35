"""Tracking with a pretrained network's evidence. It needs the extra `deep`.

With labels it is the default tracker, plus each joint's and limb's likeness to the labelled and the recent frames in
the network's map; for people, also joint templates fitted on J-HMDB. Without labels it finds a person, pools the
templates' answers over time along the optical flow, and puts a tree on them. Every tree is solved exactly.
"""

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.deep.sighting import sight as sight

online = pg.load_model("online").module
weight = online.weight  # the starting values below were chosen on training clips that the templates had not seen

ESTIMATE = "mean"  # report each joint's mean under the exact marginals, rather than its place in the best pose

SIDES = ("right", "left")
CHAINS = [("neck", f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist") for side in SIDES]
CHAINS += [("belly", f"{side}_hip", f"{side}_knee", f"{side}_ankle") for side in SIDES]
PERSON = pg.Skeleton.from_edges(
    [("neck", "head"), ("neck", "belly"), *(chain[at : at + 2] for chain in CHAINS for at in range(3))]
)
BACKBONE, CHANNELS, FINGERPRINT = "facebook/dinov2-small", 1152, 319382.7  # what the templates were fitted on
FLOOR = 1e-4  # a probability below which a heat map is not believed
SLACK = 0.03  # body sizes: a limb's end that is off by less costs the square of that


def model(skeleton: pg.Skeleton, backbone: str = BACKBONE, templates: bool = True) -> pg.Model:
    """`backbone` is a name on the Hugging Face hub, or a folder. `templates` are those for human joints."""
    human = ft.templated(skeleton.joints, PERSON.joints) if has_templates(backbone) and templates else {}
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=pg.Input("previous"))
    maps = ft.network_maps(scene, backbone)
    labelled, recent = ft.likeness(scene, maps), ft.recent_likeness(scene, maps)
    person = ft.template_maps(scene, maps, ft.readout(PERSON, CHANNELS))
    joints, terms = {}, []
    for name in skeleton.joints:
        places = ft.with_peaks(online.candidates(scene, name, skeleton), person if name in human else labelled, name)
        joint = joints[name] = pg.Variable(name, places)
        terms += [weight("likeness", 7) * ft.heat(labelled, joint, name)]
        terms += [weight("recent likeness", 5) * ft.heat(recent, joint, name)]
        terms += [weight("templates", 15) * ft.heat(person, joint, name)] if name in human else []
    terms += [weight("limb likeness", 8) * ft.heat_between(labelled, joints[a], joints[b]) for a, b in skeleton.edges]
    terms += [] if human else online.sides(scene, joints, skeleton)  # the templates know better: a person may turn
    return online.tracking(scene, joints, skeleton) + terms


def unlabelled(skeleton: pg.Skeleton, backbone: str = BACKBONE, zoom: float = 1.0) -> pg.Model:
    """A `zoom` of up to 4 finds smaller people."""
    if not has_templates(backbone):
        raise pg.InputError(f'Without labels, "deep" needs {BACKBONE}, which "{backbone}" is not. Give --labels.')
    if strange := [name for name in skeleton.joints if name not in PERSON.joints]:
        raise pg.InputError(f'Without labels, "deep" has no joint "{strange[0]}". Give --labels, or no --skeleton.')
    video, readout = pg.Input("video"), ft.readout(PERSON, CHANNELS)
    found = ft.joint_answers(ft.found_maps(video, readout, backbone, zoom), readout)
    pooled, size, seen = ft.pooled_heat(found.joints, video), pg.per_frame(found.size), pg.per_frame(found.seen)
    joints = {name: pg.Variable(name, ft.heat_cells(pooled, name)) for name in PERSON.joints}
    terms = []
    for name, joint in joints.items():
        # One frame tells where a wrist is far better than whose it is, so sides are left to the pooled maps.
        either = ft.heat(found.joints, joint, name) + ft.heat(found.joints, joint, PERSON.mirror(name))
        terms += [weight("pooled", 1.5) * pg.log(FLOOR + joint.score), weight("own", 0.5) * pg.log(FLOOR + either)]
    for parent, child in PERSON.edges:
        for key, strength, a, b in (("to child", 6, parent, child), ("to parent", 4, child, parent)):
            miss = pg.distance(ft.limb_end(found, joints[a], a, b), joints[b]) / size
            terms += [-weight(key, strength) * pg.sqrt(miss**2 + SLACK**2)]
    somebody = pg.per_frame(found.somebody)
    outputs = {name: pg.where(somebody, joint.xy, np.nan) for name, joint in joints.items()}
    return pg.over_time(pg.Model(*terms, outputs=outputs | {"likelihood": pg.where(somebody, seen, 0)}))


def has_templates(backbone: str) -> bool:
    """On the CPU, since a model is declared before its device is chosen."""
    return abs(ft.load_backbone(backbone, "cpu").fingerprint - FINGERPRINT) < 1
