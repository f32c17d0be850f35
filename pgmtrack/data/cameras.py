"""A calibrated camera: from points in the world to pixels, and from pixels to rays.

The lens models are OpenCV's, which Anipose and SLEAP calibrate. Both bend a plane: the pinhole's, or for a fisheye the
plane in which a ray lies as far from the middle as its angle. Newton's method unbends it, also where it is bent hard.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InputError

_STEPS = 20  # of Newton's method, at most
_CLOSE = 1e-6  # pixels


@dataclass(frozen=True, eq=False)
class Camera:
    """One view of a rig. A point X of the world is at `R @ X + translation` for the camera, which looks along its z.

    Parameters
    ----------
    name
        By which its keypoint files are found.
    matrix : (3, 3)
        The focal lengths and the principal point, in pixels.
    rotation : (3,)
        R, as its axis times its angle in radians.
    translation : (3,)
        In the world's unit.
    distortions
        In OpenCV's order: k1, k2, p1, p2, k3 to k6 and s1 to s4, or for a fisheye k1 to k4. Those left out are 0.
    fisheye
        Whether the lens follows `cv2.fisheye`.
    size
        The picture's width and height, for drawing.
    unit
        The world's, such as "mm", if it is known.
    """

    name: str
    matrix: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    distortions: np.ndarray = ()  # type: ignore[assignment]
    fisheye: bool = False
    size: tuple[int, int] | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        for field, shape in (("matrix", (3, 3)), ("rotation", (3,)), ("translation", (3,))):
            values = self._numbers(field)
            if values.size != np.prod(shape):
                wanted = " x ".join(map(str, shape))
                raise InputError(f'The {field} of camera "{self.name}" needs {wanted} numbers, and has {values.size}.')
            object.__setattr__(self, field, values.reshape(shape))
        if not self.matrix[0, 0] * self.matrix[1, 1] or self.matrix[1:, 0].any() or any(self.matrix[2, 1:] != (0, 1)):
            raise InputError(f'The matrix of camera "{self.name}" must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]].')
        given, most = self._numbers("distortions"), 4 if self.fisheye else 12
        if given[most:].any():
            raise InputError(f'Camera "{self.name}" has {len(given)} distortions, and its lens model takes {most}.')
        object.__setattr__(self, "distortions", np.pad(given, (0, most))[:most])

    def _numbers(self, field: str) -> np.ndarray:
        try:
            if np.isfinite(values := np.asarray(getattr(self, field), np.float64).ravel()).all():
                return values
        except (TypeError, ValueError):
            pass
        raise InputError(f'The {field} of camera "{self.name}" must be finite numbers, in rows of equal length.')

    @cached_property
    def axes(self) -> np.ndarray:
        """R: its rows are the camera's right, down and forward in the world."""
        angle, turn = np.linalg.norm(self.rotation), np.cross(np.eye(3), self.rotation)
        return np.eye(3) + np.sinc(angle / np.pi) * turn + np.sinc(angle / 2 / np.pi) ** 2 / 2 * turn @ turn

    @property
    def centre(self) -> np.ndarray:
        """Where the camera stands."""
        return -self.translation @ self.axes

    @property
    def focal(self) -> float:
        """Pixels for a radian, in the middle of the picture."""
        return float(np.sqrt(abs(self.matrix[0, 0] * self.matrix[1, 1])))

    def project(self, points: ArrayLike) -> np.ndarray:
        """The pixels (..., 2) of points (..., 3). They are NaN behind a camera that is no fisheye."""
        x, y, z = np.moveaxis(np.asarray(points, np.float64) @ self.axes.T + self.translation, -1, 0)
        aside = np.maximum(np.hypot(x, y), 1e-300)
        bent = self._bend(
            (x + 1j * y) * (np.arctan2(aside, z) / aside if self.fisheye else 1 / np.where(z > 0, z, np.nan))
        )
        return np.stack([bent.real, bent.imag], axis=-1) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    @np.errstate(all="ignore")
    def rays(self, xy: ArrayLike) -> np.ndarray:
        """The unit vectors (..., 3) from the `centre` through pixels (..., 2). They are NaN where the lens has none."""
        bent = (np.asarray(xy, np.float64) - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T @ (1, 1j)
        plane = self._unbend(np.ravel(bent)).reshape(np.shape(bent))
        aside, z = (plane * np.sinc(abs(plane) / np.pi), np.cos(abs(plane))) if self.fisheye else (plane, 1.0)
        rays = np.stack(np.broadcast_arrays(aside.real, aside.imag, z), axis=-1)
        return (rays / np.hypot(abs(aside), z)[..., None]) @ self.axes

    def _bend(self, plane: np.ndarray) -> np.ndarray:
        """Points of the plane are complex."""
        k, square = self.distortions, plane.real**2 + plane.imag**2
        if self.fisheye:
            return plane * np.polyval([*k[::-1], 1], square)
        radial = np.polyval([k[4], k[1], k[0], 1], square) / np.polyval([k[7], k[6], k[5], 1], square)
        tangential = 2 * plane * (k[3] * plane.real + k[2] * plane.imag) + square * (k[3] + 1j * k[2])
        return plane * radial + tangential + square * (k[8] + 1j * k[10] + square * (k[9] + 1j * k[11]))

    def _unbend(self, bent: np.ndarray) -> np.ndarray:
        plane, step = bent.copy(), 1e-3 / self.focal
        rest = np.flatnonzero(np.isfinite(bent) & self.distortions.any())
        for _ in range(_STEPS):
            here = self._bend(plane[rest])
            far = abs(here - bent[rest]) > _CLOSE / self.focal
            rest, here = rest[far], here[far]
            if not len(rest):
                break
            across, down = ((self._bend(plane[rest] + way * step) - here).conj() / step for way in (1, 1j))
            miss = bent[rest] - here
            plane[rest] += (1j * (across * miss).imag - (down * miss).imag) / (across * down.conj()).imag
        plane[rest] = np.nan
        return np.where(
            (plane * bent.conj()).real >= 0, plane, np.nan
        )  # past its fold, a lens model comes back reversed
