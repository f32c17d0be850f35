"""Poses of any skeleton, as changes to the labelled one: forward kinematics and sampling (Park 2014, section 5.3.2).

Points and changes are complex numbers. A change's real part is the log of a ratio of lengths, and its imaginary part an
angle. Free limbs, such as arms and legs, swing far. The others are the trunk, which bends little.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmtrack.data.anatomy import guess_skeleton, human_limbs
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.pose import Pose
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.features.video.subject import as_complex

# Typical changes, chosen on the J-HMDB training clips.
TRAVEL = 0.04  # body sizes
BODY = 0.03 + 0.05j
TRUNK = 0.1 + 0.08j
FREE = 0.12 + 0.35j
SPREAD = 0.9  # of the log of a factor on those, for each chain: most move little, and some go anywhere
NUDGE = 0.5  # of a typical change, when a pose is varied
BEHIND = 0.1  # the chance that a chain passes behind the trunk
SHORTEST, LONGEST = 0.2, 1.3  # of a limb's full length

_TINY = 1e-6  # pixels, so that a limb of no length has a direction
TRAVELLING, TURNING, LIMBS = 0, 1, slice(2, None)  # the columns of `Poses.changes`


class Poses(NamedTuple):
    changes: np.ndarray  # (poses, 2 + limbs), complex: the body's travel, its scale and turn, each limb's on its parent
    behind: np.ndarray  # (poses, 2 + limbs), bool: whether that limb passes behind the trunk

    def take(self, rows: np.ndarray | slice) -> "Poses":
        return Poses(self.changes[rows], self.behind[rows])


@dataclass(frozen=True, eq=False)
class Rig:
    """A labelled pose as a tree of limbs, each after its parent."""

    skeleton: Skeleton
    rest: np.ndarray  # (joints,), complex pixels
    size: float  # the body size in pixels
    front: tuple[str, ...] = ()  # joints whose limbs cover all others, the frontmost first

    @classmethod
    def of(cls, labels: Pose, limbs: np.ndarray, front: Sequence[str] = ()) -> "Rig":
        """`limbs` are pairs of rows of the pose. They are cut or completed to a tree."""
        given = Skeleton.from_edges([(labels.joints[a], labels.joints[b]) for a, b in limbs], labels.joints)
        tree = guess_skeleton(Keypoints.single(labels.joints, labels.xy[None]), given)
        ends = [child for _, child in tree.edges]
        if strays := [joint for joint in front if joint not in ends]:
            raise InputError(f'No labelled limb ends at "{strays[0]}". For the front, choose from: {", ".join(ends)}.')
        return cls(tree, as_complex(labels.xy), labels.size, tuple(front))

    @cached_property
    def limbs(self) -> np.ndarray:
        """(limbs, 2): the rows of each one's parent and child."""
        return np.array([[self.skeleton.joints.index(joint) for joint in edge] for edge in self.skeleton.edges])

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.abs(self.rest[self.limbs[:, 1]] - self.rest[self.limbs[:, 0]])

    @cached_property
    def human(self) -> set[frozenset[str]]:
        """The arm and leg segments among the joints' names; none for an animal."""
        return {frozenset(limb) for limb in human_limbs(self.skeleton.joints, whole_body=False)}

    @cached_property
    def chains(self) -> np.ndarray:
        """(limbs,): 0 for the trunk, and a number for each run of free limbs.

        A person's are the arms and legs. In any other skeleton they are the runs that end without branching.
        """
        edges = self.skeleton.edges
        plain: dict[str, bool] = {}
        for _, child in reversed(edges):
            onward = [b for a, b in edges if a == child]
            plain[child] = len(onward) <= 1 and all(plain[joint] for joint in onward)
        chain: dict[str, int] = {}
        for number, (parent, child) in enumerate(edges, 1):
            free = frozenset((parent, child)) in self.human if self.human else plain[child]
            chain[child] = chain.get(parent) or number * free
        return np.unique([0, *chain.values()], return_inverse=True)[1][1:]

    @cached_property
    def order(self) -> np.ndarray:
        """The limbs from back to front: the trunk, then the chains from the outermost inward, then those of `front`.

        A chain that is labelled over the middle of the body is there because it is in front, as a rule.
        """
        away = np.abs(self.rest[self.limbs[:, 1]] - self.centre)
        nearest = np.array([away[self.chains == chain].min() for chain in self.chains])
        return np.lexsort((-nearest * (self.chains > 0), self.chains > 0, self._forward))

    @cached_property
    def steadiness(self) -> np.ndarray:
        """(joints,), with a sum of 1: how much each says about where the body as a whole is."""
        weights = np.full(len(self.rest), 0.1, np.float32)
        weights[self.limbs[self.chains == 0]] = 1
        return weights / weights.sum()

    @cached_property
    def centre(self) -> complex:
        return complex(self.steadiness @ self.rest)

    def forward(self, poses: Poses) -> np.ndarray:
        """(poses, joints), complex pixels: equations 5.1 to 5.4."""
        changes, root = poses.changes.T, self.limbs[0, 0]
        places, angles = (np.empty((len(self.rest), changes.shape[1]), kind) for kind in (np.complex64, np.float32))
        scale, angles[root] = changes[TURNING].real, changes[TURNING].imag
        lever = self.rest[root] - self.centre
        places[root] = self.centre + self.size * changes[TRAVELLING] + lever * _polar(scale, angles[root])
        for (parent, child), change in zip(self.limbs, changes[LIMBS], strict=True):
            angles[child] = angles[parent] + change.imag
            limb = (self.rest[child] - self.rest[parent]) * _polar(scale + change.real, angles[child])
            places[child] = places[parent] + limb
        return places.T

    def inverse(self, places: np.ndarray) -> Poses:
        """The poses whose joints are at complex `places` (poses, joints), with no chain behind the trunk."""
        parents, children = self.limbs.T
        ratios = (places[:, children] - places[:, parents] + _TINY) / (self.rest[children] - self.rest[parents] + _TINY)
        logs = np.zeros(places.shape, np.complex64)
        logs[:, children] = np.log(ratios)
        changes = np.zeros((len(places), len(self._groups)), np.complex64)
        changes[:, TRAVELLING] = (places[:, parents[0]] - self.rest[parents[0]]) / self.size
        changes[:, LIMBS] = logs[:, children] - 1j * logs[:, parents].imag
        return Poses(self._possible(changes), np.zeros(changes.shape, bool))

    def orders(self, poses: Poses) -> np.ndarray:
        """(poses, limbs): each pose's limbs from back to front."""
        behind = poses.behind[:, LIMBS][:, self.order] & (self._forward[self.order] == 0)
        return self.order[np.argsort(~behind, axis=1, kind="stable")]

    def sample(self, count: int, random: np.random.Generator) -> Poses:
        """Poses around the labelled one, whose chains move independently."""
        factors = np.exp(SPREAD * random.standard_normal((count, self._groups.max() + 1), np.float32))
        behind = (random.random(factors.shape, np.float32) < BEHIND)[:, self._groups] & (self._groups > 0)
        return Poses(self._possible(self._steps(factors[:, self._groups], random)), behind)

    def vary(self, poses: Poses, count: int, random: np.random.Generator) -> Poses:
        """Poses that differ from one of `poses` in one chain or the trunk: nudged, drawn anew, or from another pose."""
        own, other = (poses.take(rows) for rows in random.integers(len(poses.changes), size=(2, count)))
        way = random.integers(4, size=(count, 1))
        chosen = self._groups == random.integers(self._groups.max() + 1, size=(count, 1))
        fresh = self.sample(count, random)
        nudged = self._possible(own.changes + NUDGE * fresh.changes)
        changes = np.where(way < 2, nudged, np.where(way == 2, fresh.changes, other.changes))
        behind = np.where(way < 2, own.behind, np.where(way == 2, fresh.behind, other.behind))
        return Poses(np.where(chosen, changes, own.changes), np.where(chosen, behind, own.behind))

    def strain(self, poses: Poses) -> np.ndarray:
        """(poses,): how unusual each is, as the sum of its changes in units of the typical ones."""
        return np.abs(poses.changes.view(np.float32)) @ (1 / self._typical.view(np.float32))

    def _steps(self, factors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        steps = random.standard_normal((len(factors), 2 * len(self._typical)), np.float32)
        return (steps * self._typical.view(np.float32)).view(np.complex64) * factors

    def _possible(self, changes: np.ndarray) -> np.ndarray:
        changes.real = changes.real.clip(*self._bounds)
        angles = changes.imag[:, TURNING:]
        angles -= np.float32(2 * np.pi) * np.rint(angles / np.float32(2 * np.pi))
        return changes

    @cached_property
    def _groups(self) -> np.ndarray:
        return np.array([0, 0, *self.chains])

    @cached_property
    def _typical(self) -> np.ndarray:
        return np.array([TRAVEL + TRAVEL * 1j, BODY, *np.where(self.chains > 0, FREE, TRUNK)], np.complex64)

    @cached_property
    def full_lengths(self) -> np.ndarray:
        """(limbs,): the longer of each and its mirror image, since either may be foreshortened in the labels."""
        own = {child: length for (_, child), length in zip(self.skeleton.edges, self.lengths, strict=True)}
        return np.array([max(length, own.get(self.skeleton.mirror(child), 0)) for child, length in own.items()])

    @cached_property
    def _bounds(self) -> np.ndarray:
        """(2, 2 + limbs): the least and the greatest real part of each change. The labelled pose is within them."""
        room = np.log((self.full_lengths + 1) / (self.lengths + 1))
        least, most = np.minimum(room + np.log(SHORTEST), 0), room + np.log(LONGEST)
        return np.array([[-np.inf, -np.log(2), *least], [np.inf, np.log(2), *most]], np.float32)

    @cached_property
    def _forward(self) -> np.ndarray:
        """(limbs,): 0, or for a limb that ends at one of `front`, more the further forward."""
        rank = {joint: len(self.front) - at for at, joint in enumerate(self.front)}
        return np.array([rank.get(child, 0) for _, child in self.skeleton.edges])


def _polar(log_length: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Ten times as quick as the complex exponential."""
    return np.exp(log_length) * (np.cos(angle) + np.complex64(1j) * np.sin(angle))
