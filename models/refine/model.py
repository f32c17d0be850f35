"""Selection: which of the estimator's points is each joint's, if any.

In each frame a joint keeps its prediction, takes another (its mirror joint's, another animal's, or a further guess),
or is hidden. A network scores each from the skeleton, nearby frames and the pins. Errors last, so a change of source
has a price, which the network lowers at a jump. Each joint is a chain, and its probabilities are exact. The answer
goes on to the models in smoothing.py and calibration.py; README.md says where the weights come from.
"""

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack_models.refine.features.network import of_stage, shipped
from pgmtrack_models.refine.finishing import finish_window as finish_window
from pgmtrack_models.refine.migration import migrate_weights as migrate_weights
from pgmtrack_models.refine.preparing import prepare_predictions as prepare_predictions


def model(skeleton: pg.Skeleton) -> pg.Model:
    predictions, arrays = pg.Input("predictions"), of_stage(shipped(), "select")
    network = {name: pg.fitted(("select", "network", name), initial=array) for name, array in arrays.items()}
    candidates = ft.judged_candidates(predictions, ft.joint_motion(predictions, pg.Input("video")), network)
    return chains([pg.Variable(name, ft.repairs(predictions, candidates, name)) for name in skeleton.joints])


def chains(joints: list[pg.Variable]) -> pg.Model:
    pose = pg.Model(*(choice(joint, joint.merit) for joint in joints))
    return pg.over_time(pose, *(continuity(joint, joint.leave + joint.next.enter) for joint in joints))


def choice(joint: pg.Variable, merit: pg.Expr) -> pg.Expr:
    cues = weight("confidence") * joint.confidence + weight("support") * joint.support - weight("misfit") * joint.misfit
    return pg.require(joint.allowed) + merit + cues - weight("source")[joint.source]


def continuity(joint: pg.Variable, price: pg.Expr) -> pg.Expr:
    seen, step = (1 - joint.hidden) * (1 - joint.next.hidden), pg.distance(joint.carried, joint.next) / joint.step
    switch = (joint.source != joint.next.source) * (price + weight("switch"))
    return -switch - weight("jump") * seen * pg.log(1 + step**2)


def weight(name: str) -> pg.Expr:
    return pg.weight(("select", name), initial=shipped()["select", name])
