"""The limits of what `refine` takes as predictions: one file, or an ensemble of them."""

from collections.abc import Sequence

from pgmtrack.data.keypoints import Keypoints
from pgmtrack.errors import InputError

MOST_JOINTS = 200  # a window holds 150 frames of them at least


def check_predictions(members: Sequence[Keypoints]) -> None:
    if not members:
        raise InputError("The list of predictions is empty, so there is nothing to refine.")
    keypoints = members[0]
    for member in members[1:]:
        if set(member.joints) != set(keypoints.joints) or member.frames[-1:].tolist() != keypoints.frames[-1:].tolist():
            raise InputError(f"An ensemble's files need the same joints and frames, unlike {keypoints} and {member}.")
    if len({member.z is None for member in members}) > 1:
        raise InputError("Some of the ensemble's files are in 3-D, and some are not. Give files of one kind.")
    if not len(keypoints.frames):
        raise InputError("The predictions have no frames, so there is nothing to refine.")
    if (joints := len(keypoints.seen_joints)) > MOST_JOINTS:
        raise InputError(f"The predictions have {joints} joints, and refine takes at most {MOST_JOINTS}. Split them.")


def check_gap(frames: int | None) -> None:
    if frames is not None and frames < 0:
        raise InputError(f"The longest gap to fill is a number of frames, 0 or more, not {frames}.")
