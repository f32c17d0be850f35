"""Figures that walk before a ring of cameras, as a faulty pose estimator would see them: 3-D data with no download."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pgmtrack.atomic import PathLike
from pgmtrack.data.cameras import Camera
from pgmtrack.data.keypoints import Keypoints, unnamed
from pgmtrack.io.calibration import write_calibration
from pgmtrack.io.keypoints.registry import write_keypoints

PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINTS = ("nose", *(f"{side}_{part}" for part in PARTS for side in ("left", "right")))
SIZE = (1280, 960)
RUN = 6  # frames that a swap or a miss lasts


@dataclass(frozen=True, eq=False)
class Rig:
    """Cameras, what an estimator found in each by name, and the truth in metres."""

    cameras: tuple[Camera, ...]
    predictions: dict[str, Keypoints]
    truth: Keypoints

    def save(self, folder: PathLike) -> list[Path]:
        """Write `calibration.toml` and a CSV file for each camera, and return those."""
        write_calibration(Path(folder, "calibration.toml"), self.cameras)
        files = [Path(folder, f"{name}.csv") for name in self.predictions]
        for file, keypoints in zip(files, self.predictions.values(), strict=True):
            write_keypoints(file, keypoints)
        return files


def synthetic_rig(
    cameras: int = 4, people: int = 2, frames: int = 100, noise: float = 2.0, faults: float = 0.05, seed: int = 0
) -> Rig:
    """Walkers in a ring of cameras with distorting lenses, of which every third is a fisheye.

    Parameters
    ----------
    cameras, people, frames
        How many.
    noise
        The deviation of each coordinate, in pixels.
    faults
        The share of the points that are far off, and of the poses that are missed, swapped left for right, or false.
    seed
        Of the random numbers.
    """
    rng, numbers = np.random.default_rng(seed), np.arange(frames)
    points = np.stack([_walker(numbers, person, people, rng) for person in range(people)], axis=1)
    names = tuple(f"person{number + 1}" for number in range(people))
    truth = Keypoints(JOINTS, names, numbers, points[..., :2], np.ones(points.shape[:3]), z=points[..., 2])
    rig = tuple(_camera(number, cameras, 4 + people / 2, rng) for number in range(cameras))
    return Rig(rig, {camera.name: _estimated(camera.project(points), noise, faults, rng) for camera in rig}, truth)


def _walker(frames: np.ndarray, person: int, people: int, rng: np.random.Generator) -> np.ndarray:
    """(frames, joints, 3): each on a circle of its own, every second one the other way round."""
    radius, way, swing = 0.8 + 0.6 * person, (-1) ** person, np.sin(frames / 4.5 + rng.uniform(0, 6))
    body = np.zeros((len(frames), len(JOINTS), 3))  # forward, left and up
    body[:, 0] = 0.1, 0, 1.65
    for side, sign in enumerate((1, -1)):
        for first, root, length, lean, bend in (
            (1, (0, 0.2, 1.45), 0.28, -0.5, 0.6),
            (7, (0, 0.1, 0.9), 0.43, 0.45, -0.3),
        ):
            body[:, first + side] = np.multiply(root, (1, sign, 1))
            for at, angle in enumerate((sign * lean * swing, sign * lean * swing + bend)):
                joint = first + side + 2 * at
                body[:, joint + 2] = body[:, joint] + length * np.column_stack(
                    [np.sin(angle), 0 * angle, -np.cos(angle)]
                )
    place = np.exp(1j * (2 * np.pi * person / people + way * 0.035 * frames / radius))[:, None]
    body *= rng.uniform(0.9, 1.1)
    floor = place * (radius + 1j * way * (body[..., 0] + 1j * body[..., 1]))
    return np.stack([floor.real, floor.imag, body[..., 2]], axis=-1)


def _camera(number: int, count: int, distance: float, rng: np.random.Generator) -> Camera:
    angle, fisheye = 2 * np.pi * number / max(count, 4) + rng.uniform(-0.2, 0.2), number % 3 == 2
    centre = np.array([distance * np.cos(angle), distance * np.sin(angle), rng.uniform(1.8, 3.2)])
    forward = np.array([0, 0, 1]) - centre
    axes = np.array([right := np.cross(forward, (0, 0, 1)), np.cross(forward, right), forward])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    focal, lens = rng.uniform(700, 900), (0.05, -0.01, 0.002) if fisheye else (-0.2, 0.08, 0.001, -0.002)
    matrix = np.array([[focal, 0, SIZE[0] / 2], [0, focal, SIZE[1] / 2], [0, 0, 1]])
    pose = Rotation.from_matrix(axes).as_rotvec(), -axes @ centre
    return Camera(f"cam{number}", matrix, *pose, np.array(lens), fisheye, SIZE, "m")


def _estimated(xy: np.ndarray, noise: float, faults: float, rng: np.random.Generator) -> Keypoints:
    """With a frame's poses in any order."""
    frames, people = xy.shape[:2]
    swapped, missed = (rng.random((2, frames // RUN + 1, people)) < faults).repeat(RUN, axis=1)[:, :frames]
    if faults and people > 1:
        false = xy[rng.integers(frames, size=frames), :1] + rng.normal(0, 100, (frames, 1, 1, 2))
        xy = np.concatenate([xy, np.where(rng.random((frames, 1, 1, 1)) < faults, false, np.nan)], axis=1)
    far = rng.random(xy.shape[:3]) < faults
    xy = xy + rng.normal(size=xy.shape) * np.where(far, 40, noise)[..., None]
    xy[:, :people][swapped] = xy[:, :people][swapped][:, [0, *(joint + (-1) ** (joint + 1) for joint in range(1, 13))]]
    xy[:, :people][missed] = np.nan
    found = Keypoints(JOINTS, unnamed(xy.shape[1]), np.arange(frames), xy, rng.uniform(0.6, 1, far.shape) - 0.3 * far)
    return found.reordered(rng.random(xy.shape[:2]).argsort(axis=1))
