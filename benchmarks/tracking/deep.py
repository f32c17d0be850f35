"""The time of the model "deep" against that of its network alone, at the same precision, crop size and batch.

The network alone gets one crop for each frame, already cut. All else counts against the model: decoding, the labelled
frame's crop, crops that had to be cut again, and without labels the search of the whole picture.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import print_table, seconds
from benchmarks.tracking.clips import Case, cases
from pgmtrack_models.deep.features.crops import Crop

BATCH = 3  # crops that the network alone is given together


def batches(case: Case) -> list[np.ndarray]:
    """Crops around the true joints."""
    frames, truth = list(pg.open_video(case.video)), case.truth
    found = []
    for start in range(0, len(frames), BATCH):
        pose = pg.Pose(frames[start], truth.joints, truth.xy[min(start, len(truth.xy) - 1), 0])
        crop = Crop.around(pose.xy, pose.size, ft.load_backbone().cell)
        found.append(np.array([crop.rgb(frame) for frame in frames[start : start + BATCH]]))
    return found


def track_all(tracker: pg.Tracker, clips: list[Case], labelled: bool) -> None:
    for case in clips:
        tracker(case.video, case.given if labelled else None)


def main() -> None:
    clips = cases("jhmdb/val")[5::24]
    network, crops = ft.load_backbone(), [batch for case in clips for batch in batches(case)]
    runs = {
        f"The network alone, {str(network.network.dtype).removeprefix('torch.')}": lambda: [
            *map(network.layers, crops)
        ],
        "`deep`": partial(track_all, pg.load_tracker("deep"), clips, True),
        "`deep` without templates": partial(track_all, pg.load_tracker("deep", templates=False), clips, True),
        "`deep` without labels": partial(track_all, pg.load_tracker("deep"), clips, False),
    }
    times, frames = seconds(*runs.values(), repeats=1), sum(map(len, crops))
    rows = [[name, 1000 * own / frames, own / times[0]] for name, own in zip(runs, times, strict=True)]
    print_table([f"{frames} frames", "ms a frame", "Against the network"], rows)

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = ["track", clips[0].video, "--model", "deep", "-o", Path(folder, "out.csv")]
        subprocess.run([sys.executable, "-m", "pgmtrack", *command], check=True, capture_output=True)
    print(f"`pgmtrack track` on one clip without labels, with start-up: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
