"""The studies of the thesis's chapters 2 and 3: `python -m benchmarks.detection.studies STUDY FOLDER`.

Each trains its models by their recipes, unless the folder has them already, and takes 5 to 20 minutes. A sequence is
scored by weights that have not seen it.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.detection.poses import ZOOM, limb_accuracy
from benchmarks.measure import data_folder, print_table
from pgmtrack.tasks.training.datasets import STREETS, Street, streets
from pgmtrack_models.multiresolution.training import MIN_HEIGHT, SCALES, best_shift, misses_by_shift, shifted

COLUMNS = (*STREETS, "Mean", "At 1 false positive an image")
RATES = (0.1, 1)  # false positives per image without motion, whose recalls are compared at


def trained(folder: Path, model: str, **options: object) -> pg.Weights:
    path = folder / ("-".join(map(str, [model, *options.values()])) + ".npz")
    if not path.exists():
        pg.write_weights(path, pg.load_model(model).call("recipe", pg.Weights, (data_folder(),), options))
    return pg.read_weights(path)


def row(title: str, results: Sequence[pg.Misses]) -> list[str]:
    """The `COLUMNS`, from a result for each sequence."""
    averages = [misses.log_average for misses in results]
    return [title, *(f"{n:.1f}" for n in (*averages, np.mean(averages), np.mean([own.at(1) for own in results])))]


def false_positives(without: pg.Misses, moving: pg.Misses) -> str:
    """The fewest that each needs for the recalls that the first has at `RATES`."""

    def needed(misses: pg.Misses, missed: float) -> str:
        false, curve = misses.curve
        return f"{false[np.argmax(curve <= missed)] * misses.frames:.0f}" if curve[-1] <= missed else "never"

    return ", ".join(f"{needed(without, without.at(rate))} to {needed(moving, without.at(rate))}" for rate in RATES)


def resolutions(folder: Path) -> None:
    """Each sequence at two sizes together, by the resolutions apart and joined."""
    sequences = list(streets(data_folder()).values())

    def scored(weights: pg.Weights, street: Street, zoom: float, plane: str = "none") -> pg.Misses:
        detector = pg.load_detector("multiresolution", weights, zoom=zoom, plane=plane)
        sizes = [replace(street, scale=scale) for scale in SCALES]
        return pg.Misses.pooled(own.misses(own.detections(detector), MIN_HEIGHT) for own in sizes)

    def rows(zoom: float) -> Iterator[list[str]]:
        for title, kind in ("Low only", "low"), ("High only", "high"), ("Both, trained apart", "apart"):
            weights = trained(folder, "multiresolution", resolutions=kind)
            yield row(title, [scored(weights, street, zoom) for street in sequences])
        joint = trained(folder, "multiresolution", shift=False)
        results = {street: misses_by_shift(joint, street, zoom) for street in sequences}
        best = {street: best_shift(results[other] for other in results if other != street) for street in results}
        yield row("Multiresolution", [own[0] for own in results.values()])
        yield row("with the low bias set on the other two sequences", [results[own][best[own]] for own in best])
        yield row("and the ground plane", [scored(shifted(joint, best[own]), own, zoom, "shared") for own in best])

    for zoom in (1, 2):
        print_table([f"Miss rate at zoom {zoom}, %", *COLUMNS], rows(zoom))


def pedestrian(folder: Path) -> None:
    """What motion, the ground plane and linking each add to boosted trees."""
    variants: dict[str, tuple[dict[str, bool], float]] = {  # the options, and the least score
        "`boosted`, without motion": ({"motion": False, "plane": False, "link": False}, -np.inf),
        "with motion": ({"plane": False, "link": False}, -np.inf),
        "and the ground plane": ({"link": False}, -1.5),
        "and linking: `pedestrian`": ({}, -1.5),
    }
    results: dict[str, list[pg.Misses]] = {title: [] for title in variants}
    for name, street in streets(data_folder()).items():
        weights = trained(folder, "pedestrian", without=name)
        for title, (options, threshold) in variants.items():
            detector = pg.load_detector("pedestrian", weights, **options)
            results[title].append(street.misses(street.detections(detector, threshold)))
    saved = ["False positives at equal recall, without and with motion"]
    saved += [*map(false_positives, *list(results.values())[:2]), "", ""]
    print_table(["Miss rate, %", *COLUMNS], [*(row(*each) for each in results.items()), saved])


def parts(folder: Path) -> None:
    """Part templates with and without motion, trained alike."""
    static, moving = (trained(folder, "moving_parts", motion=motion) for motion in (False, True))
    runs = {"HOG alone": (static, False), "HOG and motion": (moving, False), "The same, on stills": (moving, True)}
    rows = (
        (title, *limb_accuracy(pg.load_detector("moving_parts", weights, zoom=ZOOM), still))
        for title, (weights, still) in runs.items()
    )
    print_table(["Weights", "PCK@0.1", "PCK@0.2", "PCP"], rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (resolutions, pedestrian, parts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    studies[arguments.study](arguments.folder)
