"""The points that `refine` holds fixed: a person's labels, given as pins or found among the predictions."""

import warnings
from dataclasses import replace

import numpy as np

from pgmtrack.data.crops import crop_corner
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError, unknown


def pins_for(keypoints: Keypoints, pins: Keypoints | None) -> Keypoints | None:
    """The rows of the keypoints that have a pin, with every other point missing."""
    given = None if pins is None else _checked(keypoints, pins)
    own = np.zeros(0, int) if keypoints.labelled is None else keypoints.frames[keypoints.labelled.any(axis=(1, 2))]
    rows = keypoints.select(own if given is None else np.union1d(own, given.frames[given.seen.any(axis=(1, 2))]))
    points = np.where(rows.labelled is not None and rows.labelled[..., None], rows.points, np.nan)
    if given is not None:
        placed = given.aligned(rows)
        placed[..., :2] -= crop_corner(rows.crop, placed[..., :2] - rows.xy)
        points = np.where(np.isnan(placed), points, placed)
    used = ~np.isnan(points).all(axis=(1, 2, 3))
    if not used.any():
        return None
    flat = Keypoints(
        rows.joints, rows.individuals, rows.frames[used], points[used, ..., :2], np.ones(points[used].shape[:-1])
    )
    return flat.with_points(points[used])


def _checked(keypoints: Keypoints, pins: Keypoints) -> Keypoints | None:
    """Only the points that a person placed, if all of those fit the keypoints."""
    if not pins.seen.any():
        warnings.warn("The pins have no point, so they change nothing.", stacklevel=6)
        return None
    if not (pins.by_hand & pins.seen).any():
        raise InputError(
            f"The pins{f' in {pins.origin.path}' if pins.origin else ''} are predictions, not a person's labels: they "
            "have scores. Make pins with `pgmtrack label`, or keep only the points that you checked, with likelihood "
            "1 and your name as the scorer. To weigh several estimates against each other, use --ensemble."
        )
    pins = replace(pins, xy=np.where(pins.by_hand[..., None], pins.xy, np.nan))
    pins.check_one_video("pins")
    if len(stray := np.setdiff1d(pins.frames[pins.seen.any(axis=(1, 2))], keypoints.frames)):
        span = f"{keypoints.frames[0]} to {keypoints.frames[-1]}"
        raise InputError(f"There are pins in frame {stray[0]}, but the predictions ({span}) have no row for it.")
    if not keypoints.tracks:  # pins that were made on a result have the names of its new tracks
        own = {f"track_{number}": name for number, name in enumerate(keypoints.individuals)}
        if own.keys() >= set(pins.individuals):
            pins = replace(pins, individuals=tuple(own[name] for name in pins.individuals))
    if len(keypoints.individuals) > 1 and not pins.tracks and keypoints.tracks:
        names = ", ".join(keypoints.individuals)
        raise InputError(f'The pins don\'t say whose they are. Add a header row "individuals", with one of {names}.')
    if len(pins.individuals) > 1 or len(keypoints.individuals) > 1:
        for name in (pins.individuals[index] for index in np.flatnonzero(pins.seen.any(axis=(0, 2)))):
            if name not in keypoints.individuals:
                raise InputError(f"The pins don't fit. {unknown('individual', name, keypoints.individuals)}")
    for joint in pins.seen_joints:
        if joint not in keypoints.joints:
            raise InputError(
                f"The pins don't fit. {unknown('joint', joint, keypoints.joints)} Rename it, or leave it out."
            )
    if keypoints.z is not None and pins.z is None:
        raise InputError("The predictions are in 3-D, and the pins have no z. Give x, y and z for each pin.")
    return pins
