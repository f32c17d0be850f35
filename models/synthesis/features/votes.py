"""What the nearest renderings say about one joint, for use in any other model: as its candidates, or as a term."""

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.features.video.scenes import Points, Scene
from pgmtrack.features.video.subject import as_complex
from pgmtrack.graph.states import States

# Chosen on the J-HMDB training clips.
TEMPERATURE = 0.05  # a neighbour that costs this much more counts e times less
REACH = 0.1  # body sizes


@feature
def neighbour_places(scene: Scene, neighbours: States, joint: str) -> States:
    """A domain: the joint's place `xy` in each of `ft.neighbours`, with that rendering's `cost`."""
    return States(xy=neighbours.joints[:, :, scene.place(joint)], cost=neighbours.cost)


@feature
def neighbour_support(scene: Scene, neighbours: States, points: Points, joint: str) -> np.ndarray:
    """From 0 to 1: the share of `ft.neighbours` that have the joint near each point. Those of lower cost count more."""
    places = as_complex(neighbours.joints[:, :, scene.place(joint)])
    shares = np.exp((neighbours.cost[:, :1] - neighbours.cost) / TEMPERATURE)
    shares /= shares.sum(axis=1, keepdims=True)

    def support(xy: np.ndarray) -> np.ndarray:
        gaps = (np.abs(own[:, None] - voters) for own, voters in zip(as_complex(xy), places, strict=True))
        nearness = (1 / (1 + np.square(gap / (REACH * scene.size))) for gap in gaps)
        return np.array([near @ share for near, share in zip(nearness, shares, strict=True)])

    return scene.by_place(points, support)
