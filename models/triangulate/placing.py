"""The model's measurements, and the stage that solves it: straighten the bones about a guess, solve, and repeat."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d

import pgmtrack as pg
from pgmtrack.tasks.triangulation.stages import Placed
from pgmtrack_models.triangulate.matching import Sightings

PASSES = 3
ONWARD = 0.7  # of a later pass's step, added to it, since reweighting creeps; worth about one more pass
HALF_LIKELY = 0.2  # of a body's size: the error bar at which the likelihood is a half
UNKNOWN = 1.0  # and the one past which a joint is left out
UNSEEN = 20  # frames from its nearest ray, past which it is left out too
FEWEST_JOINTS = 0.1  # the share that two views must have in a frame, for its rays to count in that


@dataclass(frozen=True, eq=False)
class Measures:
    """The sightings as linear functions of a pose, each in its own deviations. Arrays begin with the rows."""

    planes: np.ndarray  # (2, views, joints, 3): the normals of two planes through each ray
    offsets: np.ndarray  # (2, views, joints)
    patience: np.ndarray  # (views, joints): 1, and huge for a pin, which is never an outlier
    along: np.ndarray  # (bones, 3)
    lengths: np.ndarray  # (bones,)
    sway: np.ndarray  # (joints, 1): 1 / deviation, and 0 where the track ends within two frames
    swing: np.ndarray  # (bones, 1)
    drift: np.ndarray  # (bones, 1)
    guess: np.ndarray  # (joints, 3)
    size: float
    novelty: float


@pg.feature
def measures(sightings: Sightings) -> Measures:
    """Rays as pairs of planes, and each bone's length along the way that it points in the guess."""
    rays, norms, tracks = sightings.rays, sightings.norms, sightings.tracks
    first = np.cross(rays, np.eye(3)[abs(rays).argmin(axis=-1)])
    first *= np.sqrt(sightings.firmness / np.maximum(np.einsum("...x,...x", first, first), 0.1))[..., None]
    planes = np.stack([first, np.cross(rays, first)], axis=1)
    arrows = sightings.guess[:, norms.bones[1]] - sightings.guess[:, norms.bones[0]]
    lengths = np.linalg.norm(arrows, axis=-1, keepdims=True)
    along = arrows / np.maximum(lengths, 1e-9 * norms.size) / norms.stretch[:, None]
    goes_on = (np.append(tracks[2:], [-1, -1])[: len(tracks)] == tracks)[:, None, None]
    offsets, patience = np.einsum("rpvjx,vx->rpvj", planes, norms.centres), np.where(sightings.pinned, 1e9, 1.0)
    sway, swing, drift = (goes_on / own[..., None] for own in (sightings.sway, sightings.swing, sightings.drift))
    return Measures(
        planes,
        offsets,
        patience,
        along,
        sightings.lengths / norms.stretch,
        sway,
        swing,
        drift,
        sightings.guess,
        norms.size,
        norms.novelty,
    )


def place_window(window: pg.Window) -> Placed:
    """The means and error bars of one window."""
    sightings: Any = window.inputs["sightings"]
    for done in range(PASSES - 1):
        guess = pg.solve(window.graph, start={"pose": sightings.guess}, rounds=1)["pose"]
        guess = guess + ONWARD * (done > 0) * (guess - sightings.guess)
        window = replace(window, inputs={"sightings": (sightings := replace(sightings, guess=guess))})
    graph: Any = window.graph
    pose: Any = pg.marginals(graph, "approximate", start={"pose": sightings.guess}, sweeps=1)["pose"]
    doubt = np.sqrt(pose.variance.sum(axis=-1)) / sightings.norms.size
    rays = (sightings.firmness > 0).sum(axis=1)
    seen = (rays > 0) & ((rays > 1).mean(axis=1, keepdims=True) > FEWEST_JOINTS)
    known = (doubt < UNKNOWN) & maximum_filter1d(seen, 2 * UNSEEN + 1, axis=0)
    points, std = (np.where(known[..., None], own, np.nan) for own in (pose.mean, pose.std))
    likelihood = 1 / (1 + (doubt / HALF_LIKELY) ** 2)
    return Placed(points, std, likelihood, sightings.slots, sightings.swapped, sightings.firmness > 0)
