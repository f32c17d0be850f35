"""The speed and memory of `refine` without a video, on the synthetic figure with jitter, jumps and swaps.

For Anipose's time, set ANIPOSE_PYTHON to a Python that has `anipose`. An argument gives the hours of the long file.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

JOINTS = [
    f"{side}_{part}" for side in ("left", "right") for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
]
CYCLE = 240  # frames after which the figure's motion repeats
HOUR = 108_000


def figure(frames: int) -> pg.Keypoints:
    cycle = pg.synthetic_clip(CYCLE).truth.select(joints=JOINTS).xy[:, 0]
    return pg.Keypoints.single(JOINTS, cycle[np.arange(frames) % CYCLE])


def damaged(truth: pg.Keypoints, noise: float = 1, seed: int = 0) -> pg.Keypoints:
    """With jitter of `noise` pixels, and a jump or a swap every 16 frames, of 1 to 20 frames."""
    random, skeleton = np.random.default_rng(seed), pg.Skeleton.from_edges([], truth.joints)
    frames, _, joints = truth.seen.shape
    xy = truth.xy[:, 0] + random.normal(0, noise, (frames, joints, 2))
    for start in random.integers(frames, size=frames // 16):
        run, joint = slice(start, start + random.integers(1, 21)), random.integers(joints)
        pair = [joint, truth.joints.index(skeleton.mirror(truth.joints[joint]))]
        if random.random() < 0.3:
            xy[run, pair] = xy[run, pair[::-1]]
        else:
            xy[run, joint] += random.normal(0, 80, 2)
    return replace(truth, xy=xy[:, None].round(2), likelihood=random.uniform(0.8, 1, (frames, 1, joints)).round(3))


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


def beside_anipose(frames: int, noise: float) -> list[object]:
    given = damaged(figure(frames), noise)
    (ours,) = seconds(partial(pg.refine, given), repeats=5 if frames < 1000 else 1)
    peer, each = anipose([given]), 1e6 / given.seen.size
    return [frames, noise, ours * each, *([peer[1] * each, peer[1] / ours] if peer else ["not run", ""])]


def by_joints(copies: int) -> list[object]:
    """So many figures side by side, as one body."""
    xy = np.hstack([damaged(figure(1000), seed=copy).xy[:, 0] + 150 * copy for copy in range(copies)])
    given = pg.Keypoints.single([f"{joint}_{copy}" for copy in range(copies) for joint in JOINTS], xy)
    (taken,) = seconds(partial(pg.refine, given), repeats=1)
    return [xy.shape[1], taken, 1e6 * taken / given.seen.size]


def command(hours: float, folder: Path) -> list[object]:
    # A child counts its parent's memory as its own, so the long file is made by another process.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_long, folder / "long.csv", int(hours * HOUR)).result()
    start, arguments = time.perf_counter(), [sys.executable, "-m", "pgmtrack", "refine", "long.csv", "-o", "out.csv"]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        _, status, usage = os.wait4(process.pid, 0)
        taken, summary = time.perf_counter() - start, process.communicate()[0]
    assert status == 0
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    proved = summary.splitlines()[0].rpartition(": ")[2].rstrip(".")
    return [hours, taken, usage.ru_utime + usage.ru_stime, round(megabytes), proved]


def _write_long(path: Path, frames: int) -> None:
    pg.write_keypoints(path, damaged(figure(frames)))


def million_rows(folder: Path) -> Iterator[list[object]]:
    """Four joints, with all the digits that an estimator writes."""
    points = np.random.default_rng(0).uniform(0, 500, (1_000_000, 4, 3)).astype(np.float32)
    given = replace(pg.Keypoints.single("abcd", points[..., :2]), likelihood=points[:, None, :, 2] / 500)
    for path in (folder / name for name in ("dlc.csv", "dlc.h5", "sleap.analysis.csv", "sleap.analysis.h5")):
        yield [path.name, _once(pg.write_keypoints, path, given), _once(pg.read_keypoints, path)]
    read = partial(pd.read_csv, header=[0, 1, 2], index_col=0)
    tenth = read(folder / "dlc.csv", nrows=100_000)
    yield [
        "dlc.csv by pandas (from a tenth)",
        10 * _once(tenth.to_csv, folder / "p.csv"),
        10 * _once(read, folder / "p.csv"),
    ]


def _once(run: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    run(*arguments)
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        row = command(float(sys.argv[1]) if sys.argv[1:] else 1, Path(folder))
        print_table(["`pgmtrack refine`, hours", "Seconds", "CPU seconds", "Peak MB", "Windows proved"], [row])
        print_table(["A million rows", "CPU seconds to write", "To read"], million_rows(Path(folder)))
    print_table(["Joints, in 1,000 frames", "Seconds", "µs a point"], map(by_joints, (1, 10)))
    rows = (beside_anipose(frames, 1) for frames in (40, 300, 3000))
    print_table(["Frames of 12 joints", "Jitter, pixels", "refine, µs a point", "Anipose's Viterbi", "Ratio"], rows)


if __name__ == "__main__":
    main()
