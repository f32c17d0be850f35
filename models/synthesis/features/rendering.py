"""A puppet drawn at low resolution, with the blur that a real picture of that size has (Park 2014, section 5.3.3)."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pgmtrack.errors import InputError, unknown
from pgmtrack.features.video.similarity import Similarity
from pgmtrack.features.video.subject import as_points
from pgmtrack_models.synthesis.features.kinematics import TURNING, Poses
from pgmtrack_models.synthesis.features.layer_kernels import FINER, paint
from pgmtrack_models.synthesis.features.puppets import Puppet

ARM = 0.34  # body sizes: the median upper arm in the J-HMDB training clips, at its longest
RESOLUTIONS = (1, 32)
BLUR = 0.5  # the standard deviation of the antialiasing filter, in the rendering's pixels
SPACES = {"rgb": None, "lab": cv2.COLOR_RGB2Lab, "luv": cv2.COLOR_RGB2Luv}


@dataclass(frozen=True, eq=False)
class Renderer:
    """Draws pictures (poses, rows, columns, 3) of a puppet's stage in float32.

    `resolution` is the length in pixels of a person's upper arm, or of 0.34 body sizes. RGB runs from 0 to 1.
    """

    puppet: Puppet
    resolution: float = 16
    space: str = "rgb"

    def __post_init__(self) -> None:
        if self.space not in SPACES:
            raise InputError(unknown("colour space", self.space, SPACES))
        if not RESOLUTIONS[0] <= self.resolution <= RESOLUTIONS[1]:
            raise InputError("The resolution must be from {} to {}, not {}.".format(*RESOLUTIONS, self.resolution))

    def __call__(self, poses: Poses) -> np.ndarray:
        rig = self.puppet.rig
        ends = as_points(self.place(rig.forward(poses))[:, rig.limbs])
        out = np.empty((len(ends), *self.background.shape), np.float32)
        paint(self.background, *self._textures, ends, np.exp(poses.changes[:, TURNING].real), rig.orders(poses), out)
        return out

    def place(self, places: np.ndarray) -> np.ndarray:
        """Where complex points of the labelled frame lie in a rendering."""
        return (self._shrinking @ Similarity.into(self.puppet.stage))(places)

    def shrink(self, picture: np.ndarray) -> np.ndarray:
        """An RGB picture of the stage, as it would be rendered."""
        size = [round(self._zoom * side) for side in picture.shape[1::-1]]
        return self._resample(self._colours(picture), ~self._shrinking, *size)

    @cached_property
    def background(self) -> np.ndarray:
        return self.shrink(self.puppet.background)

    @cached_property
    def _zoom(self) -> float:
        """Pixels of a rendering to one of the stage."""
        return self.resolution / (ARM * self.puppet.rig.size * self.puppet.stage.zoom)

    @cached_property
    def _shrinking(self) -> Similarity:
        return Similarity(self._zoom, (self._zoom - 1) * (0.5 + 0.5j))

    @cached_property
    def _textures(self) -> tuple[np.ndarray, np.ndarray]:
        """Each layer turned to lie along its limb, and its extent, as `paint` takes them."""
        puppet, textures, extents = self.puppet, [], []
        places = Similarity.into(puppet.stage)(puppet.rig.rest)
        for layer, (start, end) in zip(puppet.layers, places[puppet.rig.limbs], strict=True):
            step = np.exp(1j * np.angle(end - start)) / self._zoom
            rows, columns = np.nonzero(layer[..., 3])
            covered = as_points((columns + 1j * rows - start) / step)
            margin = 2.5 * BLUR + self._zoom
            low, high = covered.min(axis=0) - margin, covered.max(axis=0) + margin
            opacity = layer[..., 3:] / np.float32(255)
            picture = np.dstack([self._colours(layer[..., :3]) * opacity, opacity])
            origin, size = start + step * complex(*low + 0.5 / FINER), np.ceil(FINER * (high - low)).astype(int)
            texture = self._resample(picture, Similarity(step / FINER, origin), *size)
            texture[[0, -1]] = texture[:, [0, -1]] = 0
            textures.append(texture)
            extents.append([*low, *high, self._zoom * abs(end - start)])
        stacked = np.zeros((len(textures), *np.max([texture.shape for texture in textures], axis=0)), np.float32)
        for slot, texture in zip(stacked, textures, strict=True):
            slot[: texture.shape[0], : texture.shape[1]] = texture
        return stacked, np.array(extents, np.float32)

    def _colours(self, picture: np.ndarray) -> np.ndarray:
        rgb, code = picture / np.float32(255), SPACES[self.space]
        return rgb if code is None else cv2.cvtColor(rgb, code)

    def _resample(self, picture: np.ndarray, source: Similarity, columns: int, rows: int) -> np.ndarray:
        return source.warp(cv2.GaussianBlur(picture, (0, 0), BLUR / self._zoom), (columns, rows))


def contact_sheet(puppet: Puppet, rows: int = 4, columns: int = 8, resolution: float = 16, seed: int = 0) -> np.ndarray:
    """An RGB picture of sampled poses. The first two show the background alone, and the labelled pose."""
    if min(rows, columns) < 1:
        raise InputError(f"A contact sheet needs a row and a column at least, not {rows} and {columns}.")
    render, poses = Renderer(puppet, resolution), puppet.rig.sample(rows * columns, np.random.default_rng(seed))
    poses.changes[0], poses.behind[0] = 0, False
    pictures = np.concatenate([render.background[None], render(poses)[:-1]])
    sheet = np.vstack([np.concatenate(row, axis=1) for row in np.split(pictures, rows)])
    return np.rint(255 * sheet.clip(0, 1)).astype(np.uint8)
