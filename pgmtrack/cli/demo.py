"""`pgmtrack demo`: the whole product on a clip that it draws itself."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

import pgmtrack as pg
from pgmtrack.cli.progress import progress_bar


def command(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into.")] = Path("pgmtrack-demo"),
) -> None:
    """Draw a synthetic clip, track it from its first frame, and score the result."""
    from pgmtrack.backups import protected

    video, labels, truth, tracks, overlay = (
        output / f"synthetic.{name}" for name in ("mp4", "labels.csv", "truth.csv", "tracked.csv", "overlay.mp4")
    )
    clip = pg.synthetic_clip()
    with protected([video, labels, truth, tracks, overlay]):
        clip.save(video)
        pg.write_keypoints(labels, clip.labels)
        pg.write_keypoints(truth, clip.truth)
        print(f"Drew {video}: {len(clip.pictures)} frames of a synthetic figure, so its true joints are known.")
        print(f"Tracking its {len(clip.truth.joints)} joints from the first frame's labels.", flush=True)

        start = time.perf_counter()
        with progress_bar("Tracking") as report:
            tracked = pg.track(video, labels, progress=report)
        seconds = time.perf_counter() - start
        pg.write_keypoints(tracks, tracked)
        pg.write_overlay(overlay, video, tracked)

    accuracy = pg.evaluate(clip.truth, tracked, given=clip.labels)
    print(
        f"Tracked in {seconds:.1f} s. On this synthetic clip, which is easier than real video:\n"
        f"  PCK@0.1 {accuracy.pck(0.1):.1f}%, PCK@0.2 {accuracy.pck(0.2):.1f}%, "
        f"median error {accuracy.median_pixels:.1f} pixels\n"
        f"Wrote the table {tracks} and the video {overlay}.\n\n"
        "On a video of your own:\n"
        "  pgmtrack label VIDEO -o labels.csv\n"
        "  pgmtrack track VIDEO --labels labels.csv -o tracks.csv --overlay"
    )
