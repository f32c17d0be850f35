"""Likeness to the labelled frame in a backbone's map: for any animal, with nothing fitted beforehand.

Ridge regression on the labelled frame's cells gives each joint and limb a template that responds there and nowhere
else, which tells neighbouring joints apart better than plain cosine similarity. It costs one small solve per label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from pgmtrack.data.pose import Pose
from pgmtrack.dsl.extensions import feature
from pgmtrack.errors import ModelError
from pgmtrack.features.networks.backbones import Backbone
from pgmtrack.features.networks.heatmaps import HeatMaps
from pgmtrack.features.video.scenes import Scene
from pgmtrack.features.video.subject import as_complex
from pgmtrack.jit.threads import one_blas_thread
from pgmtrack_models.deep.features.crop_maps import CropMap, as_heat_maps, labelled_joints, labelled_map, subject_map

# Chosen on the J-HMDB training clips.
RIDGE = 1.5  # against cells of length 1
BLUR = 0.65  # cells: how far around a joint its template should respond
FLOOR = 0.1  # of the response at the label
FINER = 3  # responses are interpolated to this many places along a cell


@dataclass(frozen=True, eq=False)
class _Whitening:
    """What the cells of the labelled frame's crop are usually like, so that a template can be what is unusual."""

    mean: np.ndarray  # (channels,)
    scale: np.ndarray  # (channels,): one over the deviation
    cells: np.ndarray  # (cells, channels): standardised, and of length 1
    inverse: np.ndarray  # (cells, cells): of their products, with the ridge

    @classmethod
    def of(cls, seen: CropMap) -> "_Whitening":
        cells = seen.cells.reshape(-1, seen.backbone.channels)
        mean, scale = cells.mean(axis=0), 1 / (cells.std(axis=0) + 0.05)
        cells = _standard(cells, mean, scale)
        return cls(mean, scale, cells, np.linalg.inv(cells @ cells.T + RIDGE * np.eye(len(cells), dtype=np.float32)))

    @lru_cache(3)  # noqa: B019 (bounded; a map is read twice in its frame, and once in the next)
    def standard(self, seen: CropMap) -> np.ndarray:
        return _standard(seen.cells.reshape(-1, len(self.mean)), self.mean, self.scale)

    def templates(self, seen: CropMap, targets: np.ndarray) -> np.ndarray:
        """(n, channels), for the responses (n, cells) that are wanted in a map. Each peaks at 1 there."""
        cells = self.standard(seen)
        sums = targets @ cells
        templates = sums - sums @ self.cells.T @ self.inverse @ self.cells  # Woodbury's identity
        return templates / np.maximum((templates @ cells.T).max(axis=1, keepdims=True), 1e-6)


@feature
def likeness(scene: Scene, maps: Sequence[CropMap]) -> HeatMaps:
    """Heat maps of the likeness to the labelled frame: a logarithm that is about 0 at the label and -2.3 elsewhere.

    There is one for each joint, and one for the middle of each limb, named (parent, child).
    """
    subject = scene.subject
    templates = _templates(scene, subject.labels, None, maps[0].backbone, subject.limbs)
    limbs = [(subject.labels.joints[parent], subject.labels.joints[child]) for parent, child in subject.limbs]
    return as_heat_maps([_responses(scene, own, templates) for own in maps], [*subject.labels.joints, *limbs], maps)


@feature
def recent_likeness(scene: Scene, maps: Sequence[CropMap]) -> HeatMaps:
    """Like `likeness`, for the joints alone, against the mean of the last few poses."""
    if scene.previous is None:
        raise ModelError('ft.recent_likeness needs a scene with near=pg.Input("previous").')
    poses, no_limbs = (*scene.previous.earlier, scene.previous), scene.subject.limbs[:0]
    steps: list[tuple[Pose | None, Pose]] = list(pairwise(poses))
    if not steps or _is_labelled(scene, poses[0]):  # otherwise the first only says where the second's crop was
        steps.insert(0, (None, poses[0]))
    templates = np.mean([_templates(scene, pose, before, maps[0].backbone, no_limbs) for before, pose in steps], axis=0)
    return as_heat_maps([_responses(scene, own, templates) for own in maps], scene.subject.labels.joints, maps)


def _whitening(scene: Scene, backbone: Backbone) -> _Whitening:
    frame = scene.subject.labels.frame
    return frame.derived((_Whitening, backbone), lambda: _Whitening.of(labelled_map(scene, backbone)))


def _is_labelled(scene: Scene, pose: Pose) -> bool:
    return pose.frame.index == scene.subject.labels.frame.index


def _templates(scene: Scene, pose: Pose, before: Pose | None, backbone: Backbone, limbs: np.ndarray) -> np.ndarray:
    """Of a pose's joints and `limbs`, in the map that it was tracked in."""

    @one_blas_thread()
    def compute() -> np.ndarray:
        xy, labelled = labelled_joints(scene, pose), _is_labelled(scene, pose)
        seen = labelled_map(scene, backbone) if labelled else subject_map(scene, pose.frame, xy, before, backbone)
        joints = as_complex((seen.crop.inside(xy) - backbone.origin) / backbone.cell)
        rows, columns = np.indices(seen.cells.shape[:2]).reshape(2, -1)
        distances = np.abs(columns + 1j * rows - np.concatenate([joints, joints[limbs].mean(axis=1)])[:, None])
        targets = np.exp(-np.square(distances / BLUR).clip(max=50) / 2, dtype=np.float32)
        return _whitening(scene, backbone).templates(seen, targets)

    points = pose.xy.tobytes(), before and before.xy.tobytes()
    return pose.frame.derived((_templates, scene.subject.key, backbone, len(limbs), *points), compute)


@one_blas_thread()
def _responses(scene: Scene, seen: CropMap, templates: np.ndarray) -> np.ndarray:
    planes = (templates @ _whitening(scene, seen.backbone).standard(seen).T).reshape(-1, *seen.cells.shape[:2])
    finer = [cv2.resize(plane, None, fx=FINER, fy=FINER, interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.log(np.maximum(finer, 0) + np.float32(FLOOR))


def _standard(cells: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    cells = cells - mean
    cells *= scale
    cells *= (np.einsum("ij,ij->i", cells, cells)[:, None] + 1e-6) ** -0.5
    return cells
