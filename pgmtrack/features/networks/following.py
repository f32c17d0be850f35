"""A backbone's map of a crop that follows the subject.

Crops go through the network in batches. Frame by frame, those of the next frames are placed where the subject is
heading, and begun on another thread. A map is used if it does cover the subject. It lives no longer than its frame, and
only the latest are kept, so memory is bounded even where all the frames are in it.
"""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from math import log, pi, sqrt
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import Frame
from pgmtrack.data.pose import Pose
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.networks.backbones import DEFAULT_BACKBONE, Backbone, load_backbone
from pgmtrack.features.networks.crops import BODY_PIXELS, Crop
from pgmtrack.features.networks.heatmaps import HeatMaps, Name
from pgmtrack.features.video.scenes import Scene
from pgmtrack.features.video.subject import as_complex
from pgmtrack.jit.threads import ahead

KEPT = 32  # maps, each about 1.3 MB for the default backbone
BATCH = 3  # upcoming frames that are begun together

# A crop still serves if it leaves this margin in body sizes, and is off by no more in log-scale and radians together.
LEAST_MARGIN, MOST_MISFIT = 0.08, 0.35
UPRIGHT = pi / 4  # a subject that has turned by less is shown as it is


@dataclass(frozen=True, eq=False)
class CropMap:
    backbone: Backbone
    crop: Crop
    cells: np.ndarray = field(repr=False)  # (rows, columns, channels)


class Wanted(NamedTuple):
    frame: Frame
    crop: Crop
    points: np.ndarray  # (n, 2): what another crop must show to serve instead


class _Begun(NamedTuple):
    backbone: Backbone
    crop: Crop
    batch: Future[list[CropMap]] | list[CropMap]
    at: int

    def result(self) -> CropMap:
        return (self.batch.result() if isinstance(self.batch, Future) else self.batch)[self.at]

    def serves(self, backbone: Backbone, wanted: Wanted) -> bool:
        ratio = wanted.crop.step / self.crop.step
        alike = self.backbone is backbone and np.hypot(log(abs(ratio)), np.angle(ratio)) <= MOST_MISFIT
        enough = min(LEAST_MARGIN * BODY_PIXELS, wanted.crop.margin(wanted.points))
        return alike and self.crop.margin(wanted.points) >= enough


_kept: WeakKeyDictionary[Frame, _Begun] = WeakKeyDictionary()


@feature
def network_maps(scene: Scene, backbone: PathLike = DEFAULT_BACKBONE) -> list[CropMap]:
    """For each frame of a scene, the map of a crop around the subject, which turns with it."""
    network = load_backbone(backbone)
    wanted = [_around(scene, *each, network) for each in zip(scene.frames, scene.guide, scene.turns[0], strict=True)]
    maps = crop_maps(network, wanted)
    if before := scene.previous:
        last, (now, crop, _) = before.earlier[-1] if before.earlier else before, wanted[-1]
        pace = complex(as_complex(scene.guide[-1] - last.xy.mean(axis=0)).mean()) / (now.index - last.frame.index or 1)
        new = [frame for frame in before.upcoming if frame not in _kept]
        if len(new) >= min(BATCH, len(before.upcoming)):
            moved = {frame: replace(crop, corner=crop.corner + (frame.index - now.index) * pace) for frame in new}
            _begin(network, moved, later=True)
    return maps


def crop_maps(backbone: Backbone, wanted: Sequence[Wanted]) -> list[CropMap]:
    """The map of each crop, or of one like it."""
    begun = {own.frame: kept for own in wanted if (kept := _kept.get(own.frame)) and kept.serves(backbone, own)}
    begun |= _begin(backbone, {frame: crop for frame, crop, _ in wanted if frame not in begun}, later=False)
    return [begun[own.frame].result() for own in wanted]


def labelled_map(scene: Scene, backbone: Backbone) -> CropMap:
    """Of the labelled frame. It is kept for as long as that is the scene's."""
    labels = scene.subject.labels

    def compute() -> CropMap:
        return run_crops(backbone, {labels.frame: Crop.around(labels.xy, scene.size, backbone.cell)})[0]

    return labels.frame.derived((labelled_map, backbone), compute)


def earlier_map(scene: Scene, pose: Pose, backbone: Backbone) -> CropMap:
    """Of a frame that has been tracked: the map that it was tracked in, if that is still kept."""
    if pose.frame.index == scene.subject.labels.frame.index:
        return labelled_map(scene, backbone)
    if (kept := _kept.get(pose.frame)) and kept.backbone is backbone:
        return kept.result()
    return crop_maps(backbone, [_around(scene, pose.frame, pose.xy, scene.turns[0][0], backbone)])[0]


def run_crops(backbone: Backbone, crops: dict[Frame, Crop]) -> list[CropMap]:
    """The maps of crops of one shape."""
    maps = backbone([crop.rgb(frame) for frame, crop in crops.items()])
    return [CropMap(backbone, crop, cells) for crop, cells in zip(crops.values(), maps, strict=True)]


def as_heat_maps(values: Sequence[np.ndarray], joints: Sequence[Name], maps: Sequence[CropMap]) -> HeatMaps:
    """Values (joints, rows, columns) for each map, on its cells or on equal parts of them."""
    pairs = zip(maps, values, strict=True)
    transforms = [own.crop.transform(own.backbone, planes.shape[1] // len(own.cells)) for own, planes in pairs]
    return HeatMaps(values, tuple(joints), np.array(transforms))


def _begin(backbone: Backbone, crops: dict[Frame, Crop], later: bool) -> dict[Frame, _Begun]:
    begun: dict[Frame, _Begun] = {}
    for shape in dict.fromkeys((crop.width, crop.height) for crop in crops.values()):
        own = {frame: crop for frame, crop in crops.items() if (crop.width, crop.height) == shape}
        work = partial(run_crops, backbone, own)
        batch = (ahead(work) if later else None) or work()
        begun |= {frame: _Begun(backbone, crop, batch, at) for at, (frame, crop) in enumerate(own.items())}
    for frame, entry in begun.items():
        _kept.pop(frame, None)  # so that it goes to the end
        _kept[frame] = entry
    for frame in list(_kept)[:-KEPT]:
        _kept.pop(frame, None)
    return begun


def _around(scene: Scene, frame: Frame, xy: np.ndarray, turn: complex, backbone: Backbone) -> Wanted:
    size = sqrt(scene.size * replace(scene.subject.labels, xy=xy).size)  # it may have bent, or come closer
    in_sight, turned = xy.clip(0, (frame.width - 1, frame.height - 1)), abs(np.angle(turn)) > UPRIGHT
    return Wanted(frame, Crop.around(in_sight, size, backbone.cell, turn if turned else 1), in_sight)
