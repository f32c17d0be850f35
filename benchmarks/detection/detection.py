"""Accuracy and speed of `parts` on Image Parse."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds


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


def main() -> None:
    data = data_folder()
    rows = [poses(data, "Yang and Ramanan's", data / "weights/PARSE_model.mat"), poses(data, "shipped", None)]
    print_table(["Weights of parts", "Parts", "PCK, %", "ms a picture", "2,000 x 2,000 float32 products"], rows)


if __name__ == "__main__":
    main()
