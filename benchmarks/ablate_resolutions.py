"""Resolutions and the ground plane, on mixed sizes: `python -m benchmarks.ablate_resolutions FOLDER`.

Each model is trained on INRIA Person alone and kept in the folder, unless it is there already. It takes ten minutes.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table
from benchmarks.pedestrians import SEQUENCES, mixed_detections, others, score_mixed
from benchmarks.train_detectors import LOW_SHIFTS, best_shift, misses_by_shift, train_multiresolution, with_shift

BASELINES = {"Low only": "low", "High only": "high", "Both, trained apart": "apart"}


def trained(folder: Path, resolutions: str) -> pg.Weights:
    if not (path := folder / f"{resolutions}.npz").exists():
        pg.write_weights(path, train_multiresolution(resolutions))
    return pg.read_weights(path)


def scored(weights: pg.Weights, name: str, ground: str = "none") -> pg.Misses:
    return score_mixed(name, mixed_detections(pg.load_detector("multiresolution", weights, ground=ground), name))


def row(title: str, each: Iterable[pg.Misses]) -> list[str]:
    averages, at_one = zip(*((misses.log_average, misses.at(1)) for misses in each), strict=True)
    return [title, *(f"{value:.1f}" for value in (*averages, np.mean(averages), np.mean(at_one)))]


def rows(folder: Path) -> Iterator[list[str]]:
    for title, resolutions in BASELINES.items():
        yield row(title, (scored(trained(folder, resolutions), name) for name in SEQUENCES))
    joint = trained(folder, "joint")
    results = {name: misses_by_shift(joint, name) for name in SEQUENCES}
    yield row("Multiresolution", (own[-1] for own in results.values()))
    best = {name: best_shift([results[other] for other in others(name)]) for name in SEQUENCES}
    shifts = ", ".join(f"{LOW_SHIFTS[index]:g}" for index in best.values())
    yield row(f"... its low bias set on the other two ({shifts})", (results[name][best[name]] for name in SEQUENCES))
    yield row("... and the ground plane", (scored(with_shift(joint, best[name]), name, "shared") for name in SEQUENCES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    header = ["Log-average miss rate, %", *SEQUENCES, "Mean", "At 1 false positive an image"]
    print_table(header, rows(parser.parse_args().folder))


if __name__ == "__main__":
    main()
