"""The public data sets that shipped detectors are fitted and scored on, in the folders that docs/data.md describes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from pgmtrack.data.boxes import Boxes, Detections
from pgmtrack.data.frame import Frame
from pgmtrack.data.shot import HISTORY, Shot, shots_of
from pgmtrack.errors import InputError, unknown
from pgmtrack.evaluation.misses import Misses, evaluate_boxes
from pgmtrack.io.boxes.mot import read_mot
from pgmtrack.io.video.shots import spread
from pgmtrack.io.video.streams import open_video
from pgmtrack.learning.examples import Example
from pgmtrack.tasks.detection.detector import GROUND_FRAMES, Detector, history_of
from pgmtrack.tasks.training.labels import box_examples, negative_shots, whole_picture

INRIA_BOX = np.array([28, 31.5, 67, 127.5])  # where the person stands in each crop
STREETS = {"PETS09-S2L1": 10, "TUD-Stadtmitte": 5, "MOT16-11": 10}  # every n-th frame is used


def inria_people(data: Path) -> list[Shot]:
    """Crops of one person each. Others in a crop are not labelled, so none of it is background."""
    crops = negative_shots(data / "pedestrians/inria")
    return [replace(shot, boxes=INRIA_BOX[None], ignore=whole_picture(shot.frame)) for shot in crops]


def inria_examples(data: Path, smallest: float, every: int = 1) -> list[Example]:
    """`every` n-th negative, and the people, shrunk at random to no less than `smallest` of their size.

    That gives them the blur of small people, and lets them fall on the cells in every way.
    """
    examples, rng = box_examples(negative_shots(data / "negatives")[::every]), np.random.default_rng(0)
    for shot in inria_people(data):
        scale = smallest ** rng.random()
        picture = cv2.resize(shot.frame.rgb(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        examples.append(Example({"video": [Frame.of(picture)]}, {"box": (INRIA_BOX + 0.5) * scale - 0.5}))
    return examples


@dataclass(frozen=True)
class Street:
    """A video with MOT labels beside it, of which `every` n-th frame is used, at a `scale`."""

    video: Path
    every: int = 1
    scale: float = 1.0

    @property
    def labels(self) -> Boxes:
        truth = read_mot(self.video.with_suffix(".gt.txt"))
        return replace(truth, boxes=(truth.boxes + 0.5) * self.scale - 0.5)

    def shots(self, history: int = HISTORY) -> Iterator[Shot]:
        video, truth = open_video(self.video), self.labels
        for shot in shots_of(map(self._scaled, video), video.fps, history):
            if shot.frame.index % self.every == 0:
                own = truth.at(shot.frame.index)
                yield replace(shot, boxes=own.boxes[own.wanted], ignore=own.boxes[~own.wanted])

    def detections(self, detector: Detector, threshold: float = -1.5) -> dict[int, Detections]:
        """By frame, as `pgmtrack detect` finds them: any ground plane comes from detections alone."""
        video, history, ground = open_video(self.video), history_of(detector.model), None
        if self.scale == 1 and detector.link:  # it needs every frame
            return dict(enumerate(detector.run(video, threshold)))
        if "ground" in detector.model.inputs:
            sampled, shots = spread(range(len(video)), GROUND_FRAMES), replace(self, every=1).shots(history)
            ground = detector.ground(shot for shot in shots if shot.frame.index in sampled)
        return {shot.frame.index: detector(replace(shot, ground=ground), threshold) for shot in self.shots(history)}

    def misses(self, found: Mapping[int, Detections], min_height: float = 50) -> Misses:
        return evaluate_boxes(self.labels, Boxes.of(found), min_height, every=self.every)

    def _scaled(self, frame: Frame) -> Frame:
        size = round(frame.width * self.scale), round(frame.height * self.scale)
        return frame if self.scale == 1 else Frame(frame.index, *size, partial(_shrunk, frame, size))


def streets(data: Path, without: str = "") -> dict[str, Street]:
    """The training sequences by name, less those named in `without`, between commas."""
    left_out = without.split(",") if without else []
    for name in set(left_out) - set(STREETS):
        raise InputError(unknown("sequence", name, STREETS))
    return {name: Street(data / f"pedestrians/{name}.mp4", n) for name, n in STREETS.items() if name not in left_out}


def _shrunk(frame: Frame, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(frame.rgb(), size, interpolation=cv2.INTER_AREA)
