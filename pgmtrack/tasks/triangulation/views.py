"""Each camera's keypoints and pins as one array of rays, over the frames of them all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pgmtrack.data.cameras import Camera
from pgmtrack.data.keypoints import Keypoints, check_size, row_blocks
from pgmtrack.errors import InputError, unknown
from pgmtrack.tasks.triangulation.stages import Pins, Views

MOST_CAMERAS = 32
MOST_JOINTS = 200  # the cost of placing each grows with their square
MOST_POSES = 100  # in one view at once
LONGEST_GAP = 50  # frames that no file has a row for, and that are still filled in
HIGH_SCORE = 90  # the percentile of a view's scores that counts as sure
LEAST_SCORE = 0.125  # of its highest scores, under which a point counts as missing


def stack_views(cameras: Sequence[Camera], seen: Mapping[str, Keypoints], pins: Mapping[str, Keypoints]) -> Views:
    """`seen` and `pins` are by the cameras' names, and count pixels from the corner of the whole picture."""
    joints = _check(seen, pins)
    frames, times = _timeline(np.unique(np.concatenate([own.frames for own in seen.values()])))
    seen = {name: _without_guesses(own) for name, own in seen.items()}
    posed = {name: own.seen.any(axis=-1) for name, own in seen.items()}
    slots = max(int(own.sum(axis=1).max()) for own in posed.values())
    if slots > MOST_POSES:
        raise InputError(f"A view has {slots} poses at once, and triangulate takes {MOST_POSES}. Drop the weakest.")
    check_size(len(frames) * len(cameras) * slots * len(joints))
    rays = np.full((len(frames), len(cameras), slots, len(joints), 3), np.nan)
    confidence = np.zeros(rays.shape[:-1])
    for view, camera in enumerate(cameras):
        own, there = seen[camera.name], posed[camera.name]
        rows, individuals = np.nonzero(there)
        places, slot = np.searchsorted(frames, own.frames[rows]), there.cumsum(axis=1)[there] - 1
        high, columns = np.percentile(own.likelihood[own.seen], HIGH_SCORE), [joints.index(name) for name in own.joints]
        for part in row_blocks(np.broadcast_to(0, (len(rows), len(joints)))):
            at, pose = (places[part, None], view, slot[part, None], columns), (rows[part], individuals[part])
            rays[at] = camera.rays(own.xy[pose])
            confidence[at] = np.clip(own.likelihood[pose] / high, 0.01, 1) if high > 0 else 1
    confidence[np.isnan(rays[..., 0])] = 0
    return Views(tuple(cameras), joints, frames, times, rays, confidence, _pins(cameras, seen, pins, joints, frames))


def _check(seen: Mapping[str, Keypoints], pins: Mapping[str, Keypoints]) -> tuple[str, ...]:
    """The joints of all views."""
    if not 2 <= len(seen) <= MOST_CAMERAS:
        raise InputError(f"triangulate takes the keypoints of 2 to {MOST_CAMERAS} cameras, and has {len(seen)}.")
    for name, own in (*seen.items(), *pins.items()):
        if own.z is not None:
            raise InputError(f'The keypoints of camera "{name}" are 3-D already. Give each camera\'s own, in pixels.')
        own.check_one_video(f'keypoints of camera "{name}"')
    for name, own in seen.items():
        others = [other for other in seen.values() if other is not own] or [own]
        if not own.seen.any():
            raise InputError(f'The keypoints of camera "{name}" have no point. Leave that file out.')
        if not any(set(own.joints) & set(other.joints) for other in others):
            missing = unknown("joint", own.joints[0], others[0].joints)
            raise InputError(f'Camera "{name}" shares no joint with the others. {missing}')
        if not any(np.isin(own.frames, other.frames).any() for other in others):
            span = f"{own.frames[0]} to {own.frames[-1]}"
            raise InputError(f'No other camera has any of the frames of "{name}", {span}. Give --shift {name}=FRAMES.')
    joints = tuple(dict.fromkeys(joint for own in seen.values() for joint in own.joints))
    if len(joints) > MOST_JOINTS:
        raise InputError(f"The keypoints have {len(joints)} joints, and triangulate takes {MOST_JOINTS}. Split them.")
    return joints


def _without_guesses(keypoints: Keypoints) -> Keypoints:
    """Many estimators give a place to every joint, also of an animal that is away, and say so only by the score."""
    least = LEAST_SCORE * np.percentile(keypoints.likelihood[keypoints.seen], 99)
    weak = (keypoints.likelihood < least) & (least > 0) & keypoints.seen
    return replace(keypoints, xy=np.where(weak[..., None], np.nan, keypoints.xy)) if weak.any() else keypoints


def _timeline(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the frames that short gaps lack. Files may hold every second frame, say, or stills."""
    gaps = np.diff(frames)
    steps, counts = np.unique(gaps, return_counts=True)
    regular = len(steps) > 0 and steps[0] <= LONGEST_GAP and (steps[0] == 1 or 2 * counts[0] > len(gaps) > 1)
    step = steps[0] if regular else 1
    short = regular & (gaps > step) & (gaps <= LONGEST_GAP * step) & (gaps % step == 0)
    filled = [np.arange(frames[at], frames[at + 1], step) for at in np.flatnonzero(short)]
    frames = np.unique(np.concatenate([frames, *filled]))
    return frames, np.cumsum(np.where(np.diff(frames, prepend=frames[0]) == step, 1, 100 * LONGEST_GAP))


def _pins(
    cameras: Sequence[Camera],
    seen: Mapping[str, Keypoints],
    pins: Mapping[str, Keypoints],
    joints: tuple[str, ...],
    frames: np.ndarray,
) -> Pins:
    """The given ones, and a person's corrections among the predictions."""
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, len(joints), 3)), np.zeros((0, len(joints)), bool))]
    for view, camera in enumerate(cameras):
        own, given = seen[camera.name], pins.get(camera.name)
        sources = [] if given is None else [_checked(given, camera.name, joints, frames)]
        if own.corrected is not None and own.labelled is not None:
            sources.insert(0, replace(own, xy=np.where(own.labelled[..., None], own.xy, np.nan)))
        for source in sources:
            numbers, lone = (
                source.frames[source.seen.any(axis=(1, 2))],
                len(own.individuals) == len(source.individuals) == 1,
            )
            for name in source.individuals:
                xy = _poses(source, numbers, name, joints)
                posed = ~np.isnan(xy[..., 0]).all(axis=1)
                held, xy = ~np.isnan(xy[posed, :, 0]), xy[posed]
                if lone or name in own.tracks:
                    xy = np.where(
                        held[..., None], xy, _poses(own, numbers[posed], own.individuals[0] if lone else name, joints)
                    )
                rays, rows = camera.rays(xy), np.searchsorted(frames, numbers[posed])
                found.append((rows, np.full(len(rows), view), rays, held & ~np.isnan(rays[..., 0])))
    return Pins(*map(np.concatenate, zip(*found, strict=True)))


def _poses(keypoints: Keypoints, frames: np.ndarray, individual: str, joints: tuple[str, ...]) -> np.ndarray:
    """(frames, joints, 2), with NaN for what the keypoints lack."""
    xy, shared = np.full((len(frames), len(joints), 2), np.nan), [name for name in joints if name in keypoints.joints]
    xy[:, np.isin(joints, shared)] = keypoints.select(frames, [individual], shared).xy[:, 0]
    return xy


def _checked(pins: Keypoints, name: str, joints: tuple[str, ...], frames: np.ndarray) -> Keypoints:
    """Only the points that a person placed."""
    if pins.seen.any() and not (pins.by_hand & pins.seen).any():
        raise InputError(
            f'The pins of camera "{name}" are predictions, not a person\'s labels: they have scores. Make pins with '
            "`pgmtrack label`, or keep only the points that you checked, with likelihood 1."
        )
    pins = replace(pins, xy=np.where(pins.by_hand[..., None], pins.xy, np.nan))
    if stray := [joint for joint in pins.seen_joints if joint not in joints]:
        raise InputError(f'The pins of camera "{name}" don\'t fit. {unknown("joint", stray[0], joints)}')
    if len(late := np.setdiff1d(pins.frames[pins.seen.any(axis=(1, 2))], frames)):
        span = f"{frames[0]} to {frames[-1]}"
        raise InputError(
            f'Camera "{name}" has pins in frame {late[0]}, but the predictions ({span}) have no such frame.'
        )
    return pins
