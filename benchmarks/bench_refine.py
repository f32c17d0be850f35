"""The speed and memory of `refine` without a video, on the synthetic figure with jitter, jumps and swaps.

For Anipose's time, set ANIPOSE_PYTHON to a Python that has `anipose`.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

JOINTS = [
    f"{side}_{part}" for side in ("left", "right") for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
]
CYCLE = 240  # frames after which the figure's motion repeats
HOUR = 108_000


def predictions(frames: int) -> pg.Keypoints:
    """With a fault every 16 frames, of 1 to 20 frames."""
    random = np.random.default_rng(0)
    cycle = pg.synthetic_clip(CYCLE).truth.select(joints=JOINTS).xy[:, 0]
    xy = cycle[np.arange(frames) % CYCLE] + random.normal(0, 1, (frames, len(JOINTS), 2))
    for start in random.integers(frames, size=frames // 16):
        run, joint = slice(start, start + random.integers(1, 21)), random.integers(len(JOINTS))
        pair = [joint, (joint + 6) % 12]
        if random.random() < 0.3:
            xy[run, pair] = xy[run, pair[::-1]]
        else:
            xy[run, joint] += random.normal(0, 80, 2)
    return replace(
        pg.Keypoints.single(JOINTS, xy.round(2)), likelihood=random.uniform(0.8, 1, (frames, 1, 12)).round(3)
    )


def anipose(files: list[pg.Keypoints]) -> tuple[list[pg.Keypoints], float] | None:
    """Each file through Anipose's Viterbi filter, and the seconds in it; None without ANIPOSE_PYTHON."""
    if not os.environ.get("ANIPOSE_PYTHON"):
        return None
    arrays = []
    for file in files:
        first = np.concatenate([file.xy, file.likelihood[..., None]], axis=-1)[..., None, :]
        guesses = first if file.candidates is None else np.concatenate([first, file.candidates], axis=3)
        arrays.append(guesses.reshape(len(guesses), -1, *guesses.shape[3:]))
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder) / "points.npz", Path(__file__).with_name("anipose_viterbi.py")
        np.savez(path, *arrays)
        taken = float(subprocess.check_output([os.environ["ANIPOSE_PYTHON"], script, path]))
        with np.load(path) as results:
            return [replace(f, xy=xy.reshape(f.xy.shape)) for f, xy in zip(files, results.values(), strict=True)], taken


def main() -> None:
    rows = []
    for frames in (40, 300, 3000):
        given = predictions(frames)
        (ours,) = seconds(partial(pg.refine, given), repeats=3)
        peer = anipose([given])
        each = 1e6 / given.seen.size
        rows.append([frames, ours * each, *([peer[1] * each, peer[1] / ours] if peer else ["not run", ""])])
    print_table(["Frames of 12 joints", "refine, µs a point", "Anipose's Viterbi", "Ratio"], rows)

    with tempfile.TemporaryDirectory() as folder:
        pg.write_keypoints(f"{folder}/hour.csv", predictions(HOUR))
        start = time.perf_counter()
        command = [sys.executable, "-m", "pgmtrack", "refine", "hour.csv", "-o", "out.csv"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            _, status, usage = os.wait4(process.pid, 0)
            taken, summary = time.perf_counter() - start, process.communicate()[0]
        assert status == 0
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    proved = summary.splitlines()[0].rpartition(": ")[2].rstrip(".")
    print_table(
        ["`pgmtrack refine`", "Seconds", "Peak MB", "Windows proved"], [["an hour", taken, round(megabytes), proved]]
    )


if __name__ == "__main__":
    main()
