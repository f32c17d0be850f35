"""Tracking without labels on J-HMDB: each model's speed, and the thesis's study of decoders and numbers of poses.

The study runs `parts` on whole pictures, as the thesis does. All of `val`, with every decoder, takes about an hour:
`python -m benchmarks.tracking.stitching --step 1 --cache FOLDER`.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table
from pgmtrack.tasks.estimates import mean_estimate
from pgmtrack.tasks.tracking.sources import preferring_motion
from pgmtrack_models.stitched import model as stitched
from pgmtrack_models.stitched.features.pose_candidates import PoseCandidates, as_poses, as_states, frame_inputs

COUNTS = (1, 3, 10, 30, 100)
PLAIN = "the detector's best pose"
POOL = 1024
WEIGHTS = {"score": 5, "jump": 30, "nobody": -11.47}  # for `parts` on whole pictures, fitted on the training clips

PERSON = pg.load_detector("parts", zoom=1.2)
JOINTS = PERSON.skeleton.joints
ENDS = [joint for joint in JOINTS if sum(joint in edge for edge in PERSON.skeleton.edges) == 1]
STILL, CHAIN = preferring_motion(PERSON), stitched.chain(pg.Input("candidates"), JOINTS)
DECODERS: dict[str, dict[str, Any]] = {
    "exact": {},
    "no_nms": {"decoder": "no_nms"},
    "root_nms": {"decoder": "root_nms"},
    "part_nms": {"decoder": "part_nms", "iteration_limit": POOL},
    "sampling": {"decoder": "sampling", "temperature": stitched.TEMPERATURE, "threshold": -np.inf},
    "limbs": {"overlap": dict.fromkeys(ENDS, pg.Intersect())},
    "approximate": {"decoder": "approximate"},
}


def decode(frames: Sequence[pg.Frame], names: Sequence[str], count: int) -> dict[str, list[PoseCandidates]]:
    lists: dict[str, list[PoseCandidates]] = {name: [] for name in names}
    for at, frame in enumerate(frames):
        graph = pg.bind(STILL, PERSON.weights, **frame_inputs(frames, at))
        for name, own in lists.items():
            if name == PLAIN:
                found = [pg.solve(pg.bind(PERSON.model, PERSON.weights, video=[frame]))]
            else:
                options = {"overlap": pg.Intersect(), "threshold": stitched.HOPELESS} | DECODERS[name]
                found = pg.nbest(graph, count, **options)
            own.append(as_poses(found, JOINTS))
    return lists


@dataclass(frozen=True)
class Clip:
    video: Path
    folder: Path  # keeps the decoded poses

    def lists(self, names: Sequence[str], count: int) -> dict[str, list[PoseCandidates]]:
        files = {name: self.folder / f"{self.video.stem} {name} {count}.npz" for name in names}
        if missing := [name for name, file in files.items() if not file.exists()]:
            for name, own in decode(pg.open_video(self.video)[:], missing, count).items():
                np.savez(files[name], *(array for poses in own for array in poses))
        arrays = {name: list(np.load(file).values()) for name, file in files.items()}
        return {name: list(map(PoseCandidates, own[::2], own[1::2])) for name, own in arrays.items()}

    def accuracy(self, xy: np.ndarray) -> pg.Accuracy:
        truth = _truth(self.video).select(range(len(xy)))
        return pg.evaluate(truth, pg.Keypoints.single(JOINTS, xy), limbs=True)


@cache
def _truth(video: Path) -> pg.Keypoints:
    return pg.read_keypoints(video.with_suffix(".csv"))


def chain(lists: Sequence[PoseCandidates], count: int, weights: Mapping[Any, Any]) -> pg.FactorGraph:
    candidates = as_states([PoseCandidates(scores[:count], joints[:count]) for scores, joints in lists])
    return pg.bind(CHAIN, weights, candidates=candidates)


def shown(parts: Sequence[pg.Accuracy]) -> tuple[str, str]:
    pooled = pg.Accuracy.pooled(parts)
    return f"{pooled.pck(0.2):.1f}", f"{pooled.pcp:.1f}"


def report(clips: Sequence[Clip], names: Sequence[str]) -> None:
    means: dict[tuple[str, int], list[pg.Accuracy]] = {(name, n): [] for name in names for n in COUNTS}
    tracks: dict[str, list[pg.Accuracy]] = {name: [] for name in names}
    scores, plain, frames = dict.fromkeys(means, 0.0), [], 0
    for clip in clips:
        lists = clip.lists([*names, PLAIN], COUNTS[-1])
        plain.append(clip.accuracy(np.array([poses.joints[0] for poses in lists[PLAIN]])))
        frames += len(lists[PLAIN])
        for name, count in means:
            graph = chain(lists[name], count, WEIGHTS)
            best = pg.solve(graph)
            means[name, count].append(clip.accuracy(mean_estimate(graph).xy))
            scores[name, count] += best.score
            if count == COUNTS[-1]:
                tracks[name].append(clip.accuracy(best["pose"].joints))
    rows = [(name, *shown(means[name, COUNTS[-1]]), *shown(tracks[name])) for name in names]
    header = [f"{len(clips)} clips, N = {COUNTS[-1]}", "PCK@0.2", "PCP", "Best track: PCK@0.2", "PCP"]
    print_table(header, [(PLAIN, *shown(plain), "", ""), *rows])
    rows = [(name, *(f"{shown(means[name, n])[1]} / {scores[name, n] / frames:.2f}" for n in COUNTS)) for name in names]
    print_table(["PCP / track score a frame, N =", *map(str, COUNTS)], rows)


def speed(clip: Clip) -> None:
    rows = []
    for name in ("paths", "stretchable", "stitched"):
        tracker = pg.load_tracker(name)
        tracker(clip.video, frames=range(3))
        start = time.perf_counter()
        frames = len(tracker(clip.video).keypoints.frames)
        rows.append((f"`{name}`", frames / (time.perf_counter() - start)))
    print_table(["Without labels, 320 x 240", "Frames a second"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=61, help="take every n-th clip; by default only the first")
    parser.add_argument("--decoders", nargs="+", default=list(DECODERS), choices=list(DECODERS))
    parser.add_argument("--cache", type=Path, help="a folder for decoded poses, to be emptied if the detector changes")
    args = parser.parse_args()
    videos = sorted((data_folder() / "jhmdb/val").glob("*.avi"))
    with TemporaryDirectory() as temporary:
        folder = args.cache or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        speed(Clip(videos[0], folder))
        report([Clip(video, folder) for video in videos[:: args.step]], args.decoders)


if __name__ == "__main__":
    main()
