"""The three pedestrian sequences: their frames and labels, what a model may be trained on, and how it is scored.

Each sequence is scored by a model that has seen only the `others`. "Mixed sizes" is a sequence at full and at half size
together, for people of 25 pixels or more.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder
from pgmtrack.data.shot import HISTORY
from pgmtrack.io.video.images import images_in
from pgmtrack.io.video.shots import spread
from pgmtrack.tasks.detection.detector import GROUND_FRAMES, history_of

SEQUENCES = {"PETS09-S2L1": 10, "TUD-Stadtmitte": 5, "MOT16-11": 10}  # every n-th frame is scored
MIXED_SCALES, MIXED_HEIGHT = (1.0, 0.5), 25
INRIA_BOX = np.array([28, 31.5, 67, 127.5])  # where the person stands in each crop
COLUMNS = (*SEQUENCES, "Mean", "At 1 false positive an image")

Found = Mapping[int, pg.Detections]  # by frame


def others(name: str) -> list[str]:
    return [other for other in SEQUENCES if other != name]


def path(name: str, suffix: str = ".mp4") -> Path:
    return data_folder() / "pedestrians" / (name + suffix)


def labels(name: str, scale: float = 1.0) -> pg.Boxes:
    truth = pg.read_mot(path(name, ".gt.txt"))
    return replace(truth, boxes=(truth.boxes + 0.5) * scale - 0.5)


def shots(name: str, every: int | None = None, scale: float = 1.0, history: int = HISTORY) -> Iterator[pg.Shot]:
    """Frames 0, `every`, ..., by default those that are scored, with their earlier frames and labels."""
    video, truth = pg.open_video(path(name)), labels(name, scale)
    for shot in pg.shots_of((resized(frame, scale) for frame in video), video.fps, history):
        if shot.frame.index % (every or SEQUENCES[name]) == 0:
            own = truth.at(shot.frame.index)
            yield replace(shot, boxes=own.boxes[own.wanted], ignore=own.boxes[~own.wanted])


def resized(frame: pg.Frame, scale: float) -> pg.Frame:
    size = round(frame.width * scale), round(frame.height * scale)
    return frame if scale == 1 else pg.Frame(frame.index, *size, partial(_shrunk, frame, size))


def _shrunk(frame: pg.Frame, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(frame.rgb(), size, interpolation=cv2.INTER_AREA)


def inria_people() -> list[pg.Shot]:
    """1,208 crops of one person each. Others in a crop are not labelled, so all of it is to be ignored."""
    frames = map(pg.read_image, images_in(data_folder() / "pedestrians/inria"))
    return [pg.Shot(f, boxes=INRIA_BOX[None], ignore=np.array([[0.0, 0, f.width, f.height]])) for f in frames]


def inria_backgrounds() -> list[pg.Shot]:
    """500 pictures without people."""
    return [pg.Shot(pg.read_image(file)) for file in images_in(data_folder() / "negatives")]


def detections(detector: pg.Detector, name: str, scale: float = 1.0, threshold: float = -1.5) -> Found:
    """In the scored frames, as `pgmtrack detect` finds them: any ground plane comes from detections alone."""
    history, ground = history_of(detector.model), None
    if detector.link:  # it needs every frame
        if scale != 1:
            raise ValueError("Linked detections are scored at full size only.")
        return dict(enumerate(detector.run(pg.open_video(path(name)), threshold)))
    if "ground" in detector.model.inputs:
        sampled = spread(range(len(pg.open_video(path(name)))), GROUND_FRAMES)
        ground = detector.ground(shot for shot in shots(name, 1, scale, history) if shot.frame.index in sampled)
    return {s.frame.index: detector(replace(s, ground=ground), threshold) for s in shots(name, None, scale, history)}


def mixed_detections(detector: pg.Detector, name: str) -> dict[float, Found]:
    return {scale: detections(detector, name, scale) for scale in MIXED_SCALES}


def score(name: str, found: Found, scale: float = 1.0, min_height: float = 50) -> pg.Misses:
    return pg.evaluate_boxes(labels(name, scale), pg.Boxes.of(found), min_height, every=SEQUENCES[name])


def score_mixed(name: str, found: Mapping[float, Found]) -> pg.Misses:
    """`found` has the detections at each of `MIXED_SCALES`."""
    return pg.Misses.pooled(score(name, found[scale], scale, MIXED_HEIGHT) for scale in MIXED_SCALES)


def row(results: Sequence[pg.Misses]) -> list[str]:
    """The `COLUMNS`, from a result for each sequence."""
    averages = [misses.log_average for misses in results]
    return [f"{value:.1f}" for value in (*averages, np.mean(averages), np.mean([own.at(1) for own in results]))]
