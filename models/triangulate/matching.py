"""The stages before the model, one feeding the next: from the cameras' poses to each individual's sightings."""

import warnings
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import pgmtrack as pg
from pgmtrack.data.anatomy import human_limbs
from pgmtrack.data.keypoints import row_blocks
from pgmtrack.data.skeleton import UnpairedSkeleton, mirror_pairs
from pgmtrack.errors import unknown
from pgmtrack.tasks.triangulation.stages import Views
from pgmtrack.tasks.windows import windows
from pgmtrack_models.triangulate.beliefs import find_beliefs
from pgmtrack_models.triangulate.grouping import find_bodies, later_pairs
from pgmtrack_models.triangulate.linking import CLAIMING, Tracks, claim, find_tracks
from pgmtrack_models.triangulate.noise import fit_noise, meet, novelty, turned
from pgmtrack_models.triangulate.series import acceleration, bursts, filled, quantile, speed, travelled
from pgmtrack_models.triangulate.sides import find_swaps, limbs
from pgmtrack_models.triangulate.survey import Survey, survey

BLOCK = 60_000  # rows x joints whose sides and beliefs are one graph
PINNED = 1e-3  # a pin's deviation, as a share of a usual ray's
STILLEST = 0.02  # the least deviation of an acceleration or a bone, as such a share
SAMPLED_POSES = 500  # from which the skeleton is guessed
LEEWAY = 4.0  # times a burst's variance: it is surely motion, and is better left alone than smoothed
FEWEST_LENGTHS = 50  # of a bone, at which an individual's own counts as much as everybody's


@dataclass(frozen=True, eq=False)
class Sightings:
    """Every track's frames, one after another. Lengths are in the calibration's unit."""

    rows: np.ndarray
    individuals: np.ndarray
    tracks: np.ndarray
    slots: np.ndarray  # (rows, views)
    rays: np.ndarray  # (rows, views, joints, 3), with left and right put right, and 0 for none
    firmness: np.ndarray  # (rows, views, joints): 1 / variance, and 0 for a ray that is not believed
    pinned: np.ndarray  # (rows, views, joints)
    swapped: np.ndarray  # (rows, views, joints)
    guess: np.ndarray  # (rows, joints, 3)
    lengths: np.ndarray  # (rows, bones)
    sway: np.ndarray  # (rows, joints): the deviation of each joint's acceleration
    swing: np.ndarray  # (rows, bones): of each bone's
    drift: np.ndarray  # (rows, bones): and of each bone's change in a frame
    norms: "Norms"

    def __getitem__(self, rows: slice) -> "Sightings":
        return Sightings(*(getattr(self, field.name)[rows] for field in fields(self)[:-1]), self.norms)  # type: ignore[call-arg]


@dataclass(frozen=True, eq=False)
class Norms:
    """What is usual in the whole file."""

    centres: np.ndarray  # (views, 3)
    size: float
    novelty: float  # of a frame's errors
    bones: np.ndarray  # (2, bones): their joints
    stretch: np.ndarray  # (bones,): the deviation of each length


def match_views(views: Views, given: pg.Skeleton | None, weights: Any) -> tuple[pg.Skeleton, Sightings]:
    """The skeleton whose edges are the bones, and what each view saw of each individual."""
    joints, centres = views.joints, views.centres
    if stray := [joint for joint in (given.joints if given else ()) if joint not in joints]:
        raise pg.InputError(f"The skeleton does not fit the keypoints. {unknown('joint', stray[0], joints)}")
    stated = given and (given.mirrored or isinstance(given, UnpairedSkeleton))
    pairs = given.mirrored if given and stated else mirror_pairs(joints)
    mirror = np.array([joints.index(pg.Skeleton(joints, (), pairs).mirror(joint)) for joint in joints])
    scale = survey(views, np.array([np.arange(len(joints)), mirror][: 1 + bool(pairs)]))
    alone = views.rays.shape[2] == 1
    found = _lone_track(views) if alone else find_tracks(views, find_bodies(views, scale, weights), scale, weights)
    tracks = np.cumsum((np.diff(found.tracks, prepend=-1) != 0) | (np.diff(views.times[found.rows], prepend=0) != 1))

    at = found.rows[:, None], np.arange(len(centres)), found.slots
    sure = views.confidence[at] * (found.slots >= 0)[..., None]
    rays = np.where(sure[..., None] > 0, views.rays[at], 0)
    middles = _whole(found.poses, tracks).mean(axis=1)
    ranges = np.linalg.norm(middles[:, None] - centres, axis=-1)
    deviations, aims = fit_noise(centres, rays, sure, ranges, scale.near / 4)
    rays, firmness = turned(rays, aims), (sure > 0) / deviations**2
    usual = float(np.median(firmness[firmness > 0])) ** -0.5
    skeleton = _skeleton(joints, found.poses[travelled(found.poses, tracks, SAMPLED_POSES)], given, pairs)
    pins, pinned = _pins(views, found, scale, weights)

    swapped, is_pin, guess = np.zeros(sure.shape, bool), np.zeros(sure.shape, bool), np.empty(found.poses.shape)
    for span in windows(range(len(tracks)), BLOCK // len(joints), 0):
        part = slice(span.start, span.stop)
        for limb in limbs(skeleton):
            seen = rays[part, :, limb], firmness[part, :, limb], ranges[part]
            swapped[part, :, limb] = find_swaps(*seen, tracks[part], scale.size, weights)[..., None, None]
        rays[part] = np.where(swapped[part, ..., None], rays[part, :, mirror], rays[part])
        firmness[part] = np.where(swapped[part], firmness[part, :, mirror], firmness[part])
        held = (pinned[0] >= span.start) & (pinned[0] < span.stop)
        own = tuple(index[held] for index in pinned)
        rays[own], firmness[own], swapped[own], is_pin[own] = pins[held], (PINNED * usual) ** -2, False, True
        guess[part], believed = find_beliefs(centres, rays[part], firmness[part], is_pin[part], tracks[part], weights)
        firmness[part] *= believed

    bones = np.array([[joints.index(joint) for joint in edge] for edge in skeleton.edges], int).reshape(-1, 2).T
    arrows = guess[:, bones[1]] - guess[:, bones[0]]
    lengths, stretch = _lengths(np.linalg.norm(arrows, axis=-1), tracks)
    measured = stretch, acceleration(guess, tracks), acceleration(arrows, tracks), speed(arrows, tracks)
    stretch, sway, swing, drift = (np.nan_to_num(own, nan=scale.size).clip(STILLEST * usual) for own in measured)
    norms = Norms(centres, scale.size, novelty(centres, rays, firmness), bones, stretch)
    checked = (firmness > 0).sum(axis=1) > 2
    sway = np.sqrt(sway**2 + LEEWAY * bursts(guess, tracks, 2, checked) / norms.novelty)
    swing, drift = (
        np.sqrt(own**2 + LEEWAY * bursts(arrows, tracks, order, checked[:, bones].all(axis=1)) / norms.novelty)
        for own, order in ((swing, 2), (drift, 1))
    )
    who, what = (found.rows, found.individuals, tracks, found.slots), (rays, firmness, is_pin, swapped)
    return skeleton, Sightings(*who, *what, _whole(guess, tracks), lengths, sway, swing, drift, norms)


def _lone_track(views: Views) -> Tracks:
    """No view ever has two poses, so all are of one individual."""
    poses = np.empty((len(views.frames), len(views.joints), 3))
    for part in row_blocks(poses):
        rays, sure = np.nan_to_num(views.rays[part, :, 0]).swapaxes(1, 2), views.confidence[part, :, 0].swapaxes(1, 2)
        points = meet(views.centres, rays.reshape(-1, *rays.shape[2:]), sure.reshape(-1, sure.shape[2]) ** 2)[0]
        poses[part] = np.where((sure > 0).sum(axis=2, keepdims=True) > 1, points.reshape(-1, *poses.shape[1:]), np.nan)
    one = np.zeros(len(poses), int)
    return Tracks(np.arange(len(poses)), one, one, np.where(views.confidence[:, :, 0].any(axis=-1), 0, -1), poses)


def _whole(points: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """With a place for every joint: a missing one keeps its offset from the body's middle."""
    middles = filled(quantile(filled(points, tracks).swapaxes(0, 1))[:, None], np.zeros(len(tracks)))
    return middles + np.nan_to_num(filled(points - middles, tracks))


def _skeleton(joints: tuple[str, ...], poses: np.ndarray, given: pg.Skeleton | None, pairs: Any) -> pg.Skeleton:
    """A tree, the known limbs, and their mirror images. An edge that is no bone proves slack, and is harmless."""
    tree = pg.guess_skeleton(pg.Keypoints.single(joints, poses), given)
    edges, mirror = (
        [*tree.edges, *(given.edges if given else human_limbs(joints))],
        pg.Skeleton(joints, (), pairs).mirror,
    )
    return pg.Skeleton(
        joints, pg.Skeleton.from_edges([*edges, *((mirror(a), mirror(b)) for a, b in edges)]).edges, pairs
    )


def _lengths(measured: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bones, as its track has them, and how much each bone varies."""
    everybody, lengths = np.nan_to_num(quantile(measured)), np.empty(measured.shape)
    cuts = np.flatnonzero(np.diff(tracks)) + 1
    for own, found in zip(np.split(measured, cuts), np.split(lengths, cuts), strict=True):
        counts = (~np.isnan(own)).sum(axis=0)
        found[:] = everybody + np.nan_to_num(quantile(own) - everybody) * counts**2 / (counts**2 + FEWEST_LENGTHS**2)
    stretch = quantile(abs(measured - lengths), 0.68)
    return lengths, np.where((~np.isnan(measured)).sum(axis=0) < 10, np.nan, stretch)


def _pins(views: Views, found: Tracks, scale: Survey, weights: Any) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """The pins' rays, and their rows, views and joints. A pinned pose goes to the nearest track of its frame."""
    pins, order = views.pins, np.argsort(found.rows, kind="stable")
    poses, places = later_pairs(*(np.searchsorted(found.rows[order], pins.rows, side) for side in ("left", "right")))
    rows = np.full(len(pins.rows), -1)
    if len(poses):
        fit, ids = np.full((2, len(rows), np.bincount(poses).max()), -1)
        fit, at = fit * 1.0, (poses, np.arange(len(poses)) - np.searchsorted(poses, poses))
        offsets = np.nan_to_num(found.poses[order[places]] - views.centres[pins.views[poses], None], nan=0)
        misses = quantile(np.linalg.norm(np.cross(offsets, pins.rays[poses]), axis=-1).T)
        fit[at], ids[at] = (
            1 + 1 / (1 + np.nan_to_num(misses) / scale.size),
            order[places] * len(views.cameras) + pins.views[poses],
        )
        chosen = pg.solve(pg.bind(CLAIMING, weights, poses=pg.States(id=ids, fit=fit)))[claim]
        rows = np.where(chosen.present, chosen.id // len(views.cameras), -1)
    if len(lost := np.flatnonzero(rows < 0)):
        warnings.warn(
            f"{len(lost)} pinned poses are of nobody whom two cameras see, and are left out. The first is in frame "
            f'{views.frames[pins.rows[lost[0]]]} of camera "{views.cameras[pins.views[lost[0]]].name}".',
            stacklevel=2,
        )
    poses, joints = np.nonzero(pins.held & (rows >= 0)[:, None])
    return pins.rays[poses, joints], (rows[poses], pins.views[poses], joints)
