"""The renderings nearest to each frame, as a domain of whole poses (Park 2014, section 5.4).

The thesis samples two arms blindly. A whole body has too many poses for that, so sampling goes in rounds, and each
later one varies the best so far. Every rendering is compared with every frame.
"""

from collections.abc import Callable
from functools import lru_cache
from numbers import Integral

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError, unknown
from pgmtrack.features.video.subject import as_points
from pgmtrack.graph.states import States
from pgmtrack.jit.threads import one_blas_thread
from pgmtrack_models.synthesis.features.descriptors import DESCRIPTORS
from pgmtrack_models.synthesis.features.kinematics import Poses
from pgmtrack_models.synthesis.features.rendering import Renderer
from pgmtrack_models.synthesis.features.search import Shortlist, squared_distances
from pgmtrack_models.synthesis.features.stabilising import Stabilised

BATCH = 8192  # poses that are sampled at a time
PARENTS = 3  # of each frame's neighbours, which a later round varies
MOST_RENDERINGS, MOST_KEPT, MOST_ROUNDS = 10_000_000, 1000, 1000

_renderer = lru_cache(maxsize=1)(Renderer)  # a model that goes frame by frame asks for the same one again and again


@feature
def neighbours(
    frames: Stabilised,
    renderings: int = 16_000,
    rounds: int = 20,
    keep: int = 100,
    resolution: float = 5.7,
    descriptor: str = "luv",
    stiffness: float = 0.003,
    trust: float | np.ndarray = 0,
    seed: int = 0,
) -> States:
    """A domain: each frame's `keep` renderings of least `cost`, the best first, with their `joints` in its pixels.

    The cost has three parts. `distance` is the squared one between the descriptors, in units of what the subject's
    absence would make. `stiffness` is charged for each typical change from the labelled pose. `trust`, a number or
    (frames, joints), is charged for the joints' mean distance in body sizes from the scene's guide.
    """
    _check("seed", seed, 0, 2**63)
    _check("number of renderings", renderings, 1, MOST_RENDERINGS)
    _check("number of rounds", rounds, 1, MOST_ROUNDS)
    _check("number of kept poses", keep, 1, MOST_KEPT)
    if not (np.isfinite(stiffness + trust).all() and min(stiffness, np.min(trust)) >= 0):
        raise InputError("Stiffness and trust are costs, so they must be finite numbers of 0 or more.")
    rig, random = frames.puppet.rig, np.random.default_rng(seed)
    distances = _distances(frames, resolution, descriptor)
    pulls = np.broadcast_to(np.float32(trust / (rig.size * len(rig.rest))), frames.guide.shape)

    def costs(poses: Poses) -> np.ndarray:
        total = distances(poses) + stiffness * rig.strain(poses)
        if pulls.any():
            places = rig.forward(poses)
            total += [np.abs(places - guide) @ pull for guide, pull in zip(frames.guide, pulls, strict=True)]
        return total

    given = rig.inverse(np.vstack([rig.rest, frames.guide]) if pulls.any() else rig.rest[None])
    with one_blas_thread():  # the blocks have the threads
        found = Shortlist.empty(given, len(pulls)).merged(given, costs(given), keep)
        for later, count in enumerate(np.diff(np.linspace(1, renderings, rounds + 1).astype(int))):
            parents = found.leading(PARENTS)
            for size in np.diff([*range(0, count, BATCH), count]):
                poses = rig.vary(parents, size, random) if later else rig.sample(size, random)
                found = found.merged(poses, costs(poses), keep)

    places = rig.forward(found.poses).reshape(*found.costs.shape, -1)
    priors = stiffness * rig.strain(found.poses).reshape(found.costs.shape)
    priors += np.vecdot(np.abs(places - frames.guide[:, None]), pulls[:, None])
    joints = as_points(np.array([motion(own) for motion, own in zip(frames.motions, places, strict=True)]))
    return States(joints=joints, cost=found.costs, distance=np.maximum(found.costs - priors, 0))


def _distances(frames: Stabilised, resolution: float, descriptor: str) -> Callable[[Poses], np.ndarray]:
    """The function from poses to their distances (frames, poses)."""
    if descriptor not in DESCRIPTORS:
        raise InputError(unknown("descriptor", descriptor, DESCRIPTORS))
    (space, describe), rig = DESCRIPTORS[descriptor], frames.puppet.rig
    render = _renderer(frames.puppet, resolution, space)
    queries = describe(np.array([render.shrink(picture) for picture in frames.pictures]))
    empty, labelled = describe(np.array([render.background, *render(rig.inverse(rig.rest[None]))]))
    absence = max(float(np.square(labelled - empty).sum()), 1e-6)
    return lambda poses: squared_distances(queries, labelled, poses, lambda block: describe(render(block))) / absence


def _check(name: str, number: int, least: int, most: int) -> None:
    if not (isinstance(number, Integral) and least <= number <= most):
        raise InputError(f"The {name} must be a whole number from {least} to {most:,}, not {number}.")
