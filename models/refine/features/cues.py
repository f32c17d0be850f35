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
from pgmtrack_models.refine.features.tracklets import TRUSTED, exchanged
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
        return (self.predictions.tracklets[..., TRUSTED] > 0) & self.unrefuted

    def cues(
        self, places: Sequence[Place], pose: np.ndarray, sureness: np.ndarray, more: Sequence[np.ndarray], always: int
    ) -> Cues:
        """Measured against the best `pose` (frames, joints) so far. The first `always` (2 or more) places stay."""
        given, norms = self.predictions, self.predictions.norms
        kinds = np.array([kind for kind, place in enumerate(places) if kind < always or not np.isnan(place[0]).all()])
        points = np.empty((*pose.shape, len(kinds)), np.complex64)
        weights, trust = np.empty((2, *points.shape), np.float32)
        for index, kind in enumerate(kinds):
            points[..., index], weights[..., index], trust[..., index] = places[kind]
        (parent, child), mirror, exists = given.neighbours, given.mirror, ~np.isnan(points)
        pose, filled, weights = pose.astype(np.complex64), zero_filled(points), np.where(exists, weights, 0)
        unit, joints = np.float32(RIGHT * norms.size / 2), np.arange(len(mirror))

        def stretch(other: np.ndarray) -> np.ndarray:
            return np.abs(points - pose[:, other, None]) - given.usual_lengths(other)[..., None]

        limb, offsets = stretch(parent), points - pose[..., None]
        moved = self.motion.advance(filled.reshape(len(pose), -1))[0].reshape(points.shape)
        steps = np.pad(
            squashed((points[1:] - moved[:-1]) / norms.steps[:, None]) * exists[:-1], ((1, 1), (0, 0), (0, 0))
        )
        votes, strengths = self._votes
        own = [
            weights,
            self._density(votes, strengths, filled),
            squashed(norms.misfit(pose, points) / given.growth[:, None, None]),
            self._density(votes[:, mirror], strengths[:, mirror], filled),
            self._density(filled, weights**2, filled),
            trust,
            np.tanh(limb / (2 * unit)),
            np.tanh(limb / (3 * norms.stretches[joints, parent, None])),
            np.tanh(stretch(child) / (3 * norms.stretches[joints, child, None])),
            squashed(offsets / unit),
            squashed(offsets / np.float32(norms.noise)),
            squashed((points - given.guesses[..., :1]) / unit),
            squashed((points - pose[:, mirror, None]) / unit),
            steps[:-1],
            steps[1:],
            exists,
            *(self._looks(filled, pose, sureness) if self.motion.seen else np.zeros((3, *points.shape), np.float32)),
        ]
        stacked = np.stack(own, dtype=np.float32)
        stacked = np.moveaxis(np.where(exists & (stacked == stacked), stacked, np.float32(0)), 0, -1)
        shared = _stacked([sureness, _averaged(sureness, LONG), _averaged(stacked[..., 0, 2], LONG), *more])
        shared = np.concatenate([shared, stacked[:, :, 0], stacked[:, :, 1], self._shared], axis=-1)
        return Cues(kinds, points, stacked, shared, np.array([parent, child, mirror]))

    @cached_property
    def _votes(self) -> tuple[np.ndarray, np.ndarray]:
        """(frames, joints, votes) twice: the predictions and pins of nearby frames, carried here, and their weights."""
        given = self.predictions
        weights = np.where(np.isnan(given.pins), given.confidence[..., 0] ** 2, np.float32(LONG / 2))
        fading = np.linspace(1, 0, LONG * (1 + self.motion.seen), endpoint=False)
        votes, strengths = self.motion.spread(given.points, weights, fading)
        shape = len(given), -1, weights.shape[1]
        return votes.reshape(shape).swapaxes(1, 2), strengths.reshape(shape).swapaxes(1, 2)

    def _density(self, votes: np.ndarray, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The share of each joint's votes that lies near each of its points."""
        x, y, shares, at = (
            each.reshape(-1, each.shape[-1]).copy() for each in (votes.real, votes.imag, weights, points)
        )
        near = densities(x, y, shares, at, RIGHT * self.predictions.norms.size).reshape(points.shape)
        return near / (weights.sum(axis=-1, keepdims=True) + np.float32(0.2))

    @cached_property
    def _shared(self) -> np.ndarray:
        """(frames, joints, cues): of the predictions themselves, and of the file."""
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
        cues += [swaps[:-1], swaps[1:], squashed(norms.misfit(swapped, swapped[..., None])[..., 0])]
        cues += [*np.moveaxis(given.tracklets, -1, 0), *self.pins.cues[0], *self.pins.cues[1], ~np.isnan(given.pins)]
        spreads = norms.steps, norms.stretches[joints, parent], norms.misses.min(axis=1, initial=norms.size)
        cues += [*(squashed(each / unit) for each in spreads), parent == child, mirror == joints]
        file = [1, 1 / len(joints), self.motion.seen, np.log(norms.noise / unit) / 3]
        return _stacked([*cues, *map(np.array, file)])

    def _looks(self, points: np.ndarray, pose: np.ndarray, sureness: np.ndarray) -> list[np.ndarray]:
        """Against the first place's: how unlike the joint's sure frames each and its limb look, and if it moves."""
        size, frames, motion = self.predictions.norms.size, len(points), self.motion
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
        return [2 * (cue - cue[..., :1]) for cue in cues]


def _averaged(values: np.ndarray, frames: float) -> np.ndarray:
    return gaussian_filter1d(values, frames, axis=0, truncate=1.5)


def _stacked(cues: Sequence[np.ndarray]) -> np.ndarray:
    stacked = np.stack(np.broadcast_arrays(*cues), dtype=np.float32)
    return np.moveaxis(np.where(stacked == stacked, stacked, np.float32(0)), 0, -1)
