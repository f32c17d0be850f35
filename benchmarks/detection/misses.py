"""Miss rates of the shipped detectors of people, in every frame of two sequences that had no part in making them.

Name the models as in `python -m benchmarks.detection.misses star rigid`. Those on HOG take a minute or two each.
"""

import sys

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table
from pgmtrack.tasks.training.datasets import Street

MODELS = ("pedestrian", "boosted")
SEQUENCES = ("TUD-Campus", "KITTI-17")


def row(model: str) -> list[str]:
    streets = [Street(data_folder() / f"pedestrians/report/{name}.mp4") for name in SEQUENCES]
    rates = [street.misses(street.detections(pg.load_detector(model))).log_average for street in streets]
    return [model, *(f"{rate:.1f}" for rate in (*rates, np.mean(rates)))]


def main() -> None:
    print_table(["Log-average miss rate, %", *SEQUENCES, "Mean"], map(row, sys.argv[1:] or MODELS))


if __name__ == "__main__":
    main()
