"""What motion features cost, and with `--weights FOLDER` what they add to `boosted` on sequences that it hasn't seen.

Weights that the folder lacks are trained first, at about a minute each.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.detection import sequences as pedestrians
from benchmarks.detection.train_boosted import cached_weights
from benchmarks.measure import print_table

RATES = (0.1, 1)  # false positives per image without motion, whose recalls are compared at
WARM, TIMED = 10, 20  # frames


def false_positives(without: pg.Misses, moving: pg.Misses) -> str:
    """The fewest that each needs for the recalls that the first has at `RATES`."""

    def needed(misses: pg.Misses, missed: float) -> str:
        false, curve = misses.curve
        return f"{false[np.argmax(curve <= missed)] * misses.frames:.0f}" if curve[-1] <= missed else "never"

    return ", ".join(f"{needed(without, without.at(rate))} to {needed(moving, without.at(rate))}" for rate in RATES)


def gain(name: str, folder: Path) -> tuple[object, ...]:
    weights = cached_weights(folder / f"boosted-without-{name}.npz", pedestrians.others(name))
    detectors = [pg.load_detector("boosted", weights, motion=motion) for motion in (False, True)]
    found = {shot.frame.index: [find(shot, -np.inf) for find in detectors] for shot in pedestrians.shots(name)}
    without, moving = (pedestrians.score(name, {f: both[side] for f, both in found.items()}) for side in (0, 1))
    return name, without.log_average, moving.log_average, false_positives(without, moving)


def milliseconds(name: str, model: str, **options: bool) -> float:
    """A frame of a stream, in which the earlier frames have their flows already."""
    video, find, times = pg.open_video(pedestrians.path(name)), pg.load_detector(model, **options), []
    for shot in pg.shots_of(video.frames(0, WARM + TIMED), video.fps):
        start = time.perf_counter()
        find(shot)
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times[WARM:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, metavar="FOLDER")
    if folder := parser.parse_args().weights:
        header = ["boosted", "Miss rate without motion, %", "With", "False positives at equal recall"]
        print_table(header, (gain(name, folder) for name in pedestrians.SEQUENCES))
        return
    rows = (
        (name, milliseconds(name, "boosted", motion=False), milliseconds(name, "boosted"), milliseconds(name, "rigid"))
        for name in pedestrians.SEQUENCES
    )
    print_table(["ms a frame", "boosted, without motion", "boosted", "rigid"], rows)


if __name__ == "__main__":
    main()
