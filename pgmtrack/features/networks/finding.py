"""Crops that follow a subject whom nobody has labelled.

A readout proposes boxes in the whole picture of every few frames. An exact chain picks one in each, so that the crops
stay on one subject, and those between are interpolated.
"""

from collections.abc import Sequence

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.frame import Frame, as_frames
from pgmtrack.data.pose import body_sizes
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.networks.backbones import DEFAULT_BACKBONE, Backbone, load_backbone
from pgmtrack.features.networks.crops import Crop
from pgmtrack.features.networks.following import CropMap, Wanted, as_heat_maps, crop_maps, run_crops
from pgmtrack.features.networks.heatmaps import heat, heat_peaks
from pgmtrack.features.networks.readouts import REACH, Readout
from pgmtrack.graph.building import from_tables
from pgmtrack.solvers.solving import solve

EVERY = 7  # frames between searches, at most
PROPOSALS = 4
MOST_ZOOM = 4
JUMP = 3.0  # the cost of moving by a body size between searches


@feature
def found_maps(
    video: Sequence[Frame], readout: Readout, backbone: PathLike = DEFAULT_BACKBONE, zoom: float = 1.0
) -> list[CropMap]:
    """Like `network_maps`, around the subject that the readout finds most likely.

    The search sees the picture at about 280 x 210 pixels times `zoom`.
    """
    if not 0 < zoom <= MOST_ZOOM:
        raise InputError(f"The search's zoom is over 0 and at most {MOST_ZOOM}, not {zoom}.")
    network, frames = load_backbone(backbone), as_frames(video)
    searched = np.linspace(0, len(frames) - 1, -(-(len(frames) - 1) // EVERY) + 1).round().astype(int)
    boxes = _steadiest(*_proposals([frames[at] for at in searched], readout, network, zoom))
    boxes = np.stack([np.interp(range(len(frames)), searched, column) for column in boxes.T], axis=1)
    return crop_maps(network, [_around(frame, box, network) for frame, box in zip(frames, boxes, strict=True)])


def _proposals(frames: list[Frame], readout: Readout, network: Backbone, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """Boxes (frames, PROPOSALS, 4) as centre, width and height, and their log-probabilities."""
    crop = Crop.whole(frames[0], network.cell, zoom)
    maps = run_crops(network, dict.fromkeys(frames, crop))
    readings = [readout(own) for own in maps]
    planes = [np.dstack([own.subject[0], own.box[0]]).transpose(2, 0, 1) for own in readings]
    found = as_heat_maps(planes, ("subject", "x", "y", "width", "height"), maps)
    peaks = heat_peaks(found, "subject", PROPOSALS)
    box, cell = np.dstack([heat(found, peaks, name) for name in found.joints[1:]]), network.cell * abs(crop.step)
    return np.dstack([peaks.xy + REACH * cell * box[..., :2], cell * np.exp(box[..., 2:])]), peaks.score


def _steadiest(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    sizes = body_sizes(_corners(boxes))
    jumps = np.linalg.norm(boxes[:-1, :, None] - boxes[1:, None], axis=-1) * 2 / (sizes[:-1, :, None] + sizes[1:, None])
    steps = [((at, at + 1), -JUMP * own) for at, own in enumerate(jumps)]
    factors = [*(((at,), own) for at, own in enumerate(scores)), *steps]
    chosen = boxes[np.arange(len(boxes)), solve(from_tables([PROPOSALS] * len(boxes), factors)).states]
    padded = np.concatenate([chosen[:1], chosen, chosen[-1:]])[:, 2:]
    chosen[:, 2:] = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4  # sizes change slowly, and are found less surely
    return chosen


def _corners(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., None, :2] + boxes[..., None, 2:] * [[-0.5], [0.5]]


def _around(frame: Frame, box: np.ndarray, network: Backbone) -> Wanted:
    corners = _corners(box)
    return Wanted(frame, Crop.around(corners, float(body_sizes(corners)), network.cell), corners)
