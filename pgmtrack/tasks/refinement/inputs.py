"""What `refine` is given beside one file of predictions, checked against it: a video, pins, an ensemble."""

import warnings
from collections.abc import Sequence

import numpy as np

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError, unknown
from pgmtrack.io.keypoints.registry import FORMATS
from pgmtrack.io.video.streams import Video
from pgmtrack.tasks.footage import outside

MOST_JOINTS = 200  # the smoother's cost for each point grows with their square
SLACK = 0.05  # of the picture's side, by which an estimator may place a joint beyond the edge
SOME_OUTSIDE, MOST_OUTSIDE = 0.15, 0.5  # shares of the points, by their likelihood, for a warning and for an error


def check_predictions(members: Sequence[Keypoints]) -> None:
    if not members:
        raise InputError("The list of predictions is empty, so there is nothing to refine.")
    keypoints = members[0]
    for member in members[1:]:
        if set(member.joints) != set(keypoints.joints) or member.frames[-1:].tolist() != keypoints.frames[-1:].tolist():
            raise InputError(f"An ensemble's files need the same joints and frames, unlike {keypoints} and {member}.")
    if not len(keypoints.frames):
        raise InputError("The predictions have no frames, so there is nothing to refine.")
    if (joints := len(keypoints.seen_joints)) > MOST_JOINTS:
        raise InputError(f"The predictions have {joints} joints, and refine takes at most {MOST_JOINTS}. Split them.")


def check_video(keypoints: Keypoints, pins: Keypoints | None, video: Video) -> None:
    _check_length(keypoints, video)
    picture = f"the {video.width} x {video.height} picture of {video.path}"
    slack = SLACK * max(video.width, video.height)
    sample = keypoints.select(keypoints.frames[:: len(keypoints.frames) // 1000 + 1])
    weights = np.where(sample.seen, np.maximum(sample.likelihood, 1e-3), 0)
    share = (weights * outside(sample.xy, video, slack)).sum() / max(weights.sum(), 1e-9)
    found = f"{share:.0%} of the predicted points lie outside {picture}."
    if share > MOST_OUTSIDE:
        raise InputError(f"{found} Give the video at the size and crop that they were predicted on, or none.")
    if share > SOME_OUTSIDE:
        warnings.warn(f"{found} If it was resized or cropped, its flow misleads: give the original.", stacklevel=3)
    if pins is not None and len(stray := np.argwhere(outside(pins.xy, video, slack))):
        row, _, joint = stray[0]
        raise InputError(
            f'The pin of "{pins.joints[joint]}" in frame {pins.frames[row]} lies outside {picture}. '
            "Check the size that it was labelled at, and leave unseen joints empty."
        )


def _check_length(keypoints: Keypoints, video: Video) -> None:
    length = int(keypoints.frames[-1]) + 1
    if length == len(video):
        return
    name = keypoints.origin.path if keypoints.origin else "the predictions"
    counts = f"There are {length} frames in {name}, and {len(video)} in {video.path}."
    complete = length == len(keypoints.frames) and (
        not keypoints.origin or FORMATS[keypoints.origin.format].every_frame
    )
    if complete or length > len(video):
        raise InputError(f"{counts} Give the video that the predictions were made on, or none.")
    warnings.warn(f"{counts} The rest of the video is taken to have no poses.", stacklevel=4)


def pins_for(keypoints: Keypoints, pins: Keypoints | None) -> Keypoints | None:
    """The keypoints' rows that have a pin, among which are the poses that a person has corrected in the file itself."""
    own = np.zeros(len(keypoints.frames), bool) if keypoints.corrected is None else keypoints.corrected.any(axis=1)
    if pins is not None and not pins.seen.any():
        warnings.warn("The pins have no point, so they change nothing.", stacklevel=3)
        pins = None
    if pins is not None:
        _check_pins(keypoints, pins)
    rows = keypoints.select(keypoints.frames[own | np.isin(keypoints.frames, [] if pins is None else pins.frames)])
    xy = np.where(rows.corrected is not None and rows.corrected[..., None, None], rows.xy, np.nan)
    if pins is not None:
        given = pins.aligned(rows)
        xy = np.where(np.isnan(given), xy, given)
    used = ~np.isnan(xy).all(axis=(1, 2, 3))
    if not used.any():
        return None
    return Keypoints(rows.joints, rows.individuals, rows.frames[used], xy[used], np.ones(xy[used].shape[:-1]))


def _check_pins(keypoints: Keypoints, pins: Keypoints) -> None:
    pins.check_one_video("pins")
    if len(stray := np.setdiff1d(pins.frames[pins.seen.any(axis=(1, 2))], keypoints.frames)):
        span = f"{keypoints.frames[0]} to {keypoints.frames[-1]}"
        raise InputError(f"There are pins in frame {stray[0]}, but the predictions ({span}) have no row for it.")
    if len(keypoints.individuals) > 1 and not pins.tracks and keypoints.tracks:
        names = ", ".join(keypoints.individuals)
        raise InputError(f'The pins don\'t say whose they are. Add a header row "individuals", with one of {names}.')
    if len(pins.individuals) > 1 or len(keypoints.individuals) > 1:
        for name in (pins.individuals[index] for index in np.flatnonzero(pins.seen.any(axis=(0, 2)))):
            if name not in keypoints.individuals:
                raise InputError(f"The pins don't fit. {unknown('individual', name, keypoints.individuals)}")
    extra = [joint for joint in pins.seen_joints if joint not in keypoints.joints]
    if len(extra) == len(pins.seen_joints):
        raise InputError(f"The pins don't fit. {unknown('joint', extra[0], keypoints.joints)}")
    if extra:
        warnings.warn(f"The predictions have no {', '.join(extra)}, so those pins are not used.", stacklevel=4)
