"""A drawn figure that waves and side-steps before a textured wall, with its true joints: data with no download."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError
from pgmtrack.io.video.streams import write_video

WIDTH, HEIGHT = 320, 240
PERIOD = 48  # frames in one wave of the arms
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class _Bone:
    """Angles are in degrees from straight down, and a side's are mirrored on the other."""

    parent: str
    child: str
    length: float
    angle: float
    swing: float
    width: int
    colour: tuple[int, int, int]


def _side(side: str, sign: int, sleeve: tuple[int, int, int], leg: tuple[int, int, int]) -> list[_Bone]:
    shoulder, elbow, wrist, hip, knee, ankle = (
        f"{side}_{joint}" for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    )
    return [
        _Bone("belly", hip, 17, sign * 42, 2, 17, leg),
        _Bone(hip, knee, 38, sign * 14, 11, 15, leg),
        _Bone(knee, ankle, 37, sign * 4, 13, 11, leg),
        _Bone("neck", shoulder, 21, sign * 76, 3, 14, sleeve),
        _Bone(shoulder, elbow, 30, sign * 68, 36, 12, sleeve),
        _Bone(elbow, wrist, 28, sign * 100, 58, 9, _SKIN),
    ]


_SKIN = (232, 184, 150)
_BONES = (  # each after its parent's, and drawn in this order
    _Bone("belly", "neck", 48, 180, 6, 30, (196, 70, 60)),
    *_side("left", 1, (214, 92, 66), (52, 74, 130)),
    *_side("right", -1, (184, 58, 62), (62, 90, 150)),
    _Bone("neck", "head", 22, 180, 10, 9, _SKIN),
)


@dataclass(frozen=True, eq=False)
class Clip:
    pictures: np.ndarray  # (frames, height, width, 3), uint8 RGB
    truth: Keypoints
    skeleton: Skeleton

    @property
    def labels(self) -> Keypoints:
        """The first frame's joints: all that a tracker is given."""
        return self.truth.select(frames=[0])

    def save(self, path: PathLike) -> Path:
        """Write the pictures as a video file."""
        write_video(path, self.pictures)
        return Path(path)


def synthetic_clip(frames: int = 60, seed: int = 0) -> Clip:
    """A 320 x 240 clip of a figure with 15 joints, as `pictures`, `truth`, `labels` and `skeleton`.

    Parameters
    ----------
    frames
        Its length.
    seed
        Picks the wall and the timing of the limbs.
    """
    if frames < 1:
        raise InputError(f"A clip needs at least one frame, not {frames}.")
    random = np.random.default_rng(seed)
    joints = _move(frames, random)
    wall = _wall(random)
    pictures = np.stack([_draw(wall, {name: xy[frame] for name, xy in joints.items()}) for frame in range(frames)])
    truth = Keypoints.single(list(joints), np.stack(list(joints.values()), axis=1).round(2))
    return Clip(pictures, truth, Skeleton.from_edges((bone.parent, bone.child) for bone in _BONES))


def _move(frames: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Each joint's path, (frames, 2)."""
    phase = 2 * np.pi * np.arange(frames) / PERIOD
    sway = np.stack([42 * np.sin(phase / 2.5 - 1), 3 * np.sin(2 * phase)], axis=1)
    joints = {"belly": sway + np.array([WIDTH / 2, HEIGHT / 2 + 8])}
    for bone in _BONES:
        angle = np.radians(bone.angle + bone.swing * np.sin(phase + random.uniform(0, 2 * np.pi)))
        joints[bone.child] = joints[bone.parent] + bone.length * np.stack([np.sin(angle), np.cos(angle)], axis=1)
    return joints


def _wall(random: np.random.Generator) -> np.ndarray:
    wall = np.full((HEIGHT, WIDTH, 3), (176, 190, 186), np.float32)
    wall[HEIGHT * 4 // 5 :] = (146, 132, 112)
    for cells, channels, strength in ((6, 3, 6), (20, 1, 6), (80, 1, 4)):
        noise = random.normal(0, strength, (cells * 3 // 4, cells, channels)).astype(np.float32)
        wall += cv2.resize(noise, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC).reshape(HEIGHT, WIDTH, channels)
    return wall.clip(0, 255).astype(np.uint8)


def _draw(wall: np.ndarray, pose: dict[str, np.ndarray]) -> np.ndarray:
    picture = wall.copy()

    def stroke(start: np.ndarray, end: np.ndarray, width: int, colour: tuple[int, ...]) -> None:
        a, b = (np.rint(point * 2**SUBPIXEL_BITS).astype(int).tolist() for point in (start, end))
        cv2.line(picture, a, b, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)

    for bone in _BONES:
        start, end = pose[bone.parent], pose[bone.child]
        stroke(start, end, bone.width, bone.colour)
        # Folds in the cloth, as texture that moves with the limb.
        across = (end - start)[::-1] * (1, -1) / bone.length * bone.width * 0.35
        for along in (0.25, 0.5, 0.75):
            middle = start + along * (end - start)
            stroke(middle - across, middle + across, 2, tuple(int(0.8 * channel) for channel in bone.colour))
    head = pose["head"]
    stroke(head - (0, 4), head - (0, 3), 24, (70, 48, 36))
    stroke(head, head + np.array([0, 2]), 20, _SKIN)
    for eye in (head - (4, 1), head - (-4, 1)):
        stroke(eye, eye, 2, (50, 40, 40))
    return picture
