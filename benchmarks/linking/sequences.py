"""The sequences of boxes that `link` is measured on, and the peers' tracks of them."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import pgmtrack as pg
from benchmarks.measure import data_folder

PEERS = {"SORT": "SORTTracker", "ByteTrack": "ByteTrackTracker", "OC-SORT": "OCSORTTracker", "C-BIoU": "CBIoUTracker"}


class Clip(NamedTuple):
    name: str
    fps: float
    boxes: pg.Boxes
    truth: Path


def clips(data_set: str) -> list[Clip]:
    folder = data_folder() / "identity" / data_set
    listed = pd.read_csv(folder / "sequences.csv")[["name", "fps"]].itertuples(index=False)
    return [
        Clip(name, fps, pg.read_mot(folder / f"{name}.det.txt.gz"), folder / f"{name}.gt.txt.gz")
        for name, fps in listed
    ]


def has_peers() -> bool:
    if not os.environ.get("TRACKERS_PYTHON"):
        print("For the peers, set TRACKERS_PYTHON to a Python that has `trackers==2.6.1`.\n")
    return bool(os.environ.get("TRACKERS_PYTHON"))


def by_peer(peer: str, some: Sequence[Clip]) -> tuple[list[pg.Boxes], float]:
    """Its tracks, and the seconds that they took."""
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "given.npz"), Path(folder, "made.npz")
        tables = (np.column_stack([clip.boxes.frames, clip.boxes.scores, clip.boxes.boxes]) for clip in some)
        np.savez(given, *tables, fps=[clip.fps for clip in some])
        script = Path(__file__).with_name("trackers_peer.py")
        subprocess.run([os.environ["TRACKERS_PYTHON"], script, PEERS[peer], given, made], check=True)
        results = dict(np.load(made))
    tracks = [
        pg.Boxes(own[:, 0].astype(int), own[:, 2:], np.ones(len(own)), np.ones(len(own), bool), own[:, 1].astype(int))
        for own in (results[f"arr_{index}"] for index in range(len(some)))
    ]
    return tracks, float(results["seconds"])
