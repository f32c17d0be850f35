"""A backbone's maps of the whole picture at several scales: a stand-in for HOG under the same templates and learner."""

from dataclasses import replace

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.dsl.extensions import feature
from pgmtrack.features.maps.pyramids import Pictures, feature_pyramid
from pgmtrack.features.networks.backbones import DEFAULT_BACKBONE, load_backbone
from pgmtrack.graph.grid import Pyramid


@feature
def network_pyramid(
    video: Pictures,
    backbone: PathLike = DEFAULT_BACKBONE,
    interval: int = 2,
    zoom: float = 1.0,
    megapixels: float = 0.2,
) -> Pyramid:
    """Maps of `ft.load_backbone(backbone).channels` channels, whose cells have length 1, about as HOG's have.

    There are `interval` levels to an octave. The finest is the picture enlarged `zoom` times, but to no more than
    `megapixels`: a transformer's time grows with the square of that.
    """
    network = load_backbone(backbone)

    def cells(planes: np.ndarray) -> np.ndarray:
        return network([planes.transpose(1, 2, 0)])[0] * network.channels**-0.5

    pyramid = feature_pyramid(video, cells, network.cell, 0, interval, zoom, megapixels)
    return replace(pyramid, origins=(network.origin + 0.5) / network.cell * pyramid.steps - 0.5)
