"""How a place looks: its colour, whether that is the subject's, and its likeness to a labelled joint or limb."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgmtrack.data.pose import Pose
from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, kernel, term
from pgmtrack.dsl.functions import minimum, per_frame, vector
from pgmtrack.dsl.variables import Variable
from pgmtrack.errors import ModelError
from pgmtrack.features.maps.patch_kernels import CUES, SIDE, Point, compare_patches, pixel_between
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import COLOUR_UNITS, STEPS, read

MEDIUM, COARSE = 1, 2
FOREGROUND = 3  # the channel after the colours
HIDDEN_LOSS = 0.55  # of foreground; few joints that are right in the J-HMDB training clips lose this much
LEAST_CONTRAST = 0.1  # a labelled pose that stands out less says nothing about being lost
LOST_CONTRAST = 0.3  # of the labelled pose's; tracks of the J-HMDB training clips nearly always keep over 0.5


@feature
def colour(scene: Scene, points: Points) -> np.ndarray:
    """(frames, states, 3): Lab, in units where a difference of 1 is clearly another colour."""
    return scene.read(scene.pictures[MEDIUM], points)[..., :FOREGROUND]


@feature
def foreground(scene: Scene, points: Points) -> np.ndarray:
    """From 0 to 1: how much the colours around each point are the subject's rather than the background's."""
    return scene.read(scene.pictures[COARSE], points)[..., FOREGROUND]


@feature
def presence(scene: Scene, joints: Sequence[str]) -> np.ndarray:
    """(frames, joints), from 0 to 1: whether each is still on the subject's colours, where the scene expects it.

    It is near 0 for a joint that is covered, and for all once the pose no longer stands out from the background.
    """
    subject, places = scene.subject, [scene.place(joint) for joint in joints]
    labelled = subject.templates[COARSE][places, SIDE * SIDE // 2, FOREGROUND]
    loss = labelled - foreground(scene, scene.guide[:, places])
    visible = 1 / (1 + (loss.clip(0) / HIDDEN_LOSS) ** 6)
    if subject.labelled_contrast < LEAST_CONTRAST:
        return visible
    shown = zip(scene.pictures[COARSE], scene.views, scene.guide, strict=True)
    shares = np.array([subject.contrast(*each) for each in shown]) / subject.labelled_contrast
    return visible * (1 - 1 / (1 + (shares[:, None].clip(0) / LOST_CONTRAST) ** 6))


@feature
def appearance(scene: Scene, points: Points, joint: str) -> np.ndarray:
    """(frames, states, 3, 3): the likeness of each point's patch to the labelled joint's, turned with its limbs.

    The rows are patches 0.08, 0.19 and 0.34 body sizes wide. The columns compare colour, the pattern of light and dark,
    and the foreground's outline. Higher is more alike.
    """
    place = scene.place(joint)

    def compare(xy: np.ndarray) -> np.ndarray:
        likeness = np.empty((*xy.shape[:2], len(STEPS), CUES), np.float32)
        for scale, templates in enumerate(scene.subject.templates):
            likeness[:, :, scale] = _compare(scene, xy, place, scale, templates[place])
        return likeness

    return scene.by_place(points, compare)


@term
def recent_appearance(scene: Expr, points: Any, joint: str) -> Expr:
    """Like the middle row of `appearance`, against the joint's mean patch in the last few poses."""
    return _recent_likeness(scene, points, joint, _recent_templates(scene))


@term
def colour_between(scene: Expr, a: Variable, b: Variable, along: float) -> Expr:
    """The colour a fraction `along` the way from a to b."""
    return vector(*(_channel(*_limb(scene, a, b), along, channel) for channel in range(FOREGROUND)))


@term
def limb_colour(scene: Expr, a: Variable, b: Variable, along: Sequence[float] = (0.25, 0.5, 0.75)) -> Expr:
    """From -1 to 0: how like the labelled limb's the colours are, at fractions `along` it. Above 1 is past b."""
    changes = [_colour_change(*_limb(scene, a, b), at, _labelled_colour(scene, a.name, b.name, at)) for at in along]
    return sum(changes[1:], changes[0]) / -len(along)


@term
def limb_foreground(scene: Expr, a: Variable, b: Variable, along: Sequence[float] = (0.33, 0.67)) -> Expr:
    """From 0 to 1: how much the colours at fractions `along` the way from a to b are the subject's."""
    return minimum(sum(_channel(*_limb(scene, a, b), at, FOREGROUND) for at in along) / len(along), 1)  # a tight bound


def _compare(scene: Scene, xy: np.ndarray, place: int, scale: int, template: np.ndarray) -> np.ndarray:
    steps = scene.turns[1][:, place] * STEPS[scale]
    return compare_patches(scene.pictures[scale], scene.subject.zoom, scene.shifts, xy, steps, template)


@feature
def _recent_likeness(scene: Scene, points: Points, joint: str, templates: np.ndarray) -> np.ndarray:
    place = scene.place(joint)
    return _compare(scene, scene.points(points), place, MEDIUM, templates[place])


@feature
def _recent_templates(scene: Scene) -> np.ndarray:
    if scene.previous is None:
        raise ModelError('ft.recent_appearance needs a scene with near=pg.Input("previous").')
    return np.mean([_patches(scene, pose) for pose in (*scene.previous.earlier, scene.previous)], axis=0)


def _patches(scene: Scene, pose: Pose) -> np.ndarray:
    subject = scene.subject

    def compute() -> np.ndarray:
        xy = pose.xy[None, [pose.place(joint) for joint in subject.labels.joints]]
        ordered = Pose(pose.frame, subject.labels.joints, xy[0])
        return subject.patches(ordered, subject.views(xy)[0], MEDIUM, subject.turns(xy)[1][0])

    return pose.frame.derived(("patches", subject.key, pose.xy.tobytes()), compute)


@feature
def _labelled_colour(scene: Scene, a: str, b: str, along: float) -> np.ndarray:
    subject, labels = scene.subject, scene.subject.labels

    def compute() -> np.ndarray:
        point = (1 - along) * labels[a].xy + along * labels[b].xy
        return read(subject.picture(labels.frame, subject.view, MEDIUM), subject.view, point)[:FOREGROUND]

    return labels.frame.derived(("limb colour", a, b, along), compute)


def _limb(scene: Expr, a: Variable, b: Variable) -> tuple[Expr, Expr, Expr]:
    """What the kernels below take first: a picture, and two points in it."""
    return per_frame(_medium_pictures(scene)), _in_view(scene, a), _in_view(scene, b)


@feature
def _medium_pictures(scene: Scene) -> np.ndarray:
    return scene.pictures[MEDIUM]


@feature
def _in_view(scene: Scene, points: Points) -> np.ndarray:
    return scene.subject.zoom * scene.points(points) + scene.shifts[:, None]


@kernel(range=(0, 255 * max(COLOUR_UNITS)))
def _channel(picture: np.ndarray, a: Point, b: Point, along: float, channel: int) -> float:
    row, column = pixel_between(picture, a, b, along)
    return picture[row, column, int(channel)]


@kernel(range=(0, 1))
def _colour_change(picture: np.ndarray, a: Point, b: Point, along: float, was: tuple[float, float, float]) -> float:
    row, column = pixel_between(picture, a, b, along)
    change = abs(picture[row, column, 0] - was[0]) + abs(picture[row, column, 1] - was[1])
    return min(change + abs(picture[row, column, 2] - was[2]), 1)
