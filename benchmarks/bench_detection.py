"""Accuracy and speed of the detectors: poses on Image Parse, and pedestrians on three MOT sequences.

For OpenCV's times, set OPENCV4_PYTHON to a Python that has `opencv-python-headless<5`.
"""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from benchmarks.miss_rate import miss_rate

SEQUENCES = {"PETS09-S2L1": 10, "TUD-Stadtmitte": 5, "MOT16-11": 10}  # every n-th frame is scored
TIMED_FRAMES = 5


def timed(find: Callable[[np.ndarray], pg.Detections], pictures: Sequence[np.ndarray]) -> tuple[list, list[float]]:
    find(pictures[0])
    found, times = [], []
    for picture in pictures:
        start = time.perf_counter()
        found.append(find(picture))
        times.append(time.perf_counter() - start)
    return found, times


def poses(data: Path, name: str, weights: Path | None) -> tuple[object, ...]:
    labels, detector = pg.read_keypoints(data / "parse/test.json"), pg.load_detector("parts", weights)
    pictures = [pg.read_image(data / "parse" / image).rgb() for image in labels.images or ()]
    found, times = timed(lambda picture: detector(picture, top=1), pictures)
    truth = labels.select(joints=detector.skeleton.joints).xy[:, 0]
    errors = np.linalg.norm(np.array([best.xy[0] for best in found]) - truth, axis=-1)
    pck = 100 * np.mean(errors <= 0.1 * (np.ptp(truth, axis=1).max(axis=1, keepdims=True) + 1))
    square = np.ones((2000, 2000), np.float32)
    (product,) = seconds(lambda: square @ square)
    return name, len(detector.model.variables), f"{pck:.1f}", 1e3 * np.mean(times), np.mean(times) / product


def opencv_seconds(pictures: Sequence[np.ndarray]) -> float:
    if not os.environ.get("OPENCV4_PYTHON"):
        return np.nan
    with TemporaryDirectory() as folder:
        np.save(file := Path(folder, "pictures.npy"), pictures)
        script = Path(__file__).with_name("opencv_hog.py")
        printed = subprocess.check_output([os.environ["OPENCV4_PYTHON"], script, file], text=True)
    return float(np.median([float(line) for line in printed.split()]))


def pedestrians(data: Path, name: str, every: int) -> tuple[str, float, float, float, float]:
    frames = {f.index: f.rgb() for f in pg.open_video(data / f"pedestrians/{name}.mp4") if f.index % every == 0}
    found, times = timed(pg.load_detector("star"), list(frames.values()))
    missed = miss_rate(
        np.loadtxt(data / f"pedestrians/{name}.gt.txt", delimiter=","), dict(zip(frames, found, strict=True))
    )
    ours, theirs = float(np.median(times)), opencv_seconds(list(frames.values())[:TIMED_FRAMES])
    return name, missed, 1e3 * ours, 1e3 * theirs, theirs / ours


def main() -> None:
    data = data_folder()
    rows = [poses(data, "Yang and Ramanan's", data / "weights/PARSE_model.mat"), poses(data, "shipped", None)]
    print_table(["Weights of parts", "Parts", "PCK, %", "ms a picture", "2,000 x 2,000 float32 products"], rows)
    sequences = [pedestrians(data, *sequence) for sequence in SEQUENCES.items()]
    mean = "mean", *np.mean([row[1:] for row in sequences], axis=0)
    print_table(["star, enlarged 2x", "Miss rate, %", "ms a frame", "OpenCV HOG, ms", "Ratio"], [*sequences, mean])


if __name__ == "__main__":
    main()
