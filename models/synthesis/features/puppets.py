"""A puppet: the labelled subject, cut out and ready to be drawn in any pose (Park 2014, section 5.3).

It stands on a stage, the part of the labelled frame that its limbs can reach. Poses are in that frame's pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import InputError
from pgmtrack.features.video.scenes import Scene
from pgmtrack.features.video.subject import Subject
from pgmtrack.features.video.view import View
from pgmtrack_models.synthesis.features.cutting import cut
from pgmtrack_models.synthesis.features.kinematics import Rig

ROOM = 0.2  # body sizes, around what the limbs can reach
FARTHEST = 1.7  # body sizes, just over the labelled pose's diagonal: a coiled chain would ask for a vast stage


@dataclass(frozen=True, eq=False)
class Puppet:
    """The skeleton, and pictures of the stage."""

    rig: Rig
    stage: View
    background: np.ndarray  # (rows, columns, 3), RGB
    hole: np.ndarray  # (rows, columns), bool: where the background is made up
    layers: np.ndarray  # (limbs, rows, columns, 4), RGBA

    @property
    def size(self) -> tuple[int, int]:
        """The stage's width and height."""
        return self.stage.width, self.stage.height


@feature
def puppet(scene: Scene, front: Sequence[str] = ()) -> Puppet:
    """The scene's labelled subject. The limbs that end at the joints `front` cover the others, the frontmost first."""
    subject = scene.subject
    if len(subject.labels.joints) < 2:
        raise InputError("Synthesis moves limbs, so it needs two labelled joints or more. Use the model online.")
    return subject.labels.frame.derived(("puppet", *front, subject.key), lambda: _build(subject, front))


def _build(subject: Subject, front: Sequence[str]) -> Puppet:
    rig = Rig.of(subject.labels, subject.limbs, front)
    stage = _stage(rig, subject.zoom)
    frame = subject.labels.frame
    return Puppet(rig, stage, *cut(stage.rgb(frame), subject.picture(frame, stage, 0)[..., 3], stage, rig))


def _stage(rig: Rig, zoom: float) -> View:
    anchors, reach = rig.rest.copy(), np.zeros(len(rig.rest))
    for (parent, child), chain, length in zip(rig.limbs, rig.chains, rig.full_lengths, strict=True):
        if chain:
            anchors[child], reach[child] = anchors[parent], reach[parent] + length
    xy, reach = np.array([anchors.real, anchors.imag]), reach.clip(max=FARTHEST * rig.size) + ROOM * rig.size
    low, high = np.floor(zoom * (xy - reach).min(axis=1)), np.ceil(zoom * (xy + reach).max(axis=1))
    return View(zoom, *(int(value) for value in (*low, *(high - low))))
