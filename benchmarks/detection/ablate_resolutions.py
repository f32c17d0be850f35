"""Resolutions and the ground plane, on mixed sizes: `python -m benchmarks.detection.ablate_resolutions FOLDER`.

Each model is trained on INRIA Person alone and kept in the folder, unless it is there already. It takes 15 minutes.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pgmtrack as pg
from benchmarks.detection.low_bias import best_shift, by_shift, shifted
from benchmarks.detection.sequences import COLUMNS, SEQUENCES, mixed_detections, others, row, score_mixed
from benchmarks.detection.train_detectors import train_multiresolution
from benchmarks.measure import print_table

ZOOMS = (1, 2)  # the root matches people from 48 pixels over this, and the parts from 96
BASELINES = {"Low only": "low", "High only": "high", "Both, trained apart": "apart"}


def trained(folder: Path, resolutions: str) -> pg.Weights:
    if not (path := folder / f"{resolutions}.npz").exists():
        pg.write_weights(path, train_multiresolution(resolutions))
    return pg.read_weights(path)


def scored(weights: pg.Weights, name: str, zoom: float, plane: str = "none") -> pg.Misses:
    detector = pg.load_detector("multiresolution", weights, zoom=zoom, plane=plane)
    return score_mixed(name, mixed_detections(detector, name))


def rows(folder: Path, zoom: float) -> Iterator[list[str]]:
    for title, resolutions in BASELINES.items():
        yield [title, *row([scored(trained(folder, resolutions), name, zoom) for name in SEQUENCES])]
    joint = trained(folder, "joint")
    results = {name: by_shift(joint, name, zoom) for name in SEQUENCES}
    yield ["Multiresolution", *row([own[0] for own in results.values()])]
    best = {name: best_shift([results[other] for other in others(name)]) for name in SEQUENCES}
    title = f"with the low bias set on the other two sequences: {', '.join(map(str, best.values()))}"
    yield [title, *row([results[name][best[name]] for name in SEQUENCES])]
    yield ["and the ground plane", *row([scored(shifted(joint, best[name]), name, zoom, "shared") for name in best])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for zoom in ZOOMS:
        print_table([f"Miss rate at zoom {zoom}, %", *COLUMNS], rows(folder, zoom))


if __name__ == "__main__":
    main()
