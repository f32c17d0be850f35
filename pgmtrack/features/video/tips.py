"""The tips of the subject's silhouette, where a limb that was lost can be found again.

A tip is a place that is further from the skeleton's root, by a way that stays on the subject's colours, than any place
around it. One flood fill a frame finds them all, and a patch of such colours that is not joined to the body has none.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import Subject, as_complex, as_points
from pgmtrack.features.video.view import View
from pgmtrack.graph.states import States
from pgmtrack.jit.compiling import fast_jit

MOST_TIPS = 100

# In zoomed pixels. Chosen on the training clips of people, flies and a mouse.
APART = 4  # a tip is the furthest place within so many rows and columns
NEAR = 4.0  # a point this far from a tip is half on it
LABELLED_NEAR = 12.0  # a joint that was labelled this far from one is half expected on one
SEEDS = np.array([0, 3, -3, 3j, -3j], np.complex64)  # around the root, which may itself be of another colour


@feature
def with_tips(scene: Scene, candidates: States, joint: str, count: int = 4) -> States:
    """A domain: the `candidates`, and the tips nearest to where the joint's limb ends if it lies as it was labelled."""
    if not isinstance(count, int) or not 0 <= count <= MOST_TIPS:
        raise InputError(f"The number of tips is a whole number from 0 to {MOST_TIPS}, not {count!r}.")
    place, limbs = scene.place(joint), scene.subject.limbs
    parent = next(iter(limbs[limbs[:, 1] == place, 0]), place)
    guide, labels = as_complex(scene.guide), as_complex(scene.subject.labels.xy)
    ends = guide[:, parent] + scene.turns[0] * (labels[place] - labels[parent])
    nearest = np.repeat(guide[:, place, None], count, axis=1)  # for want of enough tips
    for own, tips, end in zip(nearest, _tips(scene), ends, strict=True):
        own[: len(tips)] = tips[np.abs(tips - end).argsort()[:count]]
    return States(xy=np.concatenate([scene.points(candidates), as_points(nearest)], axis=1))


@feature
def on_tip(scene: Scene, points: Points) -> np.ndarray:
    """From 0 to 1: how near each point is to a tip."""
    gaps = [_gaps(own, tips) for own, tips in zip(as_complex(scene.points(points)), _tips(scene), strict=True)]
    return 1 / (1 + np.square(np.array(gaps) * np.float32(scene.subject.zoom / NEAR)))


@feature
def labelled_on_tip(scene: Scene, joint: str) -> np.ndarray:
    """From 0 to 1: whether the joint, or its mirror image, was labelled at a tip."""
    subject, labels = scene.subject, scene.subject.labels

    def compute() -> np.ndarray:
        tips = _find(subject, subject.picture(labels.frame, subject.view, 0), subject.view, labels.xy)
        gaps = _gaps(as_complex(labels.xy), tips) * np.float32(subject.zoom / LABELLED_NEAR)
        return 1 / (1 + np.minimum(gaps, gaps[subject.mirror]) ** 4)

    return labels.frame.derived((labelled_on_tip, subject.key), compute)[scene.place(joint)]


@feature
def tip_found(scene: Scene, joints: Sequence[str]) -> np.ndarray:
    """(frames, joints): 1, falling to a half for a joint that was labelled at a tip and is expected far from any."""
    wanted = np.array([labelled_on_tip(scene, joint) for joint in joints])
    wanted[np.isin([scene.place(joint) for joint in joints], scene.subject.limbs[:, 0])] = 0  # only ends seek tips
    return 1 - (wanted * (1 - on_tip(scene, scene.guide[:, [scene.place(joint) for joint in joints]]))) ** 8 / 2


def _gaps(places: np.ndarray, tips: np.ndarray) -> np.ndarray:
    return np.abs(places[:, None] - tips).min(axis=1, initial=np.inf)


def _tips(scene: Scene) -> list[np.ndarray]:
    subject = scene.subject
    return [
        frame.derived((_tips, subject.key, view, xy.tobytes()), partial(_find, subject, picture, view, xy))
        for frame, picture, view, xy in zip(scene.frames, scene.pictures[0], scene.views, scene.guide, strict=True)
    ]


def _find(subject: Subject, picture: np.ndarray, view: View, xy: np.ndarray) -> np.ndarray:
    """The tips of one picture, as x + iy in the video's pixels."""
    shift, root = complex(*view.shift), next(iter(subject.limbs[:, 0]), 0)
    seeds = subject.zoom * complex(*xy[root]) + shift + SEEDS
    return (_furthest(picture[..., 3] > subject.least_foreground, seeds) - shift) / subject.zoom


@fast_jit
def _furthest(inside: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The local maxima of the distance from the seeds through a mask, but for those that the picture's edge makes."""
    rows, columns = inside.shape
    distances, queue, length = np.zeros((rows, columns), np.float32), np.empty((rows * columns, 2), np.int32), 0
    for seed in seeds:
        row, column = min(max(int(seed.imag), 0), rows - 1), min(max(int(seed.real), 0), columns - 1)
        if not distances[row, column]:
            distances[row, column], queue[length, 0], queue[length, 1] = 1, row, column
            length += 1
    at = 0
    while at < length:  # breadth first, which is near enough to the shortest way
        row, column = queue[at, 0], queue[at, 1]
        at += 1
        for r in range(max(row - 1, 0), min(row + 2, rows)):
            for c in range(max(column - 1, 0), min(column + 2, columns)):
                distance = distances[row, column] + (1.414 if r != row and c != column else 1)
                if inside[r, c] and not distances[r, c]:
                    distances[r, c], queue[length, 0], queue[length, 1] = distance, r, c
                    length += 1
                elif distance < distances[r, c]:
                    distances[r, c] = distance
    tips, count = np.empty(length, np.complex64), 0
    for at in range(length):
        row, column = queue[at, 0], queue[at, 1]
        within = 0 < row < rows - 1 and 0 < column < columns - 1 and distances[row, column] > 2 * APART
        if within and _is_highest(distances, row, column, 1) and _is_highest(distances, row, column, APART):
            tips[count] = complex(column, row)
            count += 1
    return tips[:count]


@fast_jit
def _is_highest(values: np.ndarray, row: int, column: int, reach: int) -> bool:
    for r in range(max(row - reach, 0), min(row + reach + 1, values.shape[0])):
        for c in range(max(column - reach, 0), min(column + reach + 1, values.shape[1])):
            if values[r, c] > values[row, column]:
                return False
    return True
