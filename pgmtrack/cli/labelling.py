"""The state of a labelling session, apart from its window. Every edit is saved at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pgmtrack.data.keypoints import Keypoints, blank
from pgmtrack.io.keypoints.registry import write_keypoints


@dataclass(eq=False)
class Labelling:
    """The points placed so far, and which one is next. `hints` are predictions, which are shown but not saved."""

    output: Path
    labels: Keypoints  # with a row for every frame to visit, and for every frame labelled earlier
    queue: Sequence[int]  # the frames to visit, in order
    hints: np.ndarray  # like labels.xy
    position: int = 0  # in the queue
    individual: int = 0
    joint: int = 0
    _history: list[tuple[int, np.ndarray]] = field(default_factory=list)

    @classmethod
    def start(
        cls,
        output: Path,
        joints: Sequence[str],
        individuals: Sequence[str],
        queue: Sequence[int],
        earlier: Keypoints | None = None,
        predictions: Keypoints | None = None,
    ) -> "Labelling":
        frames = np.union1d(queue, earlier.frames if earlier else queue)
        points = blank(len(frames), len(individuals), len(joints))
        labels = Keypoints(tuple(joints), tuple(individuals), frames, points[..., :2], points[..., 2])
        if earlier:
            labels.xy[:] = earlier.aligned(labels)
        return cls(output, labels, queue, predictions.aligned(labels) if predictions else points[..., :2])

    @property
    def frame(self) -> int:
        return self.queue[self.position]

    @property
    def placed(self) -> np.ndarray:
        """(individuals, joints, 2): the labels of the current frame."""
        return self.labels.xy[self._row]

    @property
    def shown(self) -> np.ndarray:
        """The labels, and the hints where there are none."""
        return np.where(np.isnan(self.placed), self.hints[self._row], self.placed)

    @property
    def _row(self) -> int:
        return int(np.searchsorted(self.labels.frames, self.frame))

    def turn(self, frames: int = 0, individuals: int = 0, joints: int = 0) -> None:
        """Go on or back by so many."""
        self.position = int(np.clip(self.position + frames, 0, len(self.queue) - 1))
        self.individual = (self.individual + individuals) % len(self.labels.individuals)
        self.joint = 0 if frames or individuals else (self.joint + joints) % len(self.labels.joints)

    def place(self, xy: Sequence[float]) -> None:
        """Put the current joint there, or with NaN remove it."""
        pose = self.placed.copy()
        pose[self.individual, self.joint] = np.round(xy, 2)
        self._edit(pose)

    def accept(self) -> None:
        """Take the current individual's hints as labels."""
        pose = self.placed.copy()
        pose[self.individual] = self.shown[self.individual]
        self._edit(pose)

    def undo(self) -> None:
        if self._history:
            self.position, pose = self._history.pop()
            self._save(pose)

    def _edit(self, pose: np.ndarray) -> None:
        self._history.append((self.position, self.placed.copy()))
        self._save(pose)

    def _save(self, pose: np.ndarray) -> None:
        labels = self.labels
        labels.xy[self._row] = pose
        rows = labels.seen.any(axis=(1, 2))
        arrays = labels.frames[rows], labels.xy[rows], labels.seen[rows]
        kept = Keypoints(labels.joints, labels.individuals, *arrays, labelled=np.ones_like(arrays[2]))
        write_keypoints(self.output, kept)
