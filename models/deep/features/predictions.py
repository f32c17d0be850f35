"""What a readout says of each frame, for a model without labels: where the joints are, and where each limb leads."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.features.networks.heatmaps import HeatMaps, heat
from pgmtrack.graph.states import States
from pgmtrack_models.deep.features.crop_maps import CropMap, as_heat_maps
from pgmtrack_models.deep.features.readouts import Readout

# Means over the joints, either of which shows that somebody is there. Chosen on training clips and pictures of nobody.
ALL_SEEN = 0.9  # of the probability of being in the crop
ENOUGH_SURE = 0.45  # of the probability within PEAK x PEAK places, which also finds a person who is half hidden
PEAK = 5


@dataclass(frozen=True, eq=False)
class Predictions:
    joints: HeatMaps  # probabilities
    seen: np.ndarray  # (frames, joints): the probability that each is in the crop at all
    somebody: np.ndarray  # (frames,), bool
    size: np.ndarray  # (frames,): the body size that the crop was made for, in pixels
    limbs: tuple[HeatMaps, HeatMaps]  # x and y in pixels, of the way from each cell to the other end of a limb


@feature
def joint_answers(maps: Sequence[CropMap], readout: Readout) -> Predictions:
    """It has `joints`, heat maps of probabilities, and by frame their sums `seen`, `somebody` and a body `size`."""
    skeleton, odds, ways = readout.skeleton, [], []
    for own in maps:
        reading = readout(own)
        odds.append(np.ascontiguousarray(reading.joints[0].exp().numpy().transpose(2, 0, 1)))
        cells = reading.limbs[0].flatten(2, 3).numpy()
        ways.append(np.einsum("xy,rcly->xlrc", own.crop.transform(own.backbone)[:, :2].astype(np.float32), cells))
    ends = [pair for edge in skeleton.edges for pair in (edge[::-1], edge)]
    across, down = (as_heat_maps([way[axis] for way in ways], ends, maps) for axis in range(2))
    seen, size = np.array([own.sum(axis=(1, 2)) for own in odds]), np.array([own.crop.size for own in maps], np.float32)
    sure = [[cv2.boxFilter(plane, -1, (PEAK, PEAK), normalize=False).max() for plane in own] for own in odds]
    somebody = (seen.mean(axis=1) > ALL_SEEN) | (np.mean(sure, axis=1) > ENOUGH_SURE)
    return Predictions(as_heat_maps(odds, skeleton.joints, maps), seen, somebody, size, (across, down))


@feature
def limb_end(answers: Predictions, points: States | np.ndarray, joint: str, other: str) -> np.ndarray:
    """(frames, states, 2): where the readout expects the `other` end of a limb, if this joint is at each point."""
    xy = points["xy"] if isinstance(points, States) else points
    return xy + np.dstack([heat(axis, xy, (joint, other)) for axis in answers.limbs])
