"""Where a joint may be, and where the labelled and the previous pose would put it."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, term
from pgmtrack.dsl.functions import per_frame
from pgmtrack.errors import ModelError
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import Subject, as_complex, as_points, unit
from pgmtrack.graph.states import States

# Radius in body sizes, and number of points. Chosen on the J-HMDB training clips.
RINGS = ((0.02, 6), (0.047, 8), (0.086, 10), (0.14, 10), (0.23, 12))
OPENING = 6  # frames from a label until the rings have their full size
PERSONAL_SPACE = 0.1  # body sizes
COLLAPSED = 0.48  # of a limb's labelled length: about half of the joints on a limb so short are wrong
SHORTEST = 0.03  # body sizes, added to both lengths, since that of a tiny limb is mostly noise
OTHERS_SPACE = 0.15  # the same, around another individual's joint


@feature
def candidates(scene: Scene, joint: str, rings: Sequence[tuple[float, int]] = RINGS) -> States:
    """A domain: the place where the scene expects the joint, then `rings` around it, each (body sizes, points).

    They lie closer together near the centre, so in a sum over states they are also a prior on the joint's motion.
    Towards a frame in which the joint is labelled, the rings shrink to the label.
    """
    place, offsets = scene.place(joint), scene.size * _ring_offsets(tuple(rings))
    if scene.labelled is not None and scene.labelled[:, place].any():
        gaps = np.abs(np.arange(len(scene.frames))[:, None] - np.flatnonzero(scene.labelled[:, place])).min(axis=1)
        offsets = offsets * np.minimum(gaps / OPENING, 1, dtype=np.float32)[:, None, None]
    return States(xy=scene.guide[:, place, None] + offsets)


@feature
def expected(scene: Scene, joint: str) -> np.ndarray:
    """(frames, 2): where the scene expects the joint. In a term, wrap it in `pg.per_frame`."""
    return scene.guide[:, scene.place(joint)]


@feature
def crowding(scene: Scene, points: Points, joint: str) -> np.ndarray:
    """About how many other joints are expected at each point, of those that were apart from this one when labelled."""
    others = as_complex(scene.guide)[:, None, scene.subject.distances[scene.place(joint)] > PERSONAL_SPACE]
    sharpness = -1 / (PERSONAL_SPACE * scene.size) ** 2

    def count(xy: np.ndarray) -> np.ndarray:
        return np.exp(np.square(np.abs(as_complex(xy)[:, :, None] - others)) * sharpness).sum(axis=2)

    return scene.by_place(points, count)


@feature
def taken(scene: Scene, points: Points) -> np.ndarray:
    """From 0 to 1: how near each point is to a joint of another individual, and how sure that joint is."""
    xy = scene.points(points)
    if scene.previous is None or not len(others := scene.previous.others):
        return np.zeros(xy.shape[:2], np.float32)
    distances = np.abs(as_complex(xy)[:, :, None] - as_complex(others[:, :2])) / (OTHERS_SPACE * scene.size)
    return (others[:, 2] * np.exp(-np.square(distances.clip(max=8)))).max(axis=2).astype(np.float32)


@feature
def alone(scene: Scene) -> np.ndarray:
    """(frames, 1): 1, unless most of the expected pose lies on other individuals, and 0 if all of it does."""
    return 1 - taken(scene, scene.guide).mean(axis=1, keepdims=True) ** 2


@feature
def extended(scene: Scene, joints: Sequence[str]) -> np.ndarray:
    """(frames, joints): about 1, and near 0 for a joint whose limb has collapsed, as one does that is being covered."""
    parents, children = scene.subject.limbs.T
    guide, shares = as_complex(scene.guide) / scene.size, np.ones(scene.guide.shape[:2])
    lengths = np.abs(guide[:, children] - guide[:, parents]), scene.subject.distances[parents, children]
    shares[:, children] = (lengths[0] + SHORTEST) / (lengths[1] + SHORTEST)
    return 1 / (1 + (COLLAPSED / shares[:, [scene.place(joint) for joint in joints]]) ** 8)


@feature
def wrong_side(scene: Scene, points: Points, joint: str) -> np.ndarray:
    """How many body sizes each point lies across the body's axis, or further across it than the joint was labelled.

    It is scaled by how well that axis parts left from right in the labels, so it is near 0 for a subject in profile.
    """
    subject = scene.subject
    sides, slack = subject.labels.frame.derived((wrong_side, subject.key), lambda: _sides(subject))
    middle, across = as_complex(scene.guide) @ subject.centring, np.conj(scene.turns[0] * subject.axis) / scene.size
    offsets = ((as_complex(scene.points(points)) - middle[:, None]) * across[:, None]).imag
    return np.maximum(slack[scene.place(joint)] - sides[scene.place(joint)] * offsets, 0, dtype=np.float32)


def _sides(subject: Subject) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's side of the axis, from -1 to 1; and its labelled offset to that side, where that is negative."""
    places = as_complex(subject.labels.xy) / subject.size
    offsets, sides = ((places - subject.centring @ places) / subject.axis).imag, np.zeros(len(places))
    left, right = offsets[subject.pairs.T]
    sides[subject.pairs] = np.array([1, -1]) * (left - right).sum() / (np.abs(offsets[subject.pairs]).sum() + 1e-3)
    return sides, np.minimum(sides * offsets, 0)


@term
def mirrored_limb(scene: Expr, parent: str, child: str) -> Expr:
    """Like `labelled_limb`, for the same limb on the other side, reflected in the body's axis."""
    return per_frame(_limb(_mirrored_shape(scene), scene, parent, child))


@term
def labelled_limb(scene: Expr, parent: str, child: str) -> Expr:
    """The vector from parent to child as it was labelled, turned with the whole body."""
    return per_frame(_limb(_labelled_shape(scene), scene, parent, child))


@term
def previous_limb(scene: Expr, parent: str, child: str) -> Expr:
    """The vector from parent to child in the previous pose, turned with the whole body."""
    return per_frame(_limb(_previous_shape(scene), scene, parent, child))


@feature
def _labelled_shape(scene: Scene) -> np.ndarray:
    return as_points(scene.turns[0][:, None] * as_complex(scene.subject.labels.xy))


@feature
def _mirrored_shape(scene: Scene) -> np.ndarray:
    subject = scene.subject
    return as_points(scene.turns[0][:, None] * subject.axis**2 * np.conj(as_complex(subject.labels.xy))[subject.mirror])


@feature
def _previous_shape(scene: Scene) -> np.ndarray:
    if scene.previous is None:
        raise ModelError('ft.previous_limb needs a scene with near=pg.Input("previous").')
    before = as_complex(scene.previous.xy)[[scene.previous.place(joint) for joint in scene.subject.labels.joints]]
    return as_points(unit(as_complex(scene.guide) @ np.conj(before - before.mean()))[:, None] * before)


@feature
def _limb(shape: np.ndarray, scene: Scene, parent: str, child: str) -> np.ndarray:
    return shape[:, scene.place(child)] - shape[:, scene.place(parent)]


@cache
def _ring_offsets(rings: tuple[tuple[float, int], ...]) -> np.ndarray:
    circles = [radius * np.exp(2j * np.pi * (np.arange(n) + i / 2) / n) for i, (radius, n) in enumerate(rings)]
    return as_points(np.concatenate([[0], *circles]))
