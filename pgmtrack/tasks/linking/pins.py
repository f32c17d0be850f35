"""Which instance each of a person's pins is on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.data.boxes import Boxes
from pgmtrack.data.crops import crop_corner
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError
from pgmtrack.graph.kernels.boxes import iou
from pgmtrack.tasks.linking.instances import NOBODY, Instances

REACH = 1.0  # body sizes within which a pin is on a pose
BENEFIT = 0.25  # body sizes by which another pose must be nearer than the one that has the pin's name
LEAST_OVERLAP = 0.3  # of a pinned box with a detection

Costs = tuple[int, np.ndarray, np.ndarray]  # a frame, its pins' individuals, and (pins, instances), under 0 if near


def pinned_boxes(instances: Instances, pins: Boxes) -> Instances:
    """The id 1 is the individual 0."""
    ids = np.zeros(len(pins), int) if pins.ids is None else pins.ids
    if (ids < 1).any():
        raise InputError(
            "The pins don't say whose they are. Give each box its track's id, from 1, in the second column."
        )

    def costs() -> Iterator[Costs]:
        for frame in np.unique(pins.frames).tolist():
            own, boxes = pins.frames == frame, instances.boxes[instances.at(frame)]
            if len(set(ids[own])) < own.sum():
                raise InputError(f"Two pins of frame {frame + 1} have the same id. Keep one.")
            yield frame, ids[own] - 1, LEAST_OVERLAP - np.array([iou(box, boxes) for box in pins.boxes[own]])

    return _pinned(instances, costs())


def pinned_poses(instances: Instances, keypoints: Keypoints, pins: Keypoints, numbers: Sequence[int]) -> Instances:
    """`numbers` are those of the pins' individuals."""
    shape = (*pins.xy.shape[:2], len(keypoints.joints))
    placed = pins.aligned(
        Keypoints(keypoints.joints, pins.individuals, pins.frames, np.zeros((*shape, 2)), np.ones(shape))
    )
    size = np.median((instances.boxes[:, 2:] - instances.boxes[:, :2]).max(axis=1)) if len(instances) else 1

    def costs(corner: np.ndarray) -> Iterator[Costs]:
        for frame, points in zip(pins.frames.tolist(), placed - corner, strict=True):
            shown, rows = ~np.isnan(points).all(axis=(1, 2)), instances.at(frame)
            whose, poses = np.array(numbers)[shown], instances.points[rows, :, :2]
            same = np.linalg.norm(points[shown, None] - poses, axis=-1)
            centre = np.linalg.norm(points[shown, None] - np.nanmean(poses, axis=1, keepdims=True), axis=-1)
            apart = np.nanmedian(np.where(np.isnan(same), centre, same), axis=-1) / size
            yield frame, whose, apart - REACH - BENEFIT * (whose[:, None] == instances.names[rows])

    offsets = placed[:, :, None] - keypoints.select(pins.frames).xy[:, None] if keypoints.crop else placed
    return _pinned(instances, costs(np.asarray(crop_corner(keypoints.crop, offsets))))


def check_pins(pins: Keypoints) -> Keypoints:
    """Only the points that a person placed."""
    if pins.seen.any() and not (pins.by_hand & pins.seen).any():
        raise InputError("The pins are predictions, not a person's labels: they have scores. Use `pgmtrack label`.")
    pins.check_one_video("pins")
    return replace(pins, xy=np.where(pins.by_hand[..., None], pins.xy, np.nan))


def _pinned(instances: Instances, frames: Iterator[Costs]) -> Instances:
    from scipy.optimize import linear_sum_assignment  # slow to import

    pins = np.full(len(instances), NOBODY)
    for frame, whose, costs in frames:
        own, rows = linear_sum_assignment(np.minimum(costs, 0))
        near = costs[own, rows] < 0
        pins[instances.at(frame)][rows[near]] = whose[own[near]]
    return replace(instances, pins=pins, certain=instances.certain | (pins != NOBODY))
