"""A backbone's map of a crop that follows the subject.

Frame by frame, a crop is placed by the pose before it, so the one that any recent pose was tracked in can be told from
the poses alone. The network then runs once a frame, and a map depends on nothing but its frame and its crop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import pi, sqrt

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import Frame
from pgmtrack.data.pose import Pose
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.networks.backbones import DEFAULT_BACKBONE, Backbone, load_backbone
from pgmtrack.features.networks.heatmaps import HeatMaps, Name
from pgmtrack.features.video.scenes import Scene
from pgmtrack_models.deep.features.crops import BODY_PIXELS, Crop

LEAST_MARGIN = 0.08  # body sizes: a subject that has come nearer to the crop's edge gets a crop of its own
UPRIGHT = pi / 4  # a subject that has turned by less is shown as it is


@dataclass(frozen=True, eq=False)
class CropMap:
    backbone: Backbone
    crop: Crop
    cells: np.ndarray = field(repr=False)  # (rows, columns, channels)


@feature
def network_maps(scene: Scene, backbone: PathLike = DEFAULT_BACKBONE) -> list[CropMap]:
    """For each frame of a scene, the map of a crop around the subject, which turns with it."""
    network, frames = load_backbone(backbone), scene.frames
    if len(frames) == 1:
        return [subject_map(scene, frames[0], scene.guide[0], scene.previous, network)]
    crops = [_around(scene, frame, xy, network) for frame, xy in zip(frames, scene.guide, strict=True)]
    return crop_maps(network, frames, crops)


def subject_map(scene: Scene, frame: Frame, xy: np.ndarray, before: Pose | None, backbone: Backbone) -> CropMap:
    """Of the crop around the pose `before`, if that shows the joints `xy`, and else of the one around those."""
    crop = _around(scene, frame, xy, backbone)
    if before:
        placed, shown = _around(scene, frame, labelled_joints(scene, before), backbone), _in_sight(frame, xy)
        crop = placed if placed.margin(shown) >= min(LEAST_MARGIN * BODY_PIXELS, crop.margin(shown)) else crop
    return _one_map(backbone, frame, crop)


def labelled_map(scene: Scene, backbone: Backbone) -> CropMap:
    """Of the labelled frame. It is kept for as long as that is the scene's."""
    labels = scene.subject.labels
    crop = Crop.around(labels.xy, scene.size, backbone.cell)
    return labels.frame.derived((labelled_map, backbone, crop), lambda: crop_maps(backbone, [labels.frame], [crop])[0])


def labelled_joints(scene: Scene, pose: Pose) -> np.ndarray:
    """A pose's points, in the order of the labels."""
    return pose.xy[[pose.place(joint) for joint in scene.subject.labels.joints]]


def crop_maps(backbone: Backbone, frames: Sequence[Frame], crops: Sequence[Crop]) -> list[CropMap]:
    """The map of each frame's crop. Crops of one shape go through the network together."""
    cells: dict[int, np.ndarray] = {}
    for shape in {(crop.width, crop.height) for crop in crops}:
        alike = [at for at, crop in enumerate(crops) if (crop.width, crop.height) == shape]
        cells |= zip(alike, backbone([crops[at].rgb(frames[at]) for at in alike]), strict=True)
    return [CropMap(backbone, crop, cells[at]) for at, crop in enumerate(crops)]


def as_heat_maps(values: Sequence[np.ndarray], joints: Sequence[Name], maps: Sequence[CropMap]) -> HeatMaps:
    """Values (joints, rows, columns) for each map, on its cells or on equal parts of them."""
    pairs = zip(maps, values, strict=True)
    transforms = [own.crop.transform(own.backbone, planes.shape[1] // len(own.cells)) for own, planes in pairs]
    return HeatMaps(values, tuple(joints), np.array(transforms))


@lru_cache(3)  # a map is read in its own frame, and again in the next
def _one_map(backbone: Backbone, frame: Frame, crop: Crop) -> CropMap:
    return crop_maps(backbone, [frame], [crop])[0]


def _around(scene: Scene, frame: Frame, xy: np.ndarray, backbone: Backbone) -> Crop:
    size = sqrt(scene.size * replace(scene.subject.labels, xy=xy).size)  # it may have bent, or come closer
    turn = scene.subject.turns(xy[None])[0][0]
    return Crop.around(_in_sight(frame, xy), size, backbone.cell, turn if abs(np.angle(turn)) > UPRIGHT else 1)


def _in_sight(frame: Frame, xy: np.ndarray) -> np.ndarray:
    return xy.clip(0, (frame.width - 1, frame.height - 1))
