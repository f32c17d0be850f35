"""Heat maps pooled over time: each frame's are carried along the optical flow to the others, and fade on the way.

One pass forward and one back do it, so the cost is linear in the frames however far the pooling reaches.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pgmtrack.data.frame import Frame, as_frames
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.maps.patch_kernels import sample
from pgmtrack.features.networks.heatmaps import HeatMaps, checked_maps
from pgmtrack.features.video.subject import read
from pgmtrack.features.video.view import views_around

FLOW_PIXELS = 1.8  # along a cell, in the pictures that the flow is measured in


@feature
def pooled_heat(maps: HeatMaps, video: Sequence[Frame], fading: float = 0.85) -> HeatMaps:
    """Each cell's mean along its path through the video, where a frame counts `fading` times the one nearer."""
    frames = as_frames(video)
    if len(frames) != len(checked_maps(maps).values) or not 0 <= fading <= 1:
        raise InputError(
            f"Pooling needs heat maps for each frame, and a fading from 0 to 1. There are {len(maps.values)} for "
            f"{len(frames)} frames, and the fading is {fading}."
        )
    own = [np.ascontiguousarray(np.moveaxis(planes, 0, -1), np.float32) for planes in maps.values]
    singles = [maps.frame(at) for at in range(len(frames))]
    places = [single.to_pixels(_cells(planes)) for single, planes in zip(singles, own, strict=True)]
    zoom = FLOW_PIXELS / np.median(np.sqrt(np.abs(np.linalg.det(maps.transforms[..., :2]))))
    views = views_around(np.array([[xy[0].min(axis=0), xy[0].max(axis=0)] for xy in places]), 0, zoom, frames[0])
    sums = [planes.copy() for planes in own]
    for order in (range(len(frames)), range(len(frames))[::-1]):
        running = own[order[0]]
        for before, at in pairwise(order):
            origins = places[at] - read(views[at].flow(frames[before], frames[at]), views[at], places[at])
            carried = sample(running[None], 1.0, np.zeros((1, 2), np.float32), singles[before].to_cells(origins))
            carried = np.float32(fading) * carried.reshape(own[at].shape)
            sums[at] += carried
            running = own[at] + carried
    lags = np.cumsum(fading ** np.arange(len(frames)), dtype=np.float32)
    totals = lags + lags[::-1] - 1
    return replace(maps, values=[np.moveaxis(each / total, -1, 0) for each, total in zip(sums, totals, strict=True)])


def _cells(planes: np.ndarray) -> np.ndarray:
    return np.indices(planes.shape[:2])[::-1].reshape(1, 2, -1).swapaxes(1, 2)
