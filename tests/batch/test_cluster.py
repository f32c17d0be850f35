"""The commands on a real `dask scheduler` and two `dask worker` processes, on loopback, from an empty kernel cache."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

import pgmtrack as pg
from pgmtrack.cli import main

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PATIENCE = 600  # seconds

# The model "online", in which one worker stops for good once it has begun on a video.
STALLING = """
import os
import time
from pathlib import Path

import pgmtrack as pg

online = pg.load_model("online")
ESTIMATE = online.module.ESTIMATE

def model(skeleton):
    if os.environ.get("WORKER") == "second":
        Path(__file__).with_name("stalled").touch()
        time.sleep(3600)
    return online.model(skeleton)
"""


class Cluster(NamedTuple):
    address: str
    workers: list[subprocess.Popen]
    environment: dict[str, str]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def cluster(tmp_path):
    caches = {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "PGMTRACK_CACHE": str(tmp_path / "generated")}
    environment, started, elsewhere = os.environ | caches, [], tmp_path / "elsewhere"
    elsewhere.mkdir()

    def dask(*arguments, **variables):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        started.append(subprocess.Popen(command, cwd=elsewhere, env=environment | variables))
        return started[-1]

    try:
        listing = elsewhere / "scheduler.json"
        dask("scheduler", "--port", "0", "--scheduler-file", listing)
        wait_for(lambda: listing.exists() and listing.read_text().rstrip().endswith("}"))
        address = json.loads(listing.read_text())["address"]
        workers = [dask("worker", address, "--no-nanny", "--nthreads", "1", WORKER=own) for own in ("first", "second")]
        with distributed.Client(address, timeout=PATIENCE) as client:
            client.wait_for_workers(2, PATIENCE)
        yield Cluster(address, workers, environment)
    finally:
        for process in started:
            process.kill()
            process.wait()


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".pgmtrack"}


def test_results_equal_the_local_ones_from_an_empty_cache_and_when_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for frames in range(4, 8):
        clip = pg.synthetic_clip(frames=frames)
        clip.save(f"videos/{frames}.mp4")
        pg.write_keypoints(f"labels/{frames}.csv", clip.labels)
    track, remote = "track videos --labels labels", f"--scheduler {cluster.address}"
    assert run(f"{track} -o local --jobs 1") == 0
    assert len(contents("local")) == 4

    # Both workers compile every kernel at once. What they leave serves a third process, which compiles nothing.
    assert run(f"{track} -o cold {remote}") == 0
    assert contents("cold") == contents("local")
    command = [sys.executable, "-m", "pgmtrack", *f"{track} -o warm --jobs 1".split()]
    third = subprocess.run(command, env=cluster.environment, capture_output=True, text=True)
    assert (third.returncode, "Compiling" in third.stderr) == (0, False)
    assert contents("warm") == contents("local")

    Path("stalling.py").write_text(STALLING)
    Path("videos/bad.mp4").write_text("no video")
    pg.write_keypoints("labels/bad.csv", clip.labels)
    shutil.copy(pg.load_model("online").path.with_suffix(".npz"), "stalling.npz")

    def kill_the_stalled_worker():
        wait_for(Path("stalled").exists)
        cluster.workers[1].kill()

    with ThreadPoolExecutor(1) as killer:
        killed = killer.submit(kill_the_stalled_worker)
        message = run(f"{track} -o survived --model stalling.py {remote}")
        killed.result()
    assert message.startswith("Error: 1 of 5 inputs gave no result.\nvideos/bad.mp4: ")
    assert contents("survived") == contents("local")
