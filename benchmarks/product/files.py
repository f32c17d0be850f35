"""Reading and scoring large made-up files, beside pandas, which only parses them and checks nothing."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

FRAMES, JOINTS, BOXES = 100_000, 15, 300_000


def main() -> None:
    random = np.random.default_rng(0)
    points = random.uniform(0, (600, 400, 1), (FRAMES, 1, JOINTS, 3)).astype(np.float32)
    joints = tuple(f"joint_{index}" for index in range(JOINTS))
    keypoints = pg.Keypoints(joints, ("individual_0",), np.arange(FRAMES), points[..., :2], points[..., 2])
    boxes = random.uniform((1, 1, 20, 50, 0), (900, 500, 80, 200, 1), (BOXES, 5))
    with tempfile.TemporaryDirectory() as folder:
        table, mot = Path(folder, "poses.csv"), Path(folder, "boxes.txt")
        pg.write_keypoints(table, keypoints)
        np.savetxt(mot, np.c_[np.arange(BOXES) // 20 + 1, np.ones(BOXES), boxes], "%.6g", ",")
        read_table = partial(pd.read_csv, table, header=[0, 1, 2], index_col=0)
        read_boxes, found = partial(pd.read_csv, mot, header=None), pg.read_mot(mot)
        assert np.allclose(pg.read_keypoints(table).likelihood[:, 0], read_table().to_numpy()[:, 2::3])
        assert np.allclose(found.scores, read_boxes()[6])
        jobs = {
            f"Read {FRAMES:,} frames of {JOINTS} joints as CSV": (partial(pg.read_keypoints, table), read_table),
            f"Read {BOXES:,} boxes as MOT text": (partial(pg.read_mot, mot), read_boxes),
            "Score those keypoints": (partial(pg.evaluate, keypoints, keypoints),),
            "Score those boxes": (partial(pg.evaluate_boxes, found[::2], found),),
        }
        rows = [[name, *seconds(*rivals, repeats=3), ""][:3] for name, rivals in jobs.items()]
    print_table(["Job", "pgmtrack, seconds", "pandas, seconds"], rows)


if __name__ == "__main__":
    main()
