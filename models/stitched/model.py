"""Tracking by detection, without labels (Park 2014, equation 4.7): a chain over each frame's N best poses.

A track scores its poses, less the squared distance that their joints jump. A frame may also hold nobody.
"""

from collections.abc import Sequence

import pgmtrack as pg
import pgmtrack.features as ft

ESTIMATE = "mean"  # report each joint's mean under the exact marginals, rather than its place in the best track

MOVING = 1.5  # what a pose gains if all its joints move; chosen on J-HMDB's training clips
ZOOM = 1.2  # finds people from about 90 pixels tall, at over four frames a second
HOPELESS = -1.5  # a frame whose best pose scores less is not decoded
PATIENCE = 50  # candidates that a decoder may look at for each pose; the exact one needs under ten
TEMPERATURE = 0.02  # with which the decoder "sampling" gave the best track scores on the training clips
MOST_POSES = 1000  # the chain holds every pair of them, in every frame of a window


def model(
    skeleton: pg.Skeleton,
    poses: int = 100,
    decoder: str = "exact",
    moving: float = MOVING,
    zoom: float = ZOOM,
    megapixels: float = 0.15,
    detector: str = "parts",
    detector_weights: str | None = None,
) -> pg.Model:
    """The joints are the detector's. Frames of over `megapixels` are made smaller, before the `zoom`."""
    if not (isinstance(poses, int) and 1 <= poses <= MOST_POSES and megapixels > 0):
        raise pg.InputError(
            f"Stitching needs 1 to {MOST_POSES} poses and some megapixels, not {poses} and {megapixels}."
        )
    person = pg.load_detector(detector, detector_weights, zoom=zoom)
    joints, still = person.skeleton.joints, one_frame(person, moving)
    search = {
        "decoder": decoder,
        "threshold": HOPELESS,
        "iteration_limit": PATIENCE * poses,
        "temperature": TEMPERATURE,
    }
    video = pg.Input("video")
    candidates = ft.best_poses(video, still, person.weights, joints, poses, pg.Intersect(), megapixels, **search)
    return chain(candidates, joints)


def one_frame(person: pg.Detector, moving: float = MOVING) -> pg.Model:
    """The detector, with a preference for whoever moves: a doorway can look more like a person than a person does."""
    if not isinstance(person.model, pg.Model) or not person.skeleton.joints:
        raise pg.ModelError('Stitching needs a detector with joints and no alternatives, such as "parts".')
    video, neighbour = pg.Input("video"), pg.Input("neighbour")
    points = [person.model.output(joint) for joint in person.skeleton.joints]
    return person.model + [moving / len(points) * ft.own_motion(video, neighbour, xy) for xy in points]


def chain(candidates: pg.Expr, joints: Sequence[str]) -> pg.Model:
    pose = pg.Variable("pose", candidates)
    # Whether anybody is there rests on the frame's best score, steeply, or a jumpy track would rather vanish.
    nobody = pg.weight("nobody", initial=0) - pg.weight("evident", initial=100, lower=0) * pose.score
    local = pg.where(pose.hidden, nobody, pg.weight("score", initial=10, lower=0) * pose.score)
    squares = ((pose.joints - pose.next.joints) ** 2).sum() / (pose.size * pose.next.size)
    jump = pg.weight("jump", initial=20, lower=0) * squares
    change = pg.weight("change", initial=30, lower=0) * (pose.hidden != pose.next.hidden)
    outputs = {joint: pose.joints[index] for index, joint in enumerate(joints)}
    frame = pg.Model(local, pg.require(~pose.spare), outputs=outputs | {"likelihood": pg.where(pose.hidden, 0, 1)})
    return pg.over_time(frame, -pg.where(pose.hidden | pose.next.hidden, change, jump))
