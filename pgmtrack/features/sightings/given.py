"""A user's own detections as sightings: heat maps of the whole video, or candidates for each joint."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.data.frame import Frame
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.pose import SMALLEST_SIZE, body_sizes
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.networks.heatmaps import HeatMaps
from pgmtrack.features.sightings.sightings import Sightings

CELL, BLUR, MARGIN = 0.04, 0.06, 0.3  # body sizes: of the maps that candidates are drawn in
MOST_CELLS = 200  # along a side of those
FAINT = 0.1  # of the highest confidence in the whole video: a frame with none so high shows nobody


@feature
def heat_sightings(video: Sequence[Frame], skeleton: Skeleton, maps: HeatMaps, least: float, most: float) -> Sightings:
    """`maps` has a row for each frame of the whole video: confidences, or if none is over 0, their logarithms.

    `least` and `most` are the extremes of them all, so that every window is read on one scale.
    """
    span = slice(video[0].index, video[-1].index + 1)
    if span.stop > len(maps.values):
        raise InputError(
            f"The detector's heat maps have {len(maps.values)} frames, and the video has more. Give a map for every "
            f"frame, or track only --frames :{len(maps.values)}."
        )
    values = np.asarray(maps.values[span], np.float32)[:, [maps.joints.index(joint) for joint in skeleton.joints]]
    values, most = (np.exp(values - most), 1) if most <= 0 > least else (values, most)
    own = HeatMaps(values, skeleton.joints, maps.transforms[span])
    return Sightings.of_confidences(video, skeleton, own, values.max(axis=(1, 2, 3)) > FAINT * most)


@feature
def candidate_sightings(video: Sequence[Frame], skeleton: Skeleton, candidates: Keypoints, most: float) -> Sightings:
    """Each individual, and each further guess, gives a candidate. It is drawn as a blob as high as its likelihood.

    `most` is the highest likelihood in the whole video.
    """
    own = candidates.select([frame.index for frame in video], joints=skeleton.joints)
    own = own.uncropped(video[0].width, video[0].height)
    sizes = body_sizes(own.xy)
    size = max(float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0, SMALLEST_SIZE)
    guesses = np.concatenate([own.xy, own.likelihood[..., None]], axis=-1)  # (frames, candidates, joints, 3)
    if own.candidates is not None:
        guesses = np.concatenate([guesses, *np.moveaxis(own.candidates, 3, 0)], axis=1)
    values, transforms = [], []
    for xy, heights, seen in zip(guesses[..., :2], guesses[..., 2], np.isfinite(guesses).all(axis=-1), strict=True):
        points = xy[seen] if seen.any() else np.zeros((1, 2))
        corner, sides = points.min(axis=0) - MARGIN * size, np.ptp(points, axis=0) + 2 * MARGIN * size
        step = max(CELL * size, sides.max() / MOST_CELLS)
        across, down = (
            np.exp(-0.5 * ((start + step * np.arange(side // step + 2) - at[..., None]) / max(BLUR * size, step)) ** 2)
            for start, side, at in zip(corner, sides, np.moveaxis(np.nan_to_num(xy), -1, 0), strict=True)
        )
        down *= np.where(seen, heights, 0)[..., None]
        values.append((down[..., None].astype(np.float32) * across[..., None, :].astype(np.float32)).max(axis=0))
        transforms.append(np.column_stack([step * np.eye(2), corner]))
    maps, tops = HeatMaps(values, skeleton.joints, np.array(transforms)), np.array([*map(np.max, values)])
    return Sightings.of_confidences(video, skeleton, maps, tops > FAINT * most)
