"""Poses drawn over pictures and videos. Left is blue and right is orange, so that a swap shows at a glance."""

from collections.abc import Iterator

import cv2
import numpy as np

from pgmtrack.atomic import PathLike, refuse_overwrite
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.boxes import Detections
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import Video, open_video, write_video

Colour = tuple[int, int, int]

LEFT, RIGHT, MIDDLE, OUTLINE = (60, 190, 255), (255, 170, 30), (255, 255, 255), (20, 20, 20)
INDIVIDUALS = ((255, 255, 255), (120, 255, 120), (255, 110, 220), (255, 250, 90), (170, 140, 255), (255, 90, 80))
SUBPIXEL_BITS = 4
FARTHEST = 100_000  # pixels; beyond it, OpenCV's fixed point overflows


def joint_colours(skeleton: Skeleton, middle: Colour = MIDDLE) -> dict[str, Colour]:
    colours = dict.fromkeys(skeleton.joints, middle)
    for left, right in skeleton.mirrored:
        colours[left], colours[right] = LEFT, RIGHT
    return colours


def draw_pose(picture: np.ndarray, xy: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """A copy of a picture with poses drawn on it. Several individuals have limbs of a colour each.

    Parameters
    ----------
    picture
        RGB, (height, width, 3).
    xy : (joints, 2) or (individuals, joints, 2)
        In the skeleton's order. Missing points are left out.
    skeleton
        The limbs to draw.
    """
    canvas = np.array(picture, np.uint8, order="C")
    poses = np.asarray(xy, np.float64).reshape(-1, len(skeleton.joints), 2)
    width = max(1, round(max(canvas.shape[:2]) / 400))
    for individual, pose in enumerate(poses):
        own = INDIVIDUALS[individual % len(INDIVIDUALS)]
        colours = joint_colours(skeleton, own)
        points = {
            joint: np.rint(point * 2**SUBPIXEL_BITS).astype(int).tolist()
            for joint, point in zip(skeleton.joints, pose, strict=True)
            if np.abs(point).max() < FARTHEST
        }
        for parent, child in skeleton.edges:
            if parent in points and child in points:
                colour = colours[child] if len(poses) == 1 else own
                cv2.line(canvas, points[parent], points[child], colour, width, cv2.LINE_AA, SUBPIXEL_BITS)
        for joint, point in points.items():
            for radius, colour in ((width + 2, OUTLINE), (width + 1, colours[joint])):
                cv2.circle(canvas, point, radius << SUBPIXEL_BITS, colour, cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)
    return canvas


def write_overlay(
    path: PathLike,
    video: Video | PathLike,
    keypoints: Keypoints,
    skeleton: Skeleton | None = None,
    before: Keypoints | None = None,
) -> None:
    """Write a video, from the keypoints' first frame to their last, with the poses drawn on it.

    Parameters
    ----------
    path, video
        The file to write, and the video or its file.
    keypoints
        The poses. Those of a cropped analysis are put back in their place.
    skeleton
        The limbs to draw. By default those of `guess_skeleton`.
    before
        Other poses of the same frames, which are drawn on a second picture to the left.
    """
    source = video if isinstance(video, Video) else open_video(video)
    refuse_overwrite([path], [source.path])
    if not keypoints.seen.any():
        raise InputError("The keypoints have no point to draw.")
    if keypoints.frames[-1] >= len(source):
        raise InputError(f"The keypoints go up to frame {keypoints.frames[-1]}, but {source.path} has {len(source)}.")
    limbs = skeleton or guess_skeleton(keypoints)
    shown = [each.uncropped(source.width, source.height) for each in (before, keypoints) if each is not None]
    poses = np.stack([each.select(keypoints.frames, joints=limbs.joints).xy for each in shown], axis=1)
    rows = {frame: row for row, frame in enumerate(keypoints.frames.tolist())}

    def pictures() -> Iterator[np.ndarray]:
        for frame in source.frames(min(rows), max(rows) + 1):
            own = poses[rows[frame.index]] if frame.index in rows else poses[0] * np.nan
            yield np.hstack([draw_pose(frame.rgb(), xy, limbs) for xy in own])

    write_video(path, pictures(), source.fps)


def draw_detections(picture: np.ndarray, found: Detections, skeleton: Skeleton | None = None) -> np.ndarray:
    """A copy of a picture with the instances' poses or, if they have no joints, their boxes and scores.

    Parameters
    ----------
    picture, found
        An RGB array, and what was found in it.
    skeleton
        The limbs to draw. By default none.
    """
    if found.joints:
        return draw_pose(picture, found.xy, skeleton or Skeleton(found.joints))
    canvas = np.array(picture, np.uint8, order="C")
    width = max(1, round(max(canvas.shape[:2]) / 500))
    for (left, top, right, bottom), score in zip(found.boxes.round().astype(int).tolist(), found.scores, strict=True):
        for colour, thickness in ((OUTLINE, width + 2), (INDIVIDUALS[1], width)):
            cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
            corner = left, top - 3 * width
            cv2.putText(canvas, f"{score:.1f}", corner, cv2.FONT_HERSHEY_PLAIN, 0.8 * width, colour, thickness)
    return canvas
