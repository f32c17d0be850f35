"""Which joints a limb connects, and which are each other's mirror image."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pgmtrack.errors import InputError, unknown

Pair = tuple[str, str]

# "left" anywhere, a capital L anywhere (forelegL4, LWrist), or a small l at either end of a word (l_hip, earl).
_LEFT = re.compile(r"left|Left|LEFT|L|(?<![a-zA-Z])l|l(?![a-zA-Z])")
_RIGHT = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "L": "R", "l": "r"}


@dataclass(frozen=True)
class Skeleton:
    """The joints of a body, and how they relate.

    Parameters
    ----------
    joints
        Their names.
    edges
        The limbs, as (parent, child).
    mirrored
        The joints that are each other's mirror image, as (left, right).
    """

    joints: tuple[str, ...]
    edges: tuple[Pair, ...] = ()
    mirrored: tuple[Pair, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "joints", tuple(self.joints))
        object.__setattr__(self, "edges", tuple(map(tuple, self.edges)))
        object.__setattr__(self, "mirrored", tuple(map(tuple, self.mirrored)))
        known = set(self.joints)
        for pair in (*self.edges, *self.mirrored):
            if len(pair) != 2 or pair[0] == pair[1]:
                raise InputError(f"A skeleton's edge joins two different joints, and {list(pair)} does not.")
            for joint in pair:
                if joint not in known:
                    raise InputError(unknown("joint", joint, self.joints))

    @classmethod
    def from_edges(
        cls, edges: Iterable[Sequence[str]], joints: Sequence[str] = (), mirrored: Iterable[Pair] = ()
    ) -> "Skeleton":
        """With the joints that the edges name, each limb once, and the mirror pairs that the names suggest."""
        limbs: dict[frozenset[str], Pair] = {}
        for parent, child in edges:
            limbs.setdefault(frozenset((parent, child)), (parent, child))
        names = tuple(dict.fromkeys([*joints, *(joint for limb in limbs.values() for joint in limb)]))
        return cls(names, tuple(limbs.values()), tuple(mirrored) or mirror_pairs(names))

    def mirror(self, joint: str) -> str:
        """The same joint on the other side, or itself."""
        return next((b for pair in self.mirrored for a, b in (pair, pair[::-1]) if a == joint), joint)


class UnpairedSkeleton(Skeleton):
    """One that is stated to have no mirror pairs, so that none are guessed from its joints' names."""


def mirror_pairs(joints: Sequence[str]) -> tuple[Pair, ...]:
    """The (left, right) pairs among names that differ only in their side."""
    free, pairs = set(joints), []
    for left in joints:
        for side in _LEFT.finditer(left):
            right = left[: side.start()] + _RIGHT[side.group()] + left[side.end() :]
            if {left, right} <= free:
                pairs.append((left, right))
                free -= {left, right}
    return tuple(pairs)
