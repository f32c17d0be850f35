"""The speed of tracking: against chained optical flow, by resolution, by length, and for the paper's path model."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

import pgmtrack as pg
from benchmarks.measure import print_table, seconds
from benchmarks.tracking.clips import cases, chained_flow

ARMS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
CLIP = pg.synthetic_clip(frames=50)


def against_flow() -> None:
    clips, tracker = cases("jhmdb/val")[::4], pg.load_tracker()
    frames = sum(len(case.truth.frames) for case in clips)
    ours, flow = seconds(
        lambda: [tracker(case.video, case.given) for case in clips],
        lambda: [chained_flow(case) for case in clips],
        repeats=2,
    )
    rows = [["`online`", 1000 * ours / frames, ours / flow], ["Chained DIS flow", 1000 * flow / frames, 1.0]]
    print_table([f"{len(clips)} J-HMDB clips, decoding included", "ms a frame", "Times the flow"], rows)


def by_resolution(folder: Path) -> None:
    def row(model: str, zoom: float) -> list[object]:
        path, tracker = folder / f"{zoom}.mp4", pg.load_tracker(model)
        enlarged = (cv2.resize(picture, None, fx=zoom, fy=zoom) for picture in CLIP.pictures)
        pg.write_video(path, (cv2.copyMakeBorder(p, 0, 0, 0, p.shape[1] // 3 * (zoom > 1), 0) for p in enlarged))
        labels, video = pg.Keypoints.single(CLIP.labels.joints, CLIP.labels.xy[0] * zoom), pg.open_video(path)
        ours, decoding = seconds(lambda: tracker(path, labels), lambda: [f.rgb().shape for f in video], repeats=2)
        times = 1000 * ours / len(video), 1000 * decoding / len(video)
        return [f"`{model}`", f"{video.width} x {video.height}", len(video) / ours, *times]

    runs = [("online", 1), ("online", 4.5), ("online", 9), ("stretchable", 1), ("paths", 1)]
    header = ["Model, 15 joints", "Video", "Frames a second", "ms a frame", "Decoding alone, ms"]
    print_table(header, [row(*run) for run in runs])


def paper_sized() -> None:
    labels, tracker = CLIP.labels.select(joints=ARMS), pg.load_tracker("paths", paths=2000)
    model, predictions = tracker.model(pg.guess_skeleton(labels)), pg.track(CLIP.pictures, labels)

    def bind(video: list[pg.Frame]) -> pg.FactorGraph:
        return pg.bind(model, weights=tracker.weights, video=video, labels=labels, predictions=predictions)

    def unseen() -> list[pg.Frame]:
        return [pg.Frame.of(picture, index) for index, picture in enumerate(CLIP.pictures)]

    graph = bind(unseen())
    times = seconds(lambda: bind(unseen()), lambda: pg.solve(graph), repeats=3)
    header = ["50 frames, figure-eight", "Flow, hypotheses and terms, s", "Solve, s", "Proved"]
    print_table(header, [["1,000 paths a shoulder, 2,000 an elbow or wrist", *times, pg.solve(graph).optimal]])


def track_and_measure(path: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    tracker = pg.load_tracker()
    tracker(path, CLIP.labels, frames=slice(20))
    start = time.perf_counter()
    tracker(path, CLIP.labels)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def by_length(folder: Path) -> None:
    rows = []
    for length in (1_000, 10_000):
        pg.write_video(folder / "long.mp4", islice(cycle([*CLIP.pictures, *CLIP.pictures[-2:0:-1]]), length))
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
            rows.append([f"{length:,}", *fresh.submit(track_and_measure, folder / "long.mp4").result()])
    print_table(["Frames, `online`", "Seconds", "Peak memory, MB"], rows)


def main() -> None:
    with TemporaryDirectory() as folder:
        by_resolution(Path(folder))
        paper_sized()
        by_length(Path(folder))
    against_flow()


if __name__ == "__main__":
    main()
