"""Crops that follow a subject whom nobody has labelled.

A readout proposes boxes in the whole picture of every few frames. The chain `ONE_SUBJECT` picks one in each, so that
the crops stay on one subject, and those between are interpolated.
"""

from collections.abc import Sequence

import numpy as np

import pgmtrack as pg
from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import as_frames
from pgmtrack.data.pose import body_sizes
from pgmtrack.features.networks.backbones import DEFAULT_BACKBONE, Backbone, load_backbone
from pgmtrack.features.networks.heatmaps import heat, heat_peaks
from pgmtrack_models.deep.features.crop_maps import CropMap, as_heat_maps, crop_maps
from pgmtrack_models.deep.features.crops import Crop
from pgmtrack_models.deep.features.readouts import REACH, Readout

EVERY = 7  # frames between searches, at most
PROPOSALS = 4
MOST_ZOOM = 4
JUMP = 3.0  # the cost of moving by a body size between searches

subject = pg.Variable("subject", pg.Input("proposals"))
jump = pg.norm(subject.next.extent - subject.extent) / ((subject.body + subject.next.body) / 2)
ONE_SUBJECT = pg.over_time(pg.Model(subject.score), -JUMP * jump)


@pg.feature
def found_maps(
    video: Sequence[pg.Frame], readout: Readout, backbone: PathLike = DEFAULT_BACKBONE, zoom: float = 1.0
) -> list[CropMap]:
    """Like `network_maps`, around the subject that the readout finds most likely.

    The search sees the picture at about 280 x 210 pixels times `zoom`.
    """
    if not 0 < zoom <= MOST_ZOOM:
        raise pg.InputError(f"The search's zoom is over 0 and at most {MOST_ZOOM}, not {zoom}.")
    network, frames = load_backbone(backbone), as_frames(video)
    searched = np.linspace(0, len(frames) - 1, -(-(len(frames) - 1) // EVERY) + 1).round().astype(int)
    proposals = _proposals([frames[at] for at in searched], readout, network, zoom)
    boxes = np.array(pg.solve(pg.bind(ONE_SUBJECT, proposals=proposals))[subject].extent)
    sides = np.pad(boxes[:, 2:], ((1, 1), (0, 0)), mode="edge")
    boxes[:, 2:] = (sides[:-2] + 2 * sides[1:-1] + sides[2:]) / 4  # they change slowly, and are found less surely
    boxes = np.stack([np.interp(range(len(frames)), searched, column) for column in boxes.T], axis=1)
    crops = [Crop.around(corners, float(body_sizes(corners)), network.cell) for corners in _corners(boxes)]
    return crop_maps(network, frames, crops)


def _proposals(frames: list[pg.Frame], readout: Readout, network: Backbone, zoom: float) -> pg.States:
    """Boxes, each with its `extent` (centre, width and height), `body` size, and log-probability as its `score`."""
    crop = Crop.whole(frames[0], network.cell, zoom)
    maps = crop_maps(network, frames, [crop] * len(frames))
    readings = [readout(own) for own in maps]
    planes = [np.dstack([own.subject[0], own.box[0]]).transpose(2, 0, 1) for own in readings]
    found = as_heat_maps(planes, ("subject", "x", "y", "width", "height"), maps)
    peaks = heat_peaks(found, "subject", PROPOSALS)
    box, cell = np.dstack([heat(found, peaks, name) for name in found.joints[1:]]), network.cell * abs(crop.step)
    boxes = np.dstack([peaks.xy + REACH * cell * box[..., :2], cell * np.exp(box[..., 2:])])
    return pg.States(extent=boxes, body=body_sizes(_corners(boxes)), score=peaks.score)


def _corners(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., None, :2] + boxes[..., None, 2:] * [[-0.5], [0.5]]
