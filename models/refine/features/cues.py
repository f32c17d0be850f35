"""What speaks for each of several places for a joint, as numbers near 0 to 1.

They depend on no joint's name, nor on scale or direction. They decide nothing: `network` weighs them, so the distances
here only set the units in which it sees them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pgmtrack_models.refine.features.motion import Motion
from pgmtrack_models.refine.features.pins import NearestPins, nearest_pins
from pgmtrack_models.refine.features.predictions import Predictions
from pgmtrack_models.refine.features.robust import squashed, zero_filled
from pgmtrack_models.refine.features.tracklets import exchanged
from pgmtrack_models.refine.features.vote_kernels import densities

RIGHT = 0.2  # body sizes within which a point counts as right, as in PCK@0.2
BRIEFLY, LONG = 2.5, 15  # frames over which a cue is averaged
PATCH = 0.06 * np.array([0, 1, -1, 1j, -1j], np.complex64)  # body sizes, along and across the limb
ALONG = np.array([0.33, 0.66], np.float32)  # the way to the parent
COLOUR_UNITS = np.array([0.012, 0.04, 0.04], np.float32)  # of Lab, so that a difference of 1 is another colour

Place = tuple[np.ndarray, np.ndarray | float, np.ndarray | float]  # points, their confidence, and trust in their way


@dataclass(frozen=True, eq=False)
class Cues:
    """Of some places for each joint in each frame. Kinds of place that the window wholly lacks are left out."""

    kinds: np.ndarray  # (places,): the number of each in the list that was measured
    points: np.ndarray  # (frames, joints, places), complex; NaN where there is none
    own: np.ndarray  # (frames, joints, places, cues), beginning with confidence, support and misfit
    shared: np.ndarray  # (frames, joints, cues): about the joint, whichever the place
    relatives: np.ndarray  # (3, joints): each joint's parent, child and mirror joint


@dataclass(frozen=True, eq=False)
class Evidence:
    """One window, with what the cues of every stage have in common."""

    predictions: Predictions
    motion: Motion

    @cached_property
    def pins(self) -> NearestPins:
        return nearest_pins(self.predictions)

    @cached_property
    def unrefuted(self) -> np.ndarray:
        """(frames, joints): where no pin shows the tracklet of a joint, or of its mirror joint, to be wrong."""
        standing = self.pins.missed.max(axis=0) < RIGHT * self.predictions.norms.size / 2 + self.predictions.norms.noise
        return standing & standing[:, self.predictions.mirror]

    @cached_property
    def trusted(self) -> np.ndarray:
        """(frames, joints): where the prediction is on a sure, smooth track, which no weight may overrule."""
        return self.predictions.tracklets.trusted & self.unrefuted

    def cues(
        self, places: Sequence[Place], pose: np.ndarray, sureness: np.ndarray, more: Sequence[np.ndarray], always: int
    ) -> Cues:
        """Measured against the best `pose` (frames, joints) so far. The first `always` (2 or more) places stay."""
        given, norms = self.predictions, self.predictions.norms
        kinds = np.array([kind for kind, place in enumerate(places) if kind < always or not np.isnan(place[0]).all()])
        points = np.empty((len(kinds), *pose.shape), np.complex64)  # places come first, which makes long inner loops
        weights, trust = np.empty((2, *points.shape), np.float32)
        for index, kind in enumerate(kinds):
            points[index], weights[index], trust[index] = places[kind]
        (parent, child), mirror, exists = given.neighbours, given.mirror, ~np.isnan(points)
        pose, filled, weights = pose.astype(np.complex64), zero_filled(points), np.where(exists, weights, 0)
        unit, joints = np.float32(RIGHT * norms.size / 2), np.arange(len(mirror))

        def stretch(other: np.ndarray) -> np.ndarray:
            return np.abs(points - pose.take(other, axis=1)) - given.usual_lengths(other)

        def distance(other: np.ndarray) -> np.ndarray:
            return np.abs(points - other)

        limb, offsets = stretch(parent), distance(pose)
        moved = self.motion.advance(np.hstack(filled))[0].reshape(len(pose), len(kinds), -1).swapaxes(0, 1)
        steps = np.zeros((len(kinds), len(pose) + 1, len(joints)), np.float32)
        steps[:, 1:-1] = squashed(np.abs(points[:, 1:] - moved[:, :-1]) / norms.steps) * exists[:, :-1]
        at = np.stack([filled.real, filled.imag])
        near, mirrored, agreeing = (
            densities(votes, at, RIGHT * norms.size) for votes in (*self._votes, np.stack([*at, weights**2]))
        )
        own = [
            weights,
            near,
            squashed(norms.misfit(pose, points) / given.growth[:, None].astype(np.float32)),
            mirrored,
            agreeing,
            trust,
            np.tanh(limb / (2 * unit)),
            np.tanh(limb / (3 * norms.stretches[joints, parent])),
            np.tanh(stretch(child) / (3 * norms.stretches[joints, child])),
            squashed(offsets / unit),
            squashed(offsets / np.float32(norms.noise)),
            squashed(distance(given.guesses[..., 0]) / unit),
            squashed(distance(pose.take(mirror, axis=1)) / unit),
            steps[:, :-1],
            steps[:, 1:],
            exists,
            *(self._looks(filled, pose, sureness) if self.motion.seen else np.zeros((3, 1, 1, 1))),
        ]
        stacked = _stacked(own, exists)
        shared = [sureness, _averaged(sureness, LONG), _averaged(stacked[2, 0], LONG), *more]
        joined = np.concatenate([_stacked(shared), stacked[:, 0], stacked[:, 1], self._shared])
        ordered = np.moveaxis(points, 0, -1), stacked.transpose(2, 3, 1, 0), np.moveaxis(joined, 0, -1)
        return Cues(kinds, *ordered, np.array([parent, child, mirror]))

    @cached_property
    def _votes(self) -> tuple[np.ndarray, np.ndarray]:
        """The predictions and pins of nearby frames, carried here, for `densities`; and the mirror joint's."""
        given = self.predictions
        weights = np.where(np.isnan(given.pins), given.confidence[..., 0] ** 2, np.float32(LONG / 2))
        fading = np.linspace(1, 0, LONG * (1 + self.motion.seen), endpoint=False)
        points, strengths = (
            each.reshape(len(given), -1, weights.shape[1]).swapaxes(0, 1)
            for each in self.motion.spread(given.points, weights, fading)
        )
        votes = np.array([points.real, points.imag, strengths])
        return votes, votes.take(given.mirror, axis=-1)

    @cached_property
    def _shared(self) -> np.ndarray:
        """(cues, frames, joints): of the predictions themselves, and of the file."""
        given, norms = self.predictions, self.predictions.norms
        (parent, child), mirror, joints = given.neighbours, given.mirror, np.arange(len(given.mirror))
        points, scores, unit = given.guesses[..., 0], given.confidence[..., 0], RIGHT * norms.size / 2
        moves = np.diff(points, axis=0, prepend=points[:1], append=points[-1:])
        bends = np.nan_to_num(squashed(np.diff(moves, axis=0) / np.array([unit, norms.noise])[:, None, None]))
        swaps = np.pad(np.tanh(exchanged(points, points[:, mirror]) / (3 * norms.noise)), ((1, 1), (0, 0)))
        swapped = points[:, mirror]
        cues = [scores, _averaged(scores, BRIEFLY), _averaged(scores, LONG), scores.mean(axis=1, keepdims=True)]
        cues += [*bends, *(_averaged(each, frames) for each in bends for frames in (BRIEFLY, LONG))]
        cues += [bends[0].mean(axis=1, keepdims=True), squashed(moves[:-1] / unit / 2), squashed(moves[1:] / unit / 2)]
        cues += [swaps[:-1], swaps[1:], squashed(norms.misfit(swapped, swapped))]
        cues += [*given.tracklets.cues(scores), *self.pins.cues[0], *self.pins.cues[1], ~np.isnan(given.pins)]
        spreads = norms.steps, norms.stretches[joints, parent], norms.misses.min(axis=1, initial=norms.size)
        cues += [*(squashed(each / unit) for each in spreads), parent == child, mirror == joints]
        file = [1, 1 / len(joints), self.motion.seen, np.log(norms.noise / unit) / 3]
        return _stacked([*cues, *map(np.array, file)])

    def _looks(self, points: np.ndarray, pose: np.ndarray, sureness: np.ndarray) -> list[np.ndarray]:
        """Against the first place's: how unlike the joint's sure frames each and its limb look, and if it moves."""
        size, frames, motion = self.predictions.norms.size, len(pose), self.motion
        points = np.moveaxis(points, 0, -1)
        limbs = zero_filled(points - pose[:, self.predictions.neighbours[0], None])[..., None]
        places = points[..., None] + np.concatenate([size * PATCH * limbs / (np.abs(limbs) + 1e-9), -ALONG * limbs], -1)
        colours = motion.colours(places.reshape(frames, -1)).reshape(*places.shape, 3) * COLOUR_UNITS
        sure = sureness[..., None, None].astype(np.float32) ** 3 + 1e-4
        usual = _averaged(colours[:, :, 0] * sure, LONG) / _averaged(sure, LONG)
        unlike = np.minimum(np.abs(colours - usual[:, :, None]) @ np.ones(3, np.float32), 1.5)

        border = motion.fields[:, 0, ::8, 0]
        camera = np.median(border.real, axis=1) + 1j * np.median(border.imag, axis=1)
        moves = (motion.advance(points.reshape(frames, -1))[0].reshape(points.shape) - points)[:-1]
        moving = squashed(
            (np.concatenate([moves, moves[-1:]]) - np.append(camera, camera[-1])[:, None, None]) * 100 / size
        )
        cues = unlike[..., : len(PATCH)].mean(axis=-1), unlike[..., len(PATCH) :].mean(axis=-1), moving / 2
        return [2 * np.moveaxis(cue - cue[..., :1], -1, 0) for cue in cues]


def _averaged(values: np.ndarray, frames: float) -> np.ndarray:
    return gaussian_filter1d(values, frames, axis=0, truncate=1.5)


def _stacked(cues: Sequence[np.ndarray], exists: np.ndarray | bool = True) -> np.ndarray:
    """In the shape of the first, with 0 for NaN and for what does not exist."""
    stacked, lacking = np.empty((len(cues), *cues[0].shape), np.float32), np.logical_not(exists)
    for row, cue in zip(stacked, cues, strict=True):
        row[...] = cue
        row[np.isnan(row) | lacking] = 0
    return stacked
