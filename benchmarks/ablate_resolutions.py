"""Resolutions and the ground plane, on mixed sizes: `python -m benchmarks.ablate_resolutions FOLDER`.

Each model is trained on INRIA Person alone and kept in the folder, unless it is there already. It takes 15 minutes.
"""

import argparse
from pathlib import Path

import pgmtrack as pg
from benchmarks import pedestrians
from benchmarks.measure import print_table
from benchmarks.train_detectors import train_multiresolution

ZOOMS = (1, 2)  # the root matches people from 48 pixels over this, and the parts from 96
VARIANTS = {
    "Low only": ("low", "none"),
    "High only": ("high", "none"),
    "Both, trained apart": ("apart", "none"),
    "Multiresolution": ("joint", "none"),
    "Multiresolution with the ground plane": ("joint", "shared"),
}


def row(folder: Path, resolutions: str, plane: str, zoom: float) -> list[str]:
    if not (path := folder / f"{resolutions}.npz").exists():
        pg.write_weights(path, train_multiresolution(resolutions))
    detector, results = pg.load_detector("multiresolution", path, zoom=zoom, plane=plane), []
    for name in pedestrians.SEQUENCES:
        found = {scale: pedestrians.detections(detector, name, scale) for scale in pedestrians.MIXED_SCALES}
        results.append(pedestrians.score_mixed(name, found))
    return pedestrians.row(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for zoom in ZOOMS:
        header = [f"Miss rate at zoom {zoom}, %", *pedestrians.COLUMNS]
        print_table(header, ([name, *row(folder, *options, zoom)] for name, options in VARIANTS.items()))


if __name__ == "__main__":
    main()
