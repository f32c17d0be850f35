"""Names for the joints of files that only number them."""

from collections.abc import Sequence

import numpy as np

from pgmtrack.data.anatomy import human_limbs


def _alternating(parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts.split() for side in ("left", "right")]


def _sided(side: str, parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts.split()]


_ARMS = [*_sided("right", "shoulder elbow wrist"), *_sided("left", "shoulder elbow wrist")]
_LEGS = [*_sided("right", "hip knee ankle"), *_sided("left", "hip knee ankle")]
_FACE = ["right_eye", "left_eye", "right_ear", "left_ear"]
_FEET = [*_sided("left", "big_toe small_toe heel"), *_sided("right", "big_toe small_toe heel")]

COCO = ["nose", *_alternating("eye ear shoulder elbow wrist hip knee ankle")]
HALPE = [*COCO, "head", "neck", "hip", *_alternating("big_toe small_toe heel")]
OPENPOSE = (
    ["nose", "neck", *_ARMS, "mid_hip", *_LEGS, *_FACE, *_FEET],  # BODY_25
    [*COCO, "neck", "head", *_FEET],  # BODY_25B
    ["nose", "neck", *_ARMS, *_LEGS, *_FACE],  # its COCO model
    ["head", "neck", *_ARMS, *_LEGS, "chest"],  # MPI
)


def joint_names(poses: Sequence[np.ndarray], layouts: Sequence[Sequence[str]]) -> Sequence[str]:
    """The layout with as many joints as the poses have, or else "0", "1", ...

    Among layouts of one length, the right one makes the limbs shortest.
    """
    count = len(poses[0]) if poses else len(layouts[0])
    fitting = [layout for layout in layouts if len(layout) == count]
    if len(fitting) <= 1 or not poses:
        return fitting[0] if fitting else [str(index) for index in range(count)]
    xy = np.array([pose[:, :2] for pose in poses if len(pose) == count])

    def limb_length(layout: Sequence[str]) -> float:
        ends = np.array([[layout.index(joint) for joint in limb] for limb in human_limbs(layout)])
        lengths = np.linalg.norm(xy[:, ends[:, 0]] - xy[:, ends[:, 1]], axis=-1)
        return float(np.nansum(lengths) / max(1, np.isfinite(lengths).sum()))

    return min(fitting, key=limb_length)
