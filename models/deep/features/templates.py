"""A readout's joint templates as heat maps for a labelled subject, checked against the labelled frame first.

That frame shows whether the templates know this kind of subject at all, whether they have its left and right as the
labels do, and how far from each label they answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pgmtrack.data.anatomy import plain_name
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.networks.heatmaps import HeatMaps
from pgmtrack.features.video.scenes import Scene
from pgmtrack_models.deep.features.crop_maps import CropMap, as_heat_maps, labelled_map
from pgmtrack_models.deep.features.readouts import Readout

# Chosen on the J-HMDB training clips.
FLOOR = 3e-4  # a probability for each part of a cell, below which the templates are not believed
NEAR = 0.12  # body sizes: the deviation of the Gaussian under which an answer counts as near a label
SIDES = 0.7  # the most that one side is trusted over the other, from 0 to 1
OFFSET = 0.6  # the share of a label's offset from the templates' answer that lasts
KNOWN = (0.15, 0.3)  # mean probabilities near the labels, between which the templates go from ignored to trusted


@dataclass(frozen=True, eq=False)
class _Agreement:
    trust: float
    sides: float  # from -1 if left and right are swapped, to 1
    offsets: np.ndarray  # (joints, 2), parts of cells


def templated(joints: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Those `joints` that are among the `known` ones, however they spell the side, each with its name there."""
    names = {plain_name(joint): joint for joint in known}
    return {joint: names[plain_name(joint)] for joint in joints if plain_name(joint) in names}


@feature
def template_maps(scene: Scene, maps: Sequence[CropMap], readout: Readout) -> HeatMaps:
    """Heat maps of floored log-probabilities for the `templated` joints. For another kind of subject, flat ones."""
    names, skeleton = templated(scene.subject.labels.joints, readout.skeleton.joints), readout.skeleton
    own = [skeleton.joints.index(name) for name in names.values()]
    other = [skeleton.joints.index(skeleton.mirror(name)) for name in names.values()]

    def sides(seen: CropMap) -> np.ndarray:
        return readout(seen).joints[0].exp().numpy().transpose(2, 0, 1)[[own, other], ...]

    def agree() -> _Agreement:
        seen, labels = labelled_map(scene, maps[0].backbone), scene.subject.labels
        odds = sides(seen)
        grid = as_heat_maps([odds[0]], list(names), [seen])
        xy = grid.to_cells(labels.xy[None, [labels.place(joint) for joint in names]])[0]
        return _agreement(odds, xy, NEAR * scene.size / np.linalg.norm(grid.transforms[0, 0, :2]))

    found = scene.subject.labels.frame.derived((template_maps, maps[0].backbone, readout.key), agree)
    shares, values = (1 + np.array([SIDES, -SIDES], np.float32) * found.sides) / 2, []
    for seen in maps:
        odds = np.einsum("s,s...", shares, sides(seen))
        moved = [_shifted(plane, OFFSET * offset) for plane, offset in zip(odds, found.offsets, strict=True)]
        values.append(np.float32(found.trust) * np.log1p(np.array(moved) / np.float32(FLOOR)))
    return as_heat_maps(values, list(names), maps)


def _agreement(odds: np.ndarray, labels: np.ndarray, near: float) -> _Agreement:
    """`odds` (2, joints, rows, columns) are those of each joint and of its mirror image. Lengths are in their cells."""
    offsets = labels[:, None, None] - np.indices(odds.shape[2:])[::-1].transpose(1, 2, 0)
    weights = odds * np.exp(-np.square(offsets / near).sum(axis=-1) / 2)
    own, other = weights.sum(axis=(2, 3))
    shifts = (weights.sum(axis=0)[..., None] * offsets).sum(axis=(1, 2)) / (own + other + 0.02)[:, None]
    sides = (own - other).sum() / (np.abs(own - other).sum() + 0.3)
    return _Agreement(float(np.interp(np.maximum(own, other).mean(), KNOWN, (0, 1))), float(sides), shifts)


def _shifted(plane: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(plane, np.column_stack([np.eye(2), offset]), plane.shape[::-1])
