"""Tracking by selection (Tokola et al. 2013): one whole path for each joint, chosen among sampled hypotheses.

It is the stretchable model collapsed in time (equations 2 to 6), plus terms that only whole paths allow (7 to 9). On
two shoulders, elbows and wrists the graph is the paper's figure-eight. The answer is exact over the hypotheses.
This form starts from labels, and detected.py has the one that starts from a detector.
"""

from collections import defaultdict

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.paths.detected import STILL
from pgmtrack_models.paths.detected import unlabelled as unlabelled

online, stretchable = (pg.load_model(name).module for name in ("online", "stretchable"))
weight = online.weight

UNLABELLED_ESTIMATE = "mode"

ALONG = (0.25, 0.5, 0.75)  # the points of a limb whose colour should stay the same
CUES = (30, 0.4, 20, 0.1)  # about the mean of those fitted on J-HMDB, for a kind of joint that has none


def model(skeleton: pg.Skeleton, paths: int = 300, seed: int = 0) -> pg.Model:
    """`paths` hypotheses for each joint, and half as many for a shoulder. The paper has 2,000."""
    scene, joints, moving = stretchable.declare(skeleton)
    hypotheses = {}
    for name, joint in joints.items():
        look = pg.constant(online.LOOK) @ ft.appearance(scene, joint, name)
        count = (paths + 1) // 2 if "shoulder" in name.lower() else paths
        cues = pg.fitted(("cues", kind(name, skeleton)), 4, CUES)
        hypotheses[joint] = ft.sampled_paths(scene, joint, look, count, cues, seed)

    def squared_reach(joint: pg.Variable) -> pg.Expr:
        return (pg.path_reach(joint) / scene.size) ** 2 + STILL**2

    terms = [-weight("steady", 20) * pg.path_var(ft.colour(scene, joint)) for joint in joints.values()]  # equation 7
    for hand in (joints[name] for name in stretchable.extremities(skeleton)):
        terms.append(-weight("steady hand", 2) * pg.path_var(ft.colour(scene, hand)) / squared_reach(hand))  # 8
    for a, b in ((joints[parent], joints[child]) for parent, child in skeleton.edges):
        variance = sum(pg.path_var(ft.colour_between(scene, a, b, along)) for along in ALONG)
        terms.append(-weight("steady limb", 1) * variance / squared_reach(b))  # 9
    return pg.collapse(moving, hypotheses) + terms


def initialise(examples: list[pg.Example], skeleton: pg.Skeleton, **options: int) -> pg.Start:
    """The cues of each kind of joint, from the steps that the true joints take."""
    tracks = defaultdict(list)
    for example in examples:
        video, labels, predictions = (example.inputs[name] for name in ("video", "labels", "predictions"))
        scene = ft.scene(video, labels, skeleton, predictions)
        for name, truth in (example.truth or {}).items():
            tracks["cues", kind(name, skeleton)].append((scene, ft.candidates(scene, name), truth))
    return pg.Start({key: ft.fit_cues(own) for key, own in tracks.items()}, examples, options)


def kind(joint: str, skeleton: pg.Skeleton) -> str:
    """Mirrored joints share their cues, under the left one's name."""
    return {right: left for left, right in skeleton.mirrored}.get(joint, joint)
