"""Video segments: small regions of like colour that keep their number from frame to frame.

They are superpixels (k-means on place and colour, as in SLIC) whose centres the optical flow carries on, with one
update in each frame. Tokola et al. use the graph-based segments of Grundmann et al., which cost far more.
"""

from typing import Any

import numpy as np

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import feature, term
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import read

# In zoomed pixels.
SPACING = 10  # between centres at first: about a limb's width
STRIDE = 3  # between the pixels that are clustered
COLOUR_REACH = 25  # the distance that counts as much as a clear difference in colour


@term
def segment(scene: Expr, points: Any) -> Expr:
    """The number of the video segment that each point lies in."""
    return segment_numbers(scene, segment_centres(scene), points)


@feature
def segment_centres(scene: Scene) -> np.ndarray:
    """(frames, segments, 5): the place and colour of each, scaled as they are compared."""
    key = ("segments", tuple(scene.views), scene.frames[-1].index, scene.previous and scene.previous.frame.index)
    return scene.frames[0].derived(key, lambda: _cluster(scene))


def _cluster(scene: Scene) -> np.ndarray:
    zoom, found = scene.subject.zoom, []
    centres = _lattice(scene, 0, SPACING)
    for frame, view in enumerate(scene.views):
        centres[:, :2] += zoom * read(scene.flows[frame], view, centres[:, :2] / zoom)
        pixels = _lattice(scene, frame, STRIDE)
        owners = _nearest(pixels, centres)
        sums = np.stack([np.bincount(owners, column, len(centres)) for column in pixels.T], axis=1)
        counts = np.bincount(owners, minlength=len(centres))[:, None]
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres).astype(np.float32)
        found.append(centres.copy())
    return np.array(found)


@feature
def segment_numbers(scene: Scene, centres: np.ndarray, points: Points) -> np.ndarray:
    colours = scene.read(scene.pictures[1], points)[..., :3]
    described = np.dstack([scene.subject.zoom * scene.points(points), COLOUR_REACH * colours])
    return np.array([_nearest(*pair) for pair in zip(described, centres, strict=True)])


def _lattice(scene: Scene, frame: int, step: int) -> np.ndarray:
    """The place and colour of every `step`-th pixel of a view."""
    picture = scene.pictures[1][frame]
    rows, columns = np.mgrid[step // 2 : picture.shape[0] : step, step // 2 : picture.shape[1] : step].reshape(2, -1)
    places = np.stack([columns, rows], axis=1) - scene.shifts[frame]
    return np.concatenate([places, COLOUR_REACH * picture[rows, columns, :3]], axis=1, dtype=np.float32)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    origin = centres[0]  # float32 would lose the differences between large squares
    points, centres = points - origin, centres - origin
    return (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
