"""What `refine` does to files that need no repair: the sure points that it swaps, reassigns or hides.

Also the frames in which a fly's wings are crossed, before and after. With a folder as an argument, it draws a sheet of
the changed points for each file that has a video.
"""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table

SURE = 0.6  # a likelihood
CROSSED = 10  # degrees by which the left wing points to the right of the right one
KINDS = (pg.Change.SWAPPED, pg.Change.REASSIGNED, pg.Change.HIDDEN)
PAIR = "centered-pair/centered_pair_predictions.slp"
FILES = {  # and the video of each
    PAIR: "centered-pair/*.mp4",
    "flies/clip.slp": "flies/clip.mp4",
    "flies/clip.2node.slp": "flies/clip.mp4",
    "openfield/m3v1*.h5": "openfield/m3v1mp4.mp4",
    "openfield/m4s1.labels.csv": None,
    "golden-mouse/*.h5": None,
    "mirror-mouse/*.csv": "mirror-mouse/*.mp4",
    "candidates/montblanc_tracks.h5": None,
    "damaged/clean/*.csv": None,
    "tracks/*y/*.csv": None,
    "tracks/mouse/*.csv": None,
}


def crossed_wings(keypoints: pg.Keypoints, handedness: int) -> np.ndarray:
    """For each of the first two flies, the number of frames."""
    head, thorax, left, right = np.moveaxis(
        keypoints.xy[:, :2, keypoints.indices(["head", "thorax", "wingL", "wingR"])] @ (1, 1j), -1, 0
    )
    left, right = (np.angle((wing - thorax) * np.conj(thorax - head), deg=True) for wing in (left, right))
    return (handedness * (right - left) > CROSSED).sum(axis=0)


def wings(pair: pg.Keypoints) -> Iterator[list[object]]:
    variants = {
        "as it is": (pair, 1),
        "mirrored": (replace(pair, xy=pair.xy * (-1, 1) + (383, 0)), -1),
        "scaled by 3.7": (replace(pair, xy=pair.xy * 3.7), 1),
        "played backward": (replace(pair, xy=pair.xy[::-1], likelihood=pair.likelihood[::-1]), 1),
    }
    for name, (given, handedness) in variants.items():
        result = pg.refine(given)
        counts = (" and ".join(map(str, crossed_wings(each, handedness))) for each in (given, result.keypoints))
        yield [name, *counts, *shares([result])]


def shares(results: list[pg.Refinement]) -> list[str]:
    changes = np.concatenate([result.changes[result.before.likelihood > SURE] for result in results])
    return [str(len(changes)), *(f"{100 * np.mean(changes == kind):.3f}" for kind in KINDS)]


def clean_files(folder: Path, sheets: Path | None) -> Iterator[list[object]]:
    for pattern, video in FILES.items():
        # Tracks that are stored as a person's labels would be passed through, so they are given as predictions.
        files = [
            replace(pg.read_keypoints(path), labelled=None) if "labels" not in pattern else path
            for path in sorted(folder.glob(pattern))
        ]
        results = [pg.refine(file) for file in files]
        if sheets and video:
            draw_sheet(results[0], pg.open_video(next(folder.glob(video))), sheets / f"{pattern.replace('/', '-')}.png")
        yield [pattern, *shares(results)]


def draw_sheet(result: pg.Refinement, video: pg.Video, path: Path) -> None:
    """Up to 24 of the changed sure points, spread evenly: the pose in white, the point before in red, after in cyan."""
    from matplotlib.figure import Figure

    found = np.argwhere(np.isin(result.changes, KINDS) & (result.before.likelihood > SURE))
    found = found[result.before.frames[found[:, 0]] < len(video)]
    figure = Figure(figsize=(18, 12), layout="constrained")
    for axes, (row, individual, joint) in zip(figure.subplots(4, 6).flat, found[:: len(found) // 24 + 1], strict=False):
        frame, pose, at = int(result.before.frames[row]), result.before.xy[row, individual], (row, individual, joint)
        axes.imshow(video[frame].rgb())
        axes.plot(*pose.T, "w.", *pose[joint], "rx", *result.keypoints.xy[at], "c+", markersize=9)
        low, high = np.nanmin(pose, axis=0) - 30, np.nanmax(pose, axis=0) + 30
        title = f"{frame} {result.before.joints[joint]} {pg.Change(result.changes[at]).name.lower()}"
        axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), title=title)
    for axes in figure.axes:
        axes.set_axis_off()
    if len(found):
        figure.savefig(path.with_name(path.name.replace("*", "")), dpi=90)


def main() -> None:
    folder, sheets = data_folder() / "animals", Path(sys.argv[1]) if sys.argv[1:] else None
    warnings.filterwarnings("ignore", "Every point is a person's label")
    columns = ["Sure points", *(f"% {kind.name.lower()}" for kind in KINDS)]
    print_table(
        ["The centred pair", "Frames with crossed wings", "After", *columns], wings(pg.read_keypoints(folder / PAIR))
    )
    print_table(["Files", *columns], clean_files(folder, sheets))


if __name__ == "__main__":
    main()
