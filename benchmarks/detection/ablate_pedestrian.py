"""What each piece of `pedestrian` adds: `python -m benchmarks.detection.ablate_pedestrian FOLDER`. It takes ten
minutes.

Each sequence is scored by trees that have not seen it. They are kept in the folder, unless they are there already.
"""

import argparse
from pathlib import Path

import pgmtrack as pg
from benchmarks.detection import sequences as pedestrians
from benchmarks.detection.train_boosted import train_boosted
from benchmarks.measure import print_table

VARIANTS: dict[str, dict[str, bool]] = {
    "`boosted`, with motion": {"plane": False, "link": False},
    "and the ground plane": {"link": False},
    "and linking: `pedestrian`": {},
}


def held_out(folder: Path, name: str) -> pg.Weights:
    if not (path := folder / f"boosted-without-{name}.npz").exists():
        pg.write_weights(path, train_boosted(pedestrians.others(name)))
    return pg.load_model("pedestrian").module.linking(pg.read_weights(path))


def scored(detector: pg.Detector, name: str) -> pg.Misses:
    return pedestrians.score(name, pedestrians.detections(detector, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    weights = {name: held_out(folder, name) for name in pedestrians.SEQUENCES}
    results = {"`star`": [scored(pg.load_detector("star"), name) for name in weights]}
    for title, options in VARIANTS.items():
        results[title] = [scored(pg.load_detector("pedestrian", own, **options), name) for name, own in weights.items()]
    print_table(
        ["Miss rate, %", *pedestrians.COLUMNS], ([title, *pedestrians.row(own)] for title, own in results.items())
    )


if __name__ == "__main__":
    main()
