"""Who is who within a file's own individuals, for tasks that keep its layout and every one of its poses."""

from dataclasses import dataclass

import numpy as np

from pgmtrack.data.frame import USUAL_RATE
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.io.video.streams import Video
from pgmtrack.tasks.linking.instances import NOBODY, Instances
from pgmtrack.tasks.linking.linker import ARENA, links_of, order_of
from pgmtrack.tasks.linking.looks import with_looks
from pgmtrack.tasks.linking.pins import pinned_poses


@dataclass(frozen=True, eq=False)
class Identities:
    """What `identify` gives.

    Parameters
    ----------
    order : (frames, individuals)
        The place in the file of each individual's pose, as `Keypoints.reordered` takes it.
    probability : (frames, individuals)
        That the individual's pose is of the same one as its pose before; 1 where it has no pose, or none before.
    """

    order: np.ndarray
    probability: np.ndarray


def identify(
    keypoints: Keypoints, pins: Keypoints | None = None, fps: float = USUAL_RATE, video: Video | None = None
) -> Identities:
    """Undo swaps between named individuals, and link untracked poses, by the model of `link`.

    Parameters
    ----------
    keypoints
        The poses of one video.
    pins
        Points that a person placed, of some of the same individuals, and in the same coordinates.
    fps, video
        As for `link`.
    """
    shape = keypoints.xy.shape[:2]
    order, probability = np.indices(shape)[1], np.ones(shape)
    if shape[1] < 2:
        return Identities(order, probability)
    if ARENA in keypoints.individuals:  # it has other joints, so a file has no place for an animal under its name
        names = [name for name in keypoints.individuals if name != ARENA]
        pins = pins and pins.select(individuals=[name for name in pins.individuals if name != ARENA])
        own = identify(keypoints.select(individuals=names), pins, fps, video)
        animals = np.delete(np.arange(shape[1]), keypoints.individuals.index(ARENA))
        order[:, animals], probability[:, animals] = animals[own.order], own.probability
        return Identities(order, probability)
    instances = Instances.of_poses(keypoints, fps)
    if pins is not None:
        instances = pinned_poses(instances, keypoints, pins, [*map(keypoints.individuals.index, pins.individuals)])
    if video is not None:
        instances = with_looks(instances, video)
    links = links_of(instances, shape[1])
    kept = (links.tracks != NOBODY) & (links.tracks < shape[1])
    rows, columns = (axis[kept] for axis in np.nonzero(keypoints.seen.any(axis=-1)))
    probability[rows, links.tracks[kept]] = links.probability[kept]
    return Identities(order_of(shape, rows, columns, links.tracks[kept]), probability)
