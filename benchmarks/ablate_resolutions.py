"""Resolutions and the ground plane, on mixed sizes: `python -m benchmarks.ablate_resolutions FOLDER`.

Each model is trained on INRIA Person alone and kept in the folder, unless it is there already. It takes ten minutes.
"""

import argparse
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks import pedestrians
from benchmarks.measure import print_table
from benchmarks.train_detectors import train_multiresolution

ZOOM = 2  # the root then matches people from 24 pixels, and the parts from 48
VARIANTS = {
    "Low only": ("low", "none"),
    "High only": ("high", "none"),
    "Both, trained apart": ("apart", "none"),
    "Multiresolution": ("joint", "none"),
    "Multiresolution with the ground plane": ("joint", "shared"),
}


def row(folder: Path, resolutions: str, ground: str) -> list[str]:
    if not (path := folder / f"{resolutions}.npz").exists():
        pg.write_weights(path, train_multiresolution(resolutions))
    detector, results = pg.load_detector("multiresolution", path, zoom=ZOOM, ground=ground), []
    for name in pedestrians.SEQUENCES:
        found = {scale: pedestrians.detections(detector, name, scale) for scale in pedestrians.MIXED_SCALES}
        results.append(pedestrians.score_mixed(name, found))
    averages = [misses.log_average for misses in results]
    return [f"{value:.1f}" for value in (*averages, np.mean(averages), np.mean([own.at(1) for own in results]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rows = ([name, *row(folder, *options)] for name, options in VARIANTS.items())
    print_table(["Log-average miss rate, %", *pedestrians.SEQUENCES, "Mean", "At 1 false positive an image"], rows)


if __name__ == "__main__":
    main()
