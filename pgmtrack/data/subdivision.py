"""A skeleton with extra parts along its limbs, so that small templates cover a long limb."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pgmtrack.data.skeleton import Pair, Skeleton
from pgmtrack.errors import InputError


@dataclass(frozen=True)
class PartTree:
    """`places` says where each part lies: between which two joints, and how far along. Parents come first."""

    places: Mapping[str, tuple[str, str, float]]
    edges: tuple[Pair, ...]

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.places)

    def locate(self, joints: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The parts' points from the joints'. A part is NaN if a joint that it needs is."""
        return {part: joints[a] + share * (joints[b] - joints[a]) for part, (a, b, share) in self.places.items()}


def part_tree(skeleton: Skeleton, between: Sequence[int] = ()) -> PartTree:
    """The skeleton with extra parts along its limbs.

    Parameters
    ----------
    skeleton
        Its limbs must form a tree, each listed after its parent's.
    between
        How many parts to put, evenly spaced, on each limb. By default none.
    """
    counts = between or [0] * len(skeleton.edges)
    if not skeleton.edges or len(counts) != len(skeleton.edges):
        raise InputError(
            f"A tree of parts needs a skeleton with limbs, and a number of extra parts for each. This one has "
            f"{len(skeleton.edges)} limbs, for {len(counts)} numbers. Train it on keypoints, or give weights that were."
        )
    root = skeleton.edges[0][0]
    places = {root: (root, root, 0.0)}
    edges: list[Pair] = []
    for (parent, child), count in zip(skeleton.edges, counts, strict=True):
        if parent not in places or child in places:
            raise InputError(f"The limb {parent} - {child} does not extend a tree. pg.guess_skeleton makes one.")
        extra = {f"{child} {i}/{count + 1}": (parent, child, i / (count + 1)) for i in range(1, count + 1)}
        places |= extra | {child: (child, child, 0.0)}
        edges += zip([parent, *extra], [*extra, child], strict=True)
    return PartTree(places, tuple(edges))
