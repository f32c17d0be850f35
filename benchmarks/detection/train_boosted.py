"""Train `boosted`: `python -m benchmarks.detection.train_boosted OUT.npz [--without SEQUENCE]`. It takes about a
minute.

The shipped weights have seen INRIA Person and all three sequences. To score a sequence, leave it out.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pgmtrack as pg
from benchmarks.detection import sequences as pedestrians


def train_boosted(names: Sequence[str]) -> pg.Weights:
    shots = pedestrians.inria_people() + pedestrians.inria_backgrounds()
    shots += [shot for name in names for shot in pedestrians.shots(name, history=8)]
    fitted = pg.load_model("boosted").module.fit(shots)
    return pg.Weights(fitted.arrays, {**fitted.about, "model": "boosted", "trained": ["INRIA Person", *names]})


def cached_weights(file: Path, names: Sequence[str]) -> pg.Weights:
    if not file.exists():
        pg.write_weights(file, train_boosted(names))
    return pg.read_weights(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--without", choices=pedestrians.SEQUENCES, default="")
    arguments = parser.parse_args()
    pg.write_weights(arguments.output, train_boosted(pedestrians.others(arguments.without)))


if __name__ == "__main__":
    main()
