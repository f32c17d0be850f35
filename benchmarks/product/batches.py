"""The throughput of `track` on many videos with two workers against one, each on one thread, and a rerun's time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from distributed import Client, LocalCluster

import pgmtrack as pg
from benchmarks.measure import print_table
from pgmtrack.jit.threads import THREAD_SETTINGS

VIDEOS, FRAMES = 16, 150


def rows(folder: Path) -> Iterator[tuple[str, float, float, float]]:
    clip = pg.synthetic_clip(frames=FRAMES)
    video = Path(clip.save(folder / "clip.mp4")).read_bytes()
    (folder / "videos").mkdir()
    for number in range(VIDEOS):
        (folder / "videos" / f"{number}.mp4").write_bytes(video)
        pg.write_keypoints(folder / "labels" / f"{number}.csv", clip.labels)
    one_thread = dict.fromkeys(THREAD_SETTINGS, "1")

    def command(*options: str) -> float:
        line = [sys.executable, "-m", "pgmtrack", "track", "videos", "--labels", "labels", "-o", "out", *options]
        start = time.perf_counter()
        subprocess.run(line, cwd=folder, env=os.environ | one_thread, check=True, capture_output=True)
        return time.perf_counter() - start

    def on_dask(workers: int) -> float:
        """The whole command, on workers that have already tracked a few frames."""
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "env": one_thread}
        with LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
            client.run(pg.track, folder / "clip.mp4", folder / "labels" / "0.csv", frames=slice(3))
            return command("--force", "--scheduler", cluster.scheduler_address)

    one, two = on_dask(1), on_dask(2)
    yield "Dask workers", one, two, one / two
    one, two = command("--force", "--jobs", "1"), command("--force", "--jobs", "2")
    yield "`--jobs`, the processes' start included", one, two, one / two
    one, two = command("--jobs", "1"), command("--jobs", "2")
    yield "A rerun, which skips them all", one, two, one / two


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table([f"{VIDEOS} videos of {FRAMES} frames", "One, s", "Two, s", "Ratio"], rows(Path(scratch)))


if __name__ == "__main__":
    main()
