"""Time a frame of the pedestrian detectors, and of OpenCV's HOG, all set to find people from about 50 pixels.

For OpenCV's times, set OPENCV4_PYTHON to a Python that has `opencv-python-headless<5`.
"""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import data_folder, print_table
from pgmtrack.tasks.detection.detector import GROUND_FRAMES
from pgmtrack.tasks.training.datasets import Street, streets
from pgmtrack_models.pedestrian.judging import FAINT, linked

MODELS = ("pedestrian", "boosted", "rigid", "multiresolution", "star")
WARM, TIMED, TIMED_BY_OPENCV = 10, 25, 7  # frames
WHOLE = "TUD-Stadtmitte"


def our_seconds(model: str, street: Street) -> float:
    """With decoding, motion, a ground plane and linking, for the models that use them."""
    detector, labels = pg.load_detector(model), street.labels
    ground = ft.fit_ground(labels.boxes[labels.wanted])
    found = (detector(replace(shot, ground=ground), FAINT) for shot in Street(street.video).shots())
    list(islice(found, WARM))
    start = time.perf_counter()
    timed = list(islice(found, TIMED))
    if detector.link:
        list(linked(timed, pg.open_video(street.video).fps))
    return (time.perf_counter() - start) / TIMED


def opencv_seconds(pictures: Sequence[np.ndarray]) -> float:
    if not os.environ.get("OPENCV4_PYTHON"):
        return np.nan
    with TemporaryDirectory() as folder:
        np.save(file := Path(folder, "pictures.npy"), pictures)
        script = Path(__file__).with_name("opencv_hog.py")
        printed = subprocess.check_output([os.environ["OPENCV4_PYTHON"], script, file], text=True)
    return float(np.median([float(line) for line in printed.split()]))


def command_seconds(street: Street) -> float:
    with TemporaryDirectory() as folder:
        arguments = ["detect", street.video, "--model", "pedestrian", "-o", Path(folder, "found.txt")]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "pgmtrack", *arguments], check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    times, sequences = {}, streets(data_folder())
    for name, street in sequences.items():
        pictures = [frame.rgb() for frame in pg.open_video(street.video)[:TIMED_BY_OPENCV]]
        times[name] = [opencv_seconds(pictures), *(our_seconds(model, street) for model in MODELS)]
    times["Mean"] = np.mean(list(times.values()), axis=0).tolist()
    rows = [(name, *(1e3 * own for own in row), row[0] / row[1]) for name, row in times.items()]
    print_table(["ms a frame", "OpenCV HOG", *MODELS, "OpenCV over pedestrian"], rows)
    frames, whole = len(pg.open_video(sequences[WHOLE].video)), command_seconds(sequences[WHOLE])
    header = [f"`pgmtrack detect`, with start-up and {GROUND_FRAMES} frames for the plane", "s", "OpenCV over it"]
    print_table(header, [(f"{WHOLE}, {frames} frames", whole, times[WHOLE][0] * frames / whole)])


if __name__ == "__main__":
    main()
