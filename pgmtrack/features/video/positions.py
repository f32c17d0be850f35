"""Where a joint may be, and where the labelled and the previous pose would put it."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, term
from pgmtrack.dsl.functions import per_frame
from pgmtrack.errors import ModelError
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import as_complex, as_points, unit
from pgmtrack.graph.states import States

# Radius in body sizes, and number of points. Chosen on the J-HMDB training clips.
RINGS = ((0.02, 6), (0.047, 8), (0.086, 10), (0.14, 10), (0.23, 12))
OPENING = 6  # frames from a label until the rings have their full size
PERSONAL_SPACE = 0.1  # body sizes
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
